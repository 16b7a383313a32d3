package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

func init() { guides[""] = &guide{like: []string{}, walk: walkMenu} }

var menu = []choice{
	{"check", "Check the cluster's health"},
	{"reassign", "Reassign partitions"},
	{"decommission", "Decommission a broker"},
	{"restart", "Restart nodes"},
	{"upgrade", "Upgrade Kafka"},
	{"reset-offsets", "Reset a group's offsets"},
	{"lag", "Show consumer lag"},
	{"retention", "Change retention"},
	{"elect-leaders", "Elect preferred leaders"},
	{"runs list", "List past runs"},
	{"", "Quit"},
}

func walkMenu(w *walk) error {
	if !w.namesCluster() && !w.askForCluster() {
		if w.err != nil {
			return w.err
		}
		return w.dispatch([]string{"demo"}, w.runCommand)
	}
	report, err := w.awaitHealth(0)
	if err != nil {
		return err
	}
	w.showHealthLine(w.log, report)
	if at := slices.IndexFunc(report.Findings, ops.Finding.Blocks); at >= 0 {
		w.log.Wrapf("  %s", screen.Dim.Of(report.Findings[at].Detail))
	}
	choices, unfinished := menu, w.unfinishedRun()
	if unfinished.ID != "" {
		choices = slices.Insert(slices.Clone(menu), 0, choice{"runs resume", fmt.Sprintf("Resume the %s run: %s", unfinished.State, unfinished.Title)})
	}
	switch path := w.pick("What do you want to do?", choices...); {
	case w.err != nil || path == "":
		return w.err
	case path == "runs resume":
		return w.finish(path, unfinished.ID)
	case guides[path] != nil:
		w.guided = false
		return w.dispatch(append([]string{path}, w.targetWords()...), w.runCommand)
	default:
		return w.finish(path)
	}
}

// askForCluster reports whether the operator has named one, and not asked for the demo.
func (w *walk) askForCluster() bool {
	choices := []choice{{"address", "Type a broker's address"}, {"demo", "Watch the demo, which needs none"}}
	contexts, _, _ := w.readContexts() // a file that cannot be read has already been reported
	for _, name := range slices.Backward(contexts.Names()) {
		choices = slices.Insert(choices, 0, choice{"context " + name, "Context " + name})
	}
	switch picked := w.pick("Which cluster?", choices...); picked {
	case "demo", "":
		return false
	case "address":
		fill(w, "bootstrap-server", "HOST:PORT:", "", func(text string) ([]string, error) {
			_, err := something(text)
			addresses, parseErr := parseAddresses(text)
			return addresses, cmp.Or(err, parseErr)
		})
		fill(w, "command-config", "Client properties file, if it needs one:", "", anything)
	default:
		w.given["context"] = []string{strings.TrimPrefix(picked, "context ")}
		w.err = cmp.Or(w.err, w.inheritDefaults(&command{}))
	}
	return w.err == nil
}

// unfinishedRun returns the latest run on this cluster that can be resumed, if any can.
func (w *walk) unfinishedRun() journal.Summary {
	store, _ := w.store()
	runs, _ := store.List() // the menu is of use without them
	for _, run := range runs {
		if run.Target == w.connection.target && run.Step == nil && !run.State.IsClosed() && run.State != engine.Running {
			return run
		}
	}
	return journal.Summary{}
}
