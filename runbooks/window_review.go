package runbooks

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

// WindowReview is a window whose unfinished steps have been rehearsed. The caller must Close it.
type WindowReview struct {
	Run    *engine.Run
	Window Window
	Steps  []StepReview
	// Start is the window's, or now if that has passed.
	Start time.Time
	// EstimatedSeconds leaves out the operator's own commands.
	EstimatedSeconds int64
	// Fits means that the estimate ends before the window does, and Closed that the window has ended.
	Fits, Closed bool
	// Refused means that a step would be. Those after it are not rehearsed.
	Refused bool

	options Options
	release func()
}

// StepReview is what the rehearsal of one step found.
type StepReview struct {
	StepState
	Review engine.Review `json:"review"`
	// BeginsAt is an estimate.
	BeginsAt time.Time `json:"begins_at,omitzero"`

	// waivers is what to approve, and confirms holds the names that the step itself confirms.
	waivers  []engine.Waiver
	confirms []string
}

// Close lets other processes drive the window.
func (w *WindowReview) Close() {
	if w.Run != nil {
		w.Run.Close()
	}
	if w.release != nil {
		w.release()
	}
}

// Whole returns what the window's approval must cover, as if its steps were one run.
func (w *WindowReview) Whole() engine.Review {
	whole := engine.Review{Refused: w.Refused}
	for _, step := range w.Steps {
		whole.Findings = append(whole.Findings, step.Review.Findings...)
		whole.Irreversible = append(whole.Irreversible, step.Review.Irreversible...)
		whole.Waivers = append(whole.Waivers, step.waivers...)
	}
	return whole
}

// ConfirmedBySteps returns the irreversible changes that the file confirms. A name counts only if every step that has it lists it.
func (w *WindowReview) ConfirmedBySteps() []string {
	var unlisted []string
	for _, step := range w.Steps {
		unlisted = append(unlisted, engine.Unconfirmed(step.Review.Irreversible, step.confirms)...)
	}
	return engine.Unconfirmed(w.Whole().Irreversible, unlisted)
}

// ReviewWindow rehearses a window's file, in the run that it already has if there is one. With again,
// it begins a new run where the last has ended, or is unfinished under another start.
func (o *Operator) ReviewWindow(ctx context.Context, file plans.Window, again bool, steps WindowSteps, options Options) (_ *WindowReview, err error) {
	if err := o.checkIsCluster(ctx, file.ClusterID); err != nil {
		return nil, err
	}
	review := &WindowReview{Window: Window{Window: file}, options: options}
	defer func() {
		if err != nil {
			review.Close()
		}
	}()
	if options.Execute {
		review.release, err = o.Store.HoldWindow(o.Target, file.Key())
		if err != nil {
			return nil, err
		}
	}
	review.Run, err = o.runOfWindow(review.Window, again, options)
	if err != nil {
		return nil, err
	}
	review.Window.ClosesAt = file.Closes(o.Cluster.Now())
	return review, o.reviewSteps(ctx, review, steps)
}

// ResumeWindow rehearses what is left of a window's run, with the steps as they were last approved.
func (o *Operator) ResumeWindow(ctx context.Context, id string, steps WindowSteps, options Options) (*WindowReview, error) {
	run, err := o.openWindow(id)
	if err != nil {
		return nil, err
	}
	review := &WindowReview{Run: run, Window: WindowOf(run), options: options}
	if err := o.reviewSteps(ctx, review, steps); err != nil {
		review.Close()
		return nil, err
	}
	return review, nil
}

func (o *Operator) openWindow(id string) (*engine.Run, error) {
	run, err := o.openUnfinished(id)
	if err == nil && run.Header.Kind != KindWindow {
		run.Close()
		return nil, plans.Invalid("run %s is not a window", id)
	}
	return run, err
}

// checkIsCluster refuses any cluster but the one with this id. An empty id expects none in particular.
func (o *Operator) checkIsCluster(ctx context.Context, id string) error {
	snapshot, err := o.Observe(ctx, ops.ScopeOf(nil))
	if err != nil {
		return err
	}
	return Refusal(engine.CheckCluster(snapshot, id)...)
}

