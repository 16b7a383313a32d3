package main

import (
	"fmt"
	"strings"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/runbooks"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
	"kops/runbooks/nodes"
)

// changesReported is how many changes a report lists without --verbose.
const changesReported = 200

// report is a run written up in Markdown. Everything that it is given is escaped.
type report struct {
	*session
	text strings.Builder
}

func (r *report) linef(format string, texts ...string) {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = screen.Markdown(text)
	}
	fmt.Fprintf(&r.text, format+"\n", escaped...)
}

func (s *session) writeReport(store journal.Store, summary journal.Summary, run *engine.Run) error {
	runs, err := store.List()
	if err != nil {
		return err
	}
	r := &report{session: s}
	r.linef("# %s\n", summary.Title)
	r.linef("- Cluster: %s", strings.TrimPrefix(describeTarget(summary.Target), "Cluster "))
	r.describe(summary, run)
	var undos []string
	if run.Header.Kind == runbooks.KindWindow {
		for _, step := range stepsOf(run, runs) {
			stepRun, err := store.Read(step.ID)
			if err != nil {
				return err
			}
			r.linef("\n## Step %s: %s\n", fmt.Sprint(step.Step.Number), step.Title)
			r.describe(step, stepRun)
		}
		if undos, err = s.windowUndos(store, run); err != nil {
			return err
		}
	} else if runbooks.CanUndo(run) && summary.UndoneBy == "" {
		undos = []string{s.suggest("runs", "undo", summary.ID)}
	}
	r.describeUndo(summary, undos)
	return s.writeText(r.text.String())
}

func (r *report) describe(summary journal.Summary, run *engine.Run) {
	r.linef("- Run: %s, %s", summary.ID, string(summary.State))
	for _, event := range run.Events {
		switch event.Type {
		case engine.EventApproved:
			r.linef("- %s, approved by %s: %s", zoned(event.Time), event.Approval.Operator, event.Approval.Command)
			for _, line := range describeApproval(*event.Approval, true) {
				r.linef("  - %s", line)
			}
		case engine.EventEnded:
			r.linef("- %s, %s", zoned(event.Time), strings.TrimSuffix(string(event.Ending.State)+": "+event.Ending.Reason, ": "))
			for _, left := range event.Ending.Left {
				r.linef("  - left behind: %s", left)
			}
		}
	}
	for _, irreversible := range run.Procedure.Brief().Irreversible {
		r.linef("- Cannot be undone, for %s: %s", irreversible.Name, irreversible.Consequence)
	}
	if run.Brief().Final && run.Header.Kind == nodes.KindDecommission {
		r.linef("- To undo it after the stop, first start the broker again.")
	}
	changes := runbooks.NetChanges(run.History())
	if len(changes) == 0 {
		return
	}
	r.linef("\n| What | Before | After | Outcome |\n|---|---|---|---|")
	shown := r.out.Shown(len(changes), changesReported)
	for _, change := range changes[:shown] {
		r.linef("| %s | %s | %s | %s |", change.Subject, change.Before, change.After, change.Outcome)
	}
	if shown < len(changes) {
		r.linef("\nThere are %s more, which --verbose lists.", ops.Count(len(changes)-shown, "change"))
	}
}

func (r *report) describeUndo(summary journal.Summary, undos []string) {
	r.linef("\n## How to undo\n")
	switch {
	case summary.UndoneBy != "":
		r.linef("Run %s undoes it.", summary.UndoneBy)
	case len(undos) == 0:
		r.linef("It changed nothing that kops can take back.")
	default:
		r.linef("In this order. Each shows a dry run until --execute is added.\n")
		for _, command := range undos {
			r.text.WriteString("    " + screen.Escape(command) + "\n") // a code block
		}
	}
}
