package main

import (
	"fmt"
	"slices"
	"strings"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/screen"
	"kops/cmd/kops/internal/target"
	"kops/ops"
)

// menuCommand is the program itself.
func menuCommand() *command {
	c := newCommand(cmdline.Command{
		Summary: "Guarded procedures for Apache Kafka",
		About: "Every change is shown first, guarded as it happens, journalled, and resumable.\n" +
			"By itself on a terminal, it shows a menu. Try it without a cluster:",
		Example: "demo",
	})
	return c.onCluster(nil).guidedBy(always, walkMenu)
}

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
	if !w.target.NamesCluster() && !w.askForCluster() {
		if w.err != nil {
			return w.err
		}
		return w.dispatch([]string{"demo"}, w.runCommand)
	}
	report, err := w.awaitHealth(0)
	if err != nil {
		return err
	}
	w.logPage().ShowHealthLine(report)
	if at := slices.IndexFunc(report.Findings, ops.Finding.Blocks); at >= 0 {
		w.log.Wrapf("  %s", screen.Dim.Of(report.Findings[at].Detail))
	}
	choices := menu
	unfinished, canResume := w.operator.UnfinishedRun()
	if canResume {
		resume := choice{"runs resume", fmt.Sprintf("Resume the %s run: %s", unfinished.State, unfinished.Title)}
		choices = append([]choice{resume}, menu...)
	}
	switch path := w.pick("What do you want to do?", choices...); {
	case w.err != nil || path == "":
		return w.err
	case path == "runs resume":
		return w.run(append(w.line(path), unfinished.ID)) // there is no next time for a run
	case w.newTable().byPath[path].guide != nil:
		w.guided = false
		return w.dispatch(append([]string{path}, w.command.target.Words()...), w.runCommand)
	default:
		return w.finish(path)
	}
}

// askForCluster reports whether the operator has named one, and not asked for the demo.
func (w *walk) askForCluster() bool {
	var choices []choice
	contexts, _, _ := target.ReadContexts(w.target.Config) // a file that cannot be read has already been reported
	for _, name := range contexts.Names() {
		choices = append(choices, choice{"context " + name, "Context " + name})
	}
	choices = append(choices, choice{"address", "Type a broker's address"}, choice{"demo", "Watch the demo, which needs none"})
	flags := w.command.target
	switch picked := w.pick("Which cluster?", choices...); picked {
	case "demo", "":
		return false
	case "address":
		fill(w, flags.BootstrapServer, "HOST:PORT:", "", notEmpty, func(text string) error {
			_, err := target.ParseAddresses(text)
			return err
		})
		fill(w, flags.CommandConfig, "Client properties file, if it needs one:", "")
	default:
		w.set(flags.Context.Flag, strings.TrimPrefix(picked, "context "))
	}
	if w.err == nil {
		w.target, w.err = target.Resolve(flags)
	}
	return w.err == nil
}
