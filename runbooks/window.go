package runbooks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

// KindWindow is the kind of Window.
const KindWindow engine.Kind = "window"

// The keys of a window's notes.
var (
	windowNote     = engine.DefineNote[Window]("window")
	windowStepNote = engine.DefineNote[string]("window-step")
)

// Window is the run of a maintenance window. Each step that changes something
// is a run of its own, with its own guards and journal, whose Header names the window.
type Window struct {
	plans.Window
	// ClosesAt is when the window closes, as of its last approval.
	ClosesAt time.Time `json:"closes_at,omitzero"`
}

// Kind implements Procedure.
func (Window) Kind() engine.Kind { return KindWindow }

// Brief implements Procedure.
func (w Window) Brief() engine.Brief {
	return engine.Brief{Title: "Window: " + w.Name, Scope: ops.ScopeOf(nil)}
}

// Preflight implements Procedure. A window is not a plan, so only RunWindow can run one.
func (w Window) Preflight(*ops.Snapshot) []ops.Finding {
	return []ops.Finding{ops.CodeInvalidPlan.On(w.Name, "this is a window, which kops window run carries out")}
}

// Steps implements Procedure. The steps are planned one by one, as their time comes.
func (Window) Steps() []engine.Step { return nil }

// WindowOf returns a window run's definition as it was last approved, since steps may have been mended.
func WindowOf(run *engine.Run) Window {
	if mended, noted := windowNote.Latest(run.History()); noted {
		return mended
	}
	return run.Procedure.(Window)
}

// StepState is how far one step of a window has come.
type StepState struct {
	Number int `json:"number"`
	plans.WindowStep
	Done bool `json:"done"`
	// RunID is the id of its latest run, if that is done or can be resumed.
	RunID string `json:"run_id,omitempty"`
}

// WindowStates says where each of a window's steps stands. It refuses a
// definition that no longer matches what has been done. hasActed tells whether a run changed anything.
func WindowStates(run *engine.Run, window plans.Window, runs []journal.Summary, hasActed func(id string) bool) ([]StepState, error) {
	latest := map[int]journal.Summary{}
	for _, summary := range runs {
		if step := summary.Step; step != nil && step.Window == run.Header.ID && summary.StartedAt.After(latest[step.Number].StartedAt) {
			latest[step.Number] = summary
		} else if summary.Damage != "" && run.IsStored() {
			return nil, plans.Invalid("the journal of run %s cannot be read (%s), and it may be one of this window's steps", summary.ID, summary.Damage)
		}
	}
	var states []StepState
	for number := 1; ; number++ {
		state, own := StepState{Number: number}, latest[number]
		ran, done := windowStepNote.For(strconv.Itoa(number)).Latest(run.History())
		if own.State == engine.Done {
			ran, done = own.Step.Command, true
		}
		begun := own.ID != "" && !done && own.UndoneBy == "" && hasActed(own.ID)
		if number > len(window.Steps) {
			if done || (begun && !own.State.IsClosed()) {
				return nil, plans.Invalid("%s: step %d has begun or finished, and is no longer in the file; put it back", window.File, number)
			}
			return states, nil
		}
		state.WindowStep, state.Done = window.Steps[number-1], done
		where := fmt.Sprintf("%s:%d: step %d", window.File, state.Line, number)
		switch same := own.ID != "" && own.Step.Command == state.Command(); {
		case done && ran != state.Command():
			return nil, plans.Invalid("%s has finished as %q, and cannot be edited; put it back, and add a step after it", where, ran)
		case own.State == engine.Done || (same && !own.State.IsClosed()):
			state.RunID = own.ID
		case begun && !own.State.IsClosed() && own.Kind != KindExec:
			return nil, plans.Invalid("%s is half done as %q; put it back, or first abort run %s", where, own.Step.Command, own.ID)
		case begun && same && own.Kind != KindExec:
			return nil, plans.Invalid("%s was aborted half done, and running it afresh could apply it twice; undo run %s, or edit the step", where, own.ID)
		}
		states = append(states, state)
	}
}

// Verify implements Procedure. Each of a window's steps is verified as a run of its own.
func (Window) Verify(*ops.Snapshot, *engine.History) []ops.Finding { return nil }

// SequenceOf returns the window's unfinished steps, for the engine.
func (w Window) SequenceOf(states []StepState, perform func(StepState) engine.Ending) engine.Sequence {
	sequence := engine.Sequence{Start: w.Start, Note: windowNote.New(w)}
	for _, state := range states {
		if state.Done {
			continue
		}
		sequence.Steps = append(sequence.Steps, engine.SequenceStep{
			Stage:    engine.Stage{Number: state.Number, Of: len(states), Title: state.Title()},
			Perform:  func() engine.Ending { return perform(state) },
			DoneNote: windowStepNote.For(strconv.Itoa(state.Number)).New(state.Command()),
		})
	}
	return sequence
}

// Reach implements Procedure. Any of its steps may speak for all topics.
func (Window) Reach() ops.Reach { return ops.EveryTopic }

// CheckPlan implements Procedure. Preflight refuses any window that comes as a plan.
func (Window) CheckPlan() error { return nil }

// CheckLive implements Procedure.
func (Window) CheckLive(context.Context, ops.Cluster, engine.Review) ([]ops.Finding, error) {
	return nil, nil
}

// Cleanup implements Procedure.
func (Window) Cleanup() engine.Cleanup { return engine.Cleanup{} }

// StepsOf returns the runs of a window's steps, in order.
func StepsOf(window *engine.Run, runs []journal.Summary) []journal.Summary {
	steps := slices.DeleteFunc(slices.Clone(runs), func(run journal.Summary) bool { return run.Step == nil || run.Step.Window != window.Header.ID })
	slices.SortFunc(steps, func(a, b journal.Summary) int {
		return cmp.Or(cmp.Compare(a.Step.Number, b.Step.Number), a.StartedAt.Compare(b.StartedAt))
	})
	return steps
}
