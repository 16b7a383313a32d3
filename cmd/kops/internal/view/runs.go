package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

const timeLayout = "2006-01-02 15:04:05"

// RunList is what runs list prints.
type RunList struct {
	Runs []journal.Summary `json:"runs"`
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

// Run is one run with its journal.
type Run struct {
	journal.Summary
	// Steps holds the runs of a window's steps.
	Steps  []journal.Summary `json:"steps,omitempty"`
	Events []engine.Event    `json:"events"`
}

// showJournal is the audit log. Within each step it shows the first few actions, and every one that went wrong.
func (p Page) showJournal(events []engine.Event) {
	shownInStep, hidden := 0, 0
	for i, event := range events {
		say := func(format string, args ...any) {
			p.More(strings.Repeat(" ", len(timeLayout)+3), hidden)
			hidden = 0
			p.Linef("%s "+format, append([]any{screen.Dim.Of(event.Time.Format(timeLayout))}, args...)...)
		}
		switch event.Type {
		case engine.EventApproved:
			verb := "approved"
			if event.Approval.FinishOnly {
				verb = "half-done work finished"
			}
			say("%s by %s: %s", verb, event.Approval.Operator, event.Approval.Command)
			for _, line := range describeApproval(*event.Approval, p.Verbose) {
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
				} else if p.Verbose || shownInStep <= rowsShown {
					say("  %s", action)
				} else {
					hidden++
				}
			}
		case engine.EventWarning, engine.EventPaused:
			for _, finding := range event.Findings[:p.Shown(len(event.Findings), 3)] {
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
	p.More("  ", hidden)
	p.Linef("%s", screen.Dim.Of("Times are "+time.UTC.String()+"."))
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

// ShowRuns lists the runs of a state directory, by cluster.
func (p Page) ShowRuns(runs []journal.Summary, dir string) {
	if len(runs) == 0 {
		p.Wrapf("There are no runs in %s.", dir)
		return
	}
	shown := p.Shown(len(runs), 2*rowsShown)
	for _, cluster := range clustersOf(runs[:shown]) {
		p.Linef("%s", screen.Bold.Of(describeTarget(cluster)))
		table := p.NewTable(screen.AllRows, "RUN", "STATE", "WHAT")
		for _, run := range runs[:shown] {
			if run.Target == cluster {
				table.Row(run.ID, describeState(run, runs), p.Clip(describeRun(run), 38))
			}
		}
		p.Table(table)
	}
	p.More("  ", len(runs)-shown)
}

// ShowRun says who did what in a run, and when.
func (p Page) ShowRun(run Run) {
	p.Wrapf("%s (run %s)", screen.Bold.Of(run.Title), run.ID)
	p.Wrapf("  %s", describeTarget(run.Target))
	p.Linef("  State: %s", run.State)
	if run.Undoes != "" {
		p.Linef("  Undoes run %s", run.Undoes)
	}
	if run.UndoneBy != "" {
		p.Linef("  Undo: run %s", run.UndoneBy)
	}
	if run.Step != nil {
		p.Linef("  Step %d of window %s", run.Step.Number, run.Step.Window)
	}
	for _, step := range run.Steps {
		p.Linef("  Step %d: run %s, %s", step.Step.Number, step.ID, step.State)
	}
	p.Blank()
	p.showJournal(run.Events)
}
