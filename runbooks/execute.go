package runbooks

import (
	"context"
	"errors"
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
)

// Consent is the answer to a review.
type Consent struct {
	// Confirmed must hold the name of each of the review's irreversible changes.
	Confirmed []string
	// Prompted means that a person was asked, so time has passed since the review.
	Prompted bool
}

// Execute drives a change until it ends or must stop. The Ending is that of change.Run, which it may replace.
// Cancelling ctx starts nothing new, and finishes what must not be left half done. If the run does not begin,
// the error is a RefusedError.
func (o *Operator) Execute(ctx context.Context, change *Change, consent Consent) (engine.Ending, error) {
	if o.step.isRehearsal() {
		return engine.Ending{}, errors.New("a step that is being rehearsed cannot be executed")
	}
	consent.Confirmed = slices.Concat(consent.Confirmed, change.Confirmed)
	approval, err := o.approve(change.Review, consent, change.options)
	if err != nil {
		return engine.Ending{}, err
	}
	if change.abortsFirst() {
		ending, err := o.execute(ctx, change.undoes, approval, change.options)
		if err != nil || !ending.State.IsClosed() {
			change.Run = change.undoes
			return ending, err
		}
		// More moves may have finished since the review.
		undo, err := o.planUndo(ctx, o.Cluster, change.undoes, change.pace)
		if err != nil {
			return engine.Ending{}, err
		}
		change.Run = undo
	}
	return o.execute(ctx, change.Run, approval, change.options)
}

// approve turns consent into what is journalled, unless it falls short of the review.
func (o *Operator) approve(review engine.Review, consent Consent, options Options) (engine.Approval, error) {
	if err := o.CheckWritable(); err != nil {
		return engine.Approval{}, err
	}
	if review.Refused {
		return engine.Approval{}, RefusedError{review.Findings}
	}
	approval := engine.Approval{
		Operator: o.Name, Command: o.Command, Gate: options.Gate,
		Waivers: review.Waivers, Confirmed: engine.NamesOf(review.Irreversible), Prompted: consent.Prompted,
	}
	return approval, Refusal(engine.CheckConfirmed(review.Irreversible, consent.Confirmed)...)
}

func (o *Operator) execute(ctx context.Context, run *engine.Run, approval engine.Approval, options Options) (engine.Ending, error) {
	release, err := o.holdReplay(run, approval.Waivers)
	if err != nil {
		return engine.Ending{}, err
	}
	defer release()
	halted, err := o.openTakenOver(run)
	if err != nil {
		return engine.Ending{}, err
	}
	if halted != nil {
		defer halted.Close()
	}
	var ending engine.Ending
	begun := false
	err = o.drive(run, options, func(driver engine.Engine) (err error) {
		driver.Begun = func() error {
			begun = true
			return o.takeOver(halted, run, approval)
		}
		ending, err = driver.Execute(ctx, run, approval)
		return err
	})
	if err == nil && !begun {
		err = RefusedError{ending.Findings}
	}
	return ending, err
}

// drive connects an engine to the cluster, the hooks and the follower, for one execution of a run.
func (o *Operator) drive(run *engine.Run, options Options, work func(engine.Engine) error) error {
	var runner ops.HookRunner = withoutHooks{o.Cluster}
	if o.Hooks != nil {
		runner = o.Hooks(run)
	}
	driver := engine.Engine{Cluster: runner, Hooks: runner, Simulated: o.IsSimulated(), StallTimeout: options.StallTimeout, Until: options.Until}
	if reserve := o.Store.Reserve(run); reserve != nil && !o.IsSimulated() {
		driver.HasRoom = reserve.Holds
		defer reserve.Release()
	}
	followed := func(follower Follower) error {
		driver.Watch, driver.Ask = follower.Watch, follower.Ask
		driver.Attended = follower.Attended || o.IsSimulated() // simulated nodes stop and start by themselves
		return work(driver)
	}
	if o.Follow == nil {
		return followed(Follower{})
	}
	return o.Follow(run, followed)
}

var errNoHooks = errors.New("this operator has no way to run hooks")

// withoutHooks never lets a hook or a gate pass for one that ran.
type withoutHooks struct{ ops.Cluster }

func (withoutHooks) PollHook(hook ops.Hook) (ops.HookEnd, bool) {
	return ops.HookEnd{Key: hook.Key(), Outcome: ops.HookFailed, Reason: errNoHooks.Error()}, true
}

func (withoutHooks) CallGate(context.Context, ops.Hook) error { return errNoHooks }
