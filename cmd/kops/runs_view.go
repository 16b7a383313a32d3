package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

var listRunsCommand = command{
	path: "runs list", summary: "List the runs in the state directory, the latest first",
	example: "runs list", run: listRuns,
}

var showRunCommand = command{
	path: "runs show", summary: "Show who did what in a run, and when", argument: runArgument,
	example: "runs show 20270109-220000-k3vq --output markdown", run: showRun, formats: []string{"markdown"},
	about: "With --output markdown, it writes a report for a change ticket.",
}

const timeLayout = "2006-01-02 15:04:05"

type runList struct {
	Runs []journal.Summary `json:"runs"`
}

// listRuns needs no cluster: it is most wanted when the cluster is in trouble.
func listRuns(s *session) error {
	store, err := s.store()
	if err != nil {
		return err
	}
	runs, err := store.List()
	if err != nil {
		return err
	}
	return show(s, runList{runs}, func() {
		if len(runs) == 0 {
			s.out.Wrapf("There are no runs in %s.", store.Dir)
			return
		}
		shown := s.out.Shown(len(runs), 2*rowsShown)
		for _, cluster := range clustersOf(runs[:shown]) {
			s.out.Linef("%s", screen.Bold.Of(describeTarget(cluster)))
			table := screen.NewTable("RUN", "STATE", "WHAT")
			for _, run := range runs[:shown] {
				if run.Target == cluster {
					table.Row(run.ID, describeState(run, runs), s.out.Clip(describeRun(run), 38))
				}
			}
			s.out.Table(table)
		}
		s.out.More("  ", len(runs)-shown)
	})
}

func describeRun(run journal.Summary) string {
	if run.Step != nil {
		return fmt.Sprintf("  step %d: %s", run.Step.Number, run.Title)
	}
	return cmp.Or(run.Title, run.Damage)
}

func clustersOf(runs []journal.Summary) []engine.Target {
	var clusters []engine.Target
	for _, run := range runs {
		if !slices.Contains(clusters, run.Target) {
			clusters = append(clusters, run.Target)
		}
	}
	return clusters
}

func describeTarget(target engine.Target) string {
	name := "Cluster " + cmp.Or(target.ClusterID, "unknown")
	if target.Simulation != "" {
		name += ", simulated in " + target.Simulation
	}
	return name
}

func describeState(run journal.Summary, runs []journal.Summary) screen.Styled {
	switch {
	case run.Damage != "":
		return screen.Bad.Of("damaged")
	case run.UndoneBy != "" && slices.ContainsFunc(runs, func(undo journal.Summary) bool { return undo.ID == run.UndoneBy && undo.State == engine.Done }):
		return screen.Plain.Of("undone")
	case run.State.IsClosed():
		return screen.Plain.Of(string(run.State))
	}
	return screen.Notice.Of(string(run.State))
}

type runDocument struct {
	journal.Summary
	// Steps holds the runs of a window's steps.
	Steps  []journal.Summary `json:"steps,omitempty"`
	Events []engine.Event    `json:"events"`
}

func showRun(s *session) error {
	store, summary, err := s.chooseRunToRead()
	if err != nil {
		return err
	}
	run, err := store.Read(summary.ID)
	if err != nil {
		return err
	}
	if s.text("output") == "markdown" {
		return s.writeReport(store, summary, run)
	}
	runs, err := store.List()
	if err != nil {
		return err
	}
	steps := stepsOf(run, runs)
	return show(s, runDocument{summary, steps, run.Events}, func() {
		s.out.Wrapf("%s (run %s)", screen.Bold.Of(summary.Title), summary.ID)
		s.out.Wrapf("  %s", describeTarget(summary.Target))
		s.out.Linef("  State: %s", summary.State)
		if summary.Undoes != "" {
			s.out.Linef("  Undoes run %s", summary.Undoes)
		}
		if summary.UndoneBy != "" {
			s.out.Linef("  Undo: run %s", summary.UndoneBy)
		}
		if summary.Step != nil {
			s.out.Linef("  Step %d of window %s", summary.Step.Number, summary.Step.Window)
		}
		for _, step := range steps {
			s.out.Linef("  Step %d: run %s, %s", step.Step.Number, step.ID, step.State)
		}
		s.out.Blank()
		s.showJournal(run.Events)
	})
}