func (o *Operator) runOfWindow(window Window, again bool, options Options) (*engine.Run, error) {
	runs, err := o.Store.List()
	if err != nil {
		return nil, err
	}
	var earlier, namesake journal.Summary
	for _, run := range runs {
		if run.Damage != "" {
			return nil, plans.Invalid("the journal of run %s cannot be read (%s), and it may be this window's", run.ID, run.Damage)
		}
		if run.Target != o.Target {
			continue
		}
		if run.Window == window.Key() && earlier.ID == "" {
			earlier = run
		}
		isItsStep := func(step journal.Summary) bool { return step.Step != nil && step.Step.Window == run.ID }
		if run.Title == window.Brief().Title && !run.State.IsClosed() && slices.ContainsFunc(runs, isItsStep) {
			namesake = run
		}
	}
	switch {
	case earlier.ID == "" && namesake.ID != "" && !again:
		return nil, UnfinishedWindowError{Name: window.Name, RunID: namesake.ID}
	case earlier.State == engine.Done && !again:
		return nil, plans.Invalid("window %q has finished, as run %s; pass --again to begin a new one", window.Name, earlier.ID)
	case earlier.State == engine.Aborted && !again:
		return nil, plans.Invalid("window %q was aborted, as run %s; pass --again to begin a new one", window.Name, earlier.ID)
	case earlier.ID == "" || earlier.State.IsClosed():
		run := o.Store.NewRun(window, o.Target, o.Name)
		run.Header.Window = window.Key()
		return run, nil
	case options.Execute:
		return o.open(earlier.ID)
	}
	return o.Store.Read(earlier.ID)
}

func (o *Operator) reviewSteps(ctx context.Context, review *WindowReview, steps WindowSteps) error {
	// A node that is down comes back even outside the window.
	if err := o.finishHalfDoneStep(ctx, review); err != nil {
		return err
	}
	states, err := o.windowStates(review)
	if err != nil {
		return err
	}
	if err := o.checkIsCluster(ctx, review.Run.Header.ClusterID); err != nil {
		return err
	}
	review.Window.ClosesAt = cmp.Or(review.options.Until, review.Window.ClosesAt)
	review.Steps, err = o.rehearseWindow(ctx, review, states, steps)
	review.schedule(o.Cluster.Now().Round(time.Second))
	return err
}

func (o *Operator) windowStates(review *WindowReview) ([]StepState, error) {
	runs, err := o.Store.List()
	if err != nil {
		return nil, err
	}
	return WindowStates(review.Run, review.Window.Window, runs, func(id string) bool {
		step, err := o.Store.Read(id)
		return err != nil || step.History().HasActed()
	})
}

// stepUnderWay returns the id of the run of the step that has begun and not finished, or "".
func stepUnderWay(states []StepState) string {
	for _, state := range states {
		if !state.Done && state.RunID != "" {
			return state.RunID
		}
	}
	return ""
}

func (o *Operator) finishHalfDoneStep(ctx context.Context, review *WindowReview) error {
	states, err := o.windowStates(review)
	if err != nil || !review.options.Execute || stepUnderWay(states) == "" {
		return err
	}
	step, err := o.open(stepUnderWay(states))
	if err != nil {
		return err
	}
	defer step.Close()
	err = o.finishHalfDone(ctx, step, review.options)
	if ended, hasEnded := errors.AsType[EndedError](err); hasEnded && ended.Ending.State.IsClosed() {
		return nil
	}
	return err
}

// schedule lays the steps' estimates end to end.
func (w *WindowReview) schedule(now time.Time) {
	w.Start = w.Window.Start
	if w.Start.Before(now) {
		w.Start = now.In(w.Window.Start.Location()) // times are shown in the zone that the file uses
	}
	at := w.Start
	for i := range w.Steps {
		step := &w.Steps[i]
		if step.Done || w.Refused {
			continue
		}
		step.BeginsAt = at
		at = at.Add(time.Duration(step.Review.EstimatedSeconds) * time.Second)
		w.EstimatedSeconds += step.Review.EstimatedSeconds
		w.Refused = step.Review.Refused
	}
	end := w.Window.ClosesAt
	w.Closed = !end.IsZero() && !now.Before(end)
	w.Fits = end.IsZero() || !at.After(end)
}
