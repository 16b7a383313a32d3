package runbooks

import (
	"context"
	"errors"
	"time"

	"kops/plans"
	"kops/runbooks/engine"
)

// RunWindow waits for the window's start, and performs its unfinished steps in
// turn. Each is planned and reviewed again when its time comes, and may do only what the window's review showed.
func (o *Operator) RunWindow(ctx context.Context, review *WindowReview, steps WindowSteps, consent Consent) (engine.Ending, error) {
	options := review.options
	options.Until = review.Window.ClosesAt
	approval, err := o.approve(review.Whole(), consent, options)
	switch {
	case err != nil:
		return engine.Ending{}, err
	case !options.Execute:
		return engine.Ending{}, errors.New("the window was reviewed without Options.Execute, so it is not held against other processes")
	case review.Closed:
		return engine.Ending{}, review.ClosedError()
	}
	states := make([]StepState, len(review.Steps))
	for i, step := range review.Steps {
		states[i] = step.StepState
	}
	sequence := review.Window.SequenceOf(states, func(state StepState) engine.Ending {
		return o.perform(ctx, review, review.Steps[state.Number-1], steps)
	})
	var ending engine.Ending
	err = o.drive(review.Run, options, func(driver engine.Engine) (err error) {
		ending, err = driver.ExecuteSequence(ctx, review.Run, approval, sequence)
		return err
	})
	return ending, err
}

// ClosedError says that the window's end has passed.
func (w *WindowReview) ClosedError() error {
	return plans.Invalid("the window closed at %s; change the file, or pass --until", w.Window.ClosesAt.Format(time.RFC3339))
}

func (o *Operator) perform(ctx context.Context, review *WindowReview, step StepReview, steps WindowSteps) engine.Ending {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closesAt := review.Window.ClosesAt
	// A run keeps to the deadline by itself. This is for the waits before it, and in steps that only read.
	if !closesAt.IsZero() && !o.IsSimulated() {
		defer time.AfterFunc(time.Until(closesAt), cancel).Stop()
	}
	operator := o.forStep(review.Run, step.StepState)
	operator.step.confirmed = engine.NamesOf(step.Review.Irreversible)
	operator.step.approved = &Options{
		Waivers: step.waivers, Until: closesAt, StallTimeout: review.options.StallTimeout, Gate: review.Run.History().Gate(),
	}
	return steps.Perform(ctx, operator, review.Window.Window, step.StepState)
}

// StepUnderWay returns the id of the run of a window's step that has begun and not finished, or "". It must be aborted before the window is.
func (o *Operator) StepUnderWay(windowID string) (string, error) {
	run, err := o.openWindow(windowID)
	if err != nil {
		return "", err
	}
	defer run.Close()
	return o.stepUnderWay(run)
}

func (o *Operator) stepUnderWay(window *engine.Run) (string, error) {
	runs, err := o.Store.List()
	if err != nil {
		return "", err
	}
	// No step will run again, so one that was aborted half done is no obstacle.
	states, err := WindowStates(window, WindowOf(window).Window, runs, func(string) bool { return false })
	return stepUnderWay(states), err
}

// AbortWindow closes a window that has no step under way, and returns its run.
func (o *Operator) AbortWindow(id string, consent Consent) (*engine.Run, error) {
	approval, err := o.approve(engine.Review{}, consent, Options{})
	if err != nil {
		return nil, err
	}
	run, err := o.openWindow(id)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	step, err := o.stepUnderWay(run)
	if err != nil {
		return nil, err
	}
	if step != "" {
		return nil, plans.Invalid("run %s, a step of window %s, is unfinished; abort that first", step, id)
	}
	return run, run.Abandon(approval, "", o.Cluster.Now())
}
