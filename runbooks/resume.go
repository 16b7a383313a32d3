package runbooks

import (
	"context"

	"kops/plans"
	"kops/runbooks/engine"
)

// Resume reviews what is left of an unfinished run. With options.Execute, it first brings back any node that the run left down.
func (o *Operator) Resume(ctx context.Context, id string, options Options) (*Change, error) {
	return o.reopen(ctx, id, false, options)
}

// Abort reviews taking down what a run has left unfinished. Its finished work stays.
func (o *Operator) Abort(ctx context.Context, id string, options Options) (*Change, error) {
	return o.reopen(ctx, id, true, options)
}

func (o *Operator) reopen(ctx context.Context, id string, abort bool, options Options) (change *Change, err error) {
	run, err := o.openUnfinished(id)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			run.Close()
		}
	}()
	if run.Header.Kind == KindWindow {
		return nil, plans.Invalid("run %s is a window, whose steps are resumed and aborted through it", id)
	}
	if abort {
		run.Abort()
	}
	options = o.step.amend(options)
	if err := o.finishHalfDone(ctx, run, options); err != nil {
		return nil, err
	}
	snapshot, err := o.Observe(ctx, run.Brief().Scope)
	if err != nil {
		return nil, err
	}
	return o.review(ctx, run, snapshot, options)
}

// finishHalfDone brings back a node that a run left down, and waits for its hooks. That needs no review or consent.
func (o *Operator) finishHalfDone(ctx context.Context, run *engine.Run, options Options) error {
	if !options.Execute || o.step.isRehearsal() || run.IsAborting() || !run.HasHalfDoneWork() {
		return nil
	}
	approval, err := o.approve(engine.Review{}, Consent{}, options)
	if err != nil {
		return err
	}
	var ending engine.Ending
	canGoOn := false
	err = o.drive(run, options, func(driver engine.Engine) (err error) {
		ending, canGoOn, err = driver.FinishHalfDone(ctx, run, approval)
		return err
	})
	switch {
	case err != nil:
		return err
	case !canGoOn:
		return EndedError{Run: run, Ending: ending}
	}
	return o.Store.Reload(run)
}
