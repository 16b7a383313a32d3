package engine

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"kops/ops"
)

// Sequence is the work of a run whose steps are runs of their own, as those of a maintenance window are.
type Sequence struct {
	// Start is when the first step may begin.
	Start time.Time
	// Note is journalled with the approval.
	Note Note
	// Steps holds those that are still to do.
	Steps []SequenceStep
}

// SequenceStep is one step of a Sequence.
type SequenceStep struct {
	Stage   Stage
	Perform func() Ending
	// DoneNote is journalled once Perform has ended with Done.
	DoneNote Note
}

// ExecuteSequence waits for the start, and performs each step in turn. It
// stops at the first that does not finish, and starts none after Until.
func (e Engine) ExecuteSequence(ctx context.Context, run *Run, approval Approval, sequence Sequence) (Ending, error) {
	d := newDriver(e, run)
	opening, err := run.opening(e.Cluster.Now(), approval)
	if err != nil {
		return Ending{}, err
	}
	if err := d.record(append(opening, Event{Type: EventNotes, Notes: []Note{sequence.Note}})...); err != nil {
		return Ending{}, err
	}
	d.awaitStart(ctx, sequence.Start)
	for _, step := range sequence.Steps {
		d.noticeStop(ctx)
		if d.stop != nil {
			return d.end(*d.stop)
		}
		id := "step-" + strconv.Itoa(step.Stage.Number)
		if err := d.record(Event{Type: EventStep, Step: id, Stage: &step.Stage}); err != nil {
			return Ending{}, err
		}
		if ending := step.Perform(); ending.State != Done {
			return d.stopAt(ctx, step.Stage, ending)
		}
		if err := d.record(Event{Type: EventNotes, Step: id, Notes: []Note{step.DoneNote}}, Event{Type: EventStepDone, Step: id}); err != nil {
			return Ending{}, err
		}
	}
	return d.end(Ending{State: Done})
}

// stopAt ends a sequence as its step ended. The sequence sets nothing itself, so only the step can have left something.
func (d *driver) stopAt(ctx context.Context, stage Stage, ending Ending) (Ending, error) {
	interruptedByDeadline := ending.State == Interrupted && ctx.Err() == nil
	if interruptedByDeadline {
		left := ending.Left
		ending = d.outOfTime()
		ending.Left = left
	}
	ending.Reason = fmt.Sprintf("at step %d, %s", stage.Number, ending.Reason)
	return ending, d.recordEnding(ending)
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