// chooseRunToRead falls back on the latest run of all when no cluster is named.
func (s *session) chooseRunToRead() (journal.Store, journal.Summary, error) {
	if len(s.arguments) == 0 && !s.namesCluster() {
		store, err := s.store()
		if err != nil {
			return store, journal.Summary{}, err
		}
		runs, _ := store.List() // chooseRun lists them again, and reports what is wrong
		if i := slices.IndexFunc(runs, func(run journal.Summary) bool { return run.Undoes == "" && run.Step == nil }); i >= 0 {
			return store, runs[i], nil
		}
	}
	return s.chooseRun(anyRun)
}

// showJournal is the audit log. Within each step it shows the first few actions, and every one that went wrong.
func (s *session) showJournal(events []engine.Event) {
	shownInStep, hidden := 0, 0
	for i, event := range events {
		say := func(format string, args ...any) {
			s.out.More(strings.Repeat(" ", len(timeLayout)+3), hidden)
			hidden = 0
			s.out.Linef("%s "+format, append([]any{screen.Dim.Of(event.Time.Format(timeLayout))}, args...)...)
		}
		switch event.Type {
		case engine.EventApproved:
			say("%s by %s: %s", map[bool]string{false: "approved", true: "settled"}[event.Approval.FinishOnly], event.Approval.Operator, event.Approval.Command)
			for _, line := range describeApproval(*event.Approval, s.out.Verbose) {
				say("  %s", line)
			}
		case engine.EventStep:
			say("%s", screen.Bold.Of(fmt.Sprintf("[%d/%d] %s", event.Stage.Number, event.Stage.Of, event.Stage.Title)))
			shownInStep = 0
		case engine.EventIntent:
			for j, action := range event.Actions {
				result := resultOf(events, i, j)
				if shownInStep++; result.Outcome != ops.Applied {
					say("  %s: %s %s", action, screen.Bad.Of(string(result.Outcome)), result.Reason)
				} else if s.out.Verbose || shownInStep <= rowsShown {
					say("  %s", action)
				} else {
					hidden++
				}
			}
		case engine.EventWarning, engine.EventPaused:
			for _, finding := range event.Findings[:s.out.Shown(len(event.Findings), 3)] {
				say("  %s: %s", screen.Notice.Of(string(event.Type)), finding.Detail)
			}
		case engine.EventHookEnded:
			say("  %s %s", event.Hook.Key, strings.TrimSpace(fmt.Sprint(event.Hook.Outcome, " ", event.Hook.Reason, " ", event.Hook.Log)))
		case engine.EventContinued:
			say("  continued")
		case engine.EventEnded:
			say("%s", strings.TrimSuffix(string(event.Ending.State)+": "+event.Ending.Reason, ": "))
		}
	}
	s.out.More("  ", hidden)
	s.out.Linef("%s", screen.Dim.Of("Times are "+time.UTC.String()+"."))
}

func describeApproval(approval engine.Approval, whole bool) []string {
	join := ops.Some
	if whole {
		join = func(names []string) string { return strings.Join(names, ", ") }
	}
	var lines, waivers []string
	for _, waiver := range approval.Waivers {
		waivers = append(waivers, waiver.String())
	}
	if len(waivers) > 0 {
		lines = append(lines, "waived: "+join(waivers))
	}
	if len(approval.Confirmed) > 0 {
		lines = append(lines, "confirmed as irreversible: "+join(approval.Confirmed))
	}
	return lines
}

// resultOf returns the result of one action of the intent at a place in a journal.
func resultOf(events []engine.Event, intent, action int) ops.Result {
	if next := intent + 1; next < len(events) && action < len(events[next].Results) {
		return events[next].Results[action]
	}
	return ops.Result{Outcome: ops.Unknown}
}
