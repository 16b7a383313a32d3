package runbooks

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"kops/ops"
	"kops/plans"
)

// KindWindow is the kind of Window.
var KindWindow = defineProcedure[Window]("window")

// The keys of a window's notes.
const (
	windowNote     = "window"
	windowStepNote = "window-step "
)

// Window is the run of a maintenance window. Each step that changes something
// is a run of its own, with its own guards and journal, whose Header names the window.
type Window struct {
	plans.Window
	// ClosesAt is the end of the sitting that was last approved.
	ClosesAt time.Time `json:"closes_at,omitzero"`
}

// Kind implements Procedure.
func (Window) Kind() Kind { return KindWindow }

// Brief implements Procedure.
func (w Window) Brief() Brief { return Brief{Title: "Window: " + w.Name, Scope: ops.ScopeOf(nil)} }

// Preflight implements Procedure. A window is not a plan, so only RunWindow can run one.
func (w Window) Preflight(*ops.Snapshot) []ops.Finding {
	return []ops.Finding{ops.CodeInvalidPlan.On(w.Name, "this is a window, which kops window run carries out")}
}

// Steps implements Procedure. The steps are planned one by one, as their time comes.
func (Window) Steps() []Step { return nil }

// WindowOf returns a window run's definition as it was last approved, since steps may have been mended.
func WindowOf(run *Run) Window {
	if mended, noted := Recall[Window](run.history, windowNote); noted {
		return mended
	}
	return run.Procedure.(Window)
}

// StepOf places a run in a window.
type StepOf struct {
	Window  string `json:"window"`
	Number  int    `json:"number"`
	Command string `json:"command"`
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
func WindowStates(run *Run, window plans.Window, runs []Summary, hasActed func(id string) bool) ([]StepState, error) {
	latest := map[int]Summary{}
	for _, summary := range runs {
		if step := summary.Step; step != nil && step.Window == run.Header.ID && summary.StartedAt.After(latest[step.Number].StartedAt) {
			latest[step.Number] = summary
		} else if summary.Damage != "" && run.stored {
			return nil, plans.Invalid("the journal of run %s cannot be read (%s), and it may be one of this window's steps", summary.ID, summary.Damage)
		}
	}
	var states []StepState
	for number := 1; ; number++ {
		state, own := StepState{Number: number}, latest[number]
		ran, done := Recall[string](run.history, windowStepNote+strconv.Itoa(number))
		if own.State == Done {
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
		case own.State == Done || (same && !own.State.IsClosed()):
			state.RunID = own.ID
		case begun && !own.State.IsClosed() && own.Kind != KindExec:
			return nil, plans.Invalid("%s is half done as %q; put it back, or first abort run %s", where, own.Step.Command, own.ID)
		case begun && same && own.Kind != KindExec:
			return nil, plans.Invalid("%s was aborted half done, and running it afresh could apply it twice; undo run %s, or edit the step", where, own.ID)
		}
		states = append(states, state)
	}
}

// RunWindow waits for the start, and has perform take each unfinished step in
// turn. It stops at the first that does not finish, and starts none after the end.
func (e Engine) RunWindow(ctx context.Context, run *Run, window Window, states []StepState, approval Approval, perform func(StepState) Ending) (Ending, error) {
	e.Until = window.ClosesAt
	d := newDriver(e, run)
	opening, err := run.opening(e.Cluster.Now(), approval)
	if err == nil {
		err = d.record(append(opening, Event{Type: EventNotes, Notes: []Note{NewNote(windowNote, window)}})...)
	}
	if err != nil {
		return Ending{}, err
	}
	d.awaitStart(ctx, window.Start)
	for _, state := range states {
		if state.Done {
			continue
		}
		if d.noticeStop(ctx); d.stop != nil {
			return d.end(*d.stop)
		}
		id := "step-" + strconv.Itoa(state.Number)
		if err := d.record(Event{Type: EventStep, Step: id, Stage: &Stage{state.Number, len(states), state.Title()}}); err != nil {
			return Ending{}, err
		}
		if ending := perform(state); ending.State != Done {
			if ending.State == Interrupted && ctx.Err() == nil {
				left := ending.Left
				ending = d.outOfTime()
				ending.Left = left
			}
			ending.Reason = fmt.Sprintf("at step %d, %s", state.Number, ending.Reason)
			// The window sets nothing itself, so what is left is what the step in hand has left.
			return ending, d.recordEnding(ending)
		}
		finished := NewNote(windowStepNote+strconv.Itoa(state.Number), state.Command())
		if err := d.record(Event{Type: EventNotes, Step: id, Notes: []Note{finished}}, Event{Type: EventStepDone, Step: id}); err != nil {
			return Ending{}, err
		}
	}
	return d.end(Ending{State: Done})
}

// awaitStart waits in short stretches, since a sleeping machine's timers do not count the time that it slept.
func (d *driver) awaitStart(ctx context.Context, start time.Time) {
	for left := start.Sub(d.Cluster.Now()); left > 0 && ctx.Err() == nil; left = start.Sub(d.Cluster.Now()) {
		if d.Watch != nil {
			d.Watch(Event{Type: EventProgress, Time: d.Cluster.Now().UTC(), Progress: &Progress{Doing: "waiting " + ops.Span(left) + " for the start"}})
		}
		if !d.Simulated {
			left = min(left, 30*time.Second)
		}
		_ = d.Cluster.Wait(ctx, left) // an interrupt is noticed before the first step
	}
}

// Verify implements Procedure. Each of a window's steps is verified as a run of its own.
func (Window) Verify(*ops.Snapshot, *History) []ops.Finding { return nil }
