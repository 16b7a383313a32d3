package view

import (
	"fmt"
	"strings"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/runbooks"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
	"kops/runbooks/nodes"
)

// ReportedRun is a run with its place in the list of runs.
type ReportedRun struct {
	Summary journal.Summary
	Run     *engine.Run
}

// Report writes a run up in Markdown, with the runs of its steps if it is a window. undoable holds the ids of the runs to undo, in order.
func (p Page) Report(run ReportedRun, steps []ReportedRun, undoable []string) string {
	r := &report{page: p}
	r.linef("# %s\n", run.Summary.Title)
	r.linef("- Cluster: %s", strings.TrimPrefix(describeTarget(run.Summary.Target), "Cluster "))
	r.describe(run.Summary, run.Run)
	for _, step := range steps {
		r.linef("\n## Step %s: %s\n", fmt.Sprint(step.Summary.Step.Number), step.Summary.Title)
		r.describe(step.Summary, step.Run)
	}
	var undos []string
	for _, id := range undoable {
		undos = append(undos, p.Suggest("runs", "undo", id))
	}
	r.describeUndo(run.Summary, undos)
	return r.text.String()
}

// changesReported is how many changes a report lists without --verbose.
const changesReported = 200

// report is a run written up in Markdown. Everything that it is given is escaped.
type report struct {
	page Page
	text strings.Builder
}

func (r *report) linef(format string, texts ...string) {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = screen.Markdown(text)
	}
	fmt.Fprintf(&r.text, format+"\n", escaped...)
}

func (r *report) describe(summary journal.Summary, run *engine.Run) {
	r.linef("- Run: %s, %s", summary.ID, string(summary.State))
	for _, event := range run.Events {
		switch event.Type {
		case engine.EventApproved:
			r.linef("- %s, approved by %s: %s", showMoment(event.Time), event.Approval.Operator, event.Approval.Command)
			for _, line := range describeApproval(*event.Approval, true) {
				r.linef("  - %s", line)
			}
		case engine.EventEnded:
			r.linef("- %s, %s", showMoment(event.Time), strings.TrimSuffix(string(event.Ending.State)+": "+event.Ending.Reason, ": "))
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
	shown := r.page.Shown(len(changes), changesReported)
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
