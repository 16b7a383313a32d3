package runbooks

import (
	"context"
	"errors"
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/topics"
)

// mostTries bounds how often a step is rehearsed again, as if what held it back had healed.
const mostTries = 5

// windowRehearsal is one simulated copy of the cluster, which each step finds as the one before left it.
type windowRehearsal struct {
	operator *Operator
	review   *WindowReview
	steps    WindowSteps
	// before is the real cluster, and simulation the copy.
	before     *ops.Snapshot
	simulation ops.Simulation
	// replayed holds the topics that earlier steps replay from or to. The copy has no records to show that.
	replayed map[string]bool
}

// rehearseWindow rehearses the unfinished steps in order, and changes nothing.
func (o *Operator) rehearseWindow(ctx context.Context, review *WindowReview, states []StepState, steps WindowSteps) ([]StepReview, error) {
	before, err := o.Observe(ctx, ops.Everything.Reaching(review.Window.Reach()))
	if err != nil {
		return nil, err
	}
	r := &windowRehearsal{operator: o, review: review, steps: steps, before: before, simulation: o.Simulate(before), replayed: map[string]bool{}}
	reviews := make([]StepReview, len(states))
	refused := false
	for i, state := range states {
		reviews[i].StepState = state
		// After a refusal, a step would only be judged on a cluster that it will never meet.
		if state.Done || refused {
			continue
		}
		if err := r.rehearseStep(ctx, &reviews[i]); err != nil {
			return nil, PlaceInWindow(review.Window.Window, state, err)
		}
		refused = reviews[i].Review.Refused
	}
	return reviews, nil
}

// rehearseStep lets what can heal by the time the step runs be a warning, and
// then tries again as if it had healed, so that later steps see this one's result.
func (r *windowRehearsal) rehearseStep(ctx context.Context, result *StepReview) error {
	var healable []ops.Finding
	var healed []engine.Waiver
	for range mostTries {
		snapshot, err := r.simulation.Observe(ctx, ops.Everything)
		if err != nil {
			return err
		}
		untouched := r.operator.Simulate(snapshot)
		if err := r.try(ctx, result, healed); err != nil {
			return err
		}
		blockers := slices.DeleteFunc(slices.Clone(result.Review.Findings), func(f ops.Finding) bool { return !f.Blocks() })
		neverHeals := func(f ops.Finding) bool { return f.Level == ops.Refuse }
		if len(blockers) == 0 || slices.ContainsFunc(blockers, neverHeals) {
			break
		}
		r.simulation = untouched
		r.simulation.GiveLockTo(nil)
		for _, finding := range blockers {
			r.simulation.EmptyGroup(finding.Subject)
			healable = append(healable, finding)
			healed = append(healed, engine.Waiver{Code: finding.Code, Subject: finding.Subject})
		}
		result.Review = engine.Review{
			Title: result.Review.Title, Irreversible: result.Review.Irreversible,
			Unrehearsed: []string{"this step, which depends on the findings above"},
		}
	}
	result.Review.Waived = slices.DeleteFunc(result.Review.Waived, func(f ops.Finding) bool { return slices.Contains(healable, f) })
	result.Review.Findings = append(ops.AllAt(ops.Warn, healable), result.Review.Findings...)
	result.waivers = slices.DeleteFunc(result.waivers, func(waiver engine.Waiver) bool { return slices.Contains(healed, waiver) })
	return nil
}

func (r *windowRehearsal) try(ctx context.Context, result *StepReview, healed []engine.Waiver) error {
	operator := r.operator.forStep(r.review.Run, result.StepState)
	operator.step.simulation, operator.step.healed = r.simulation, healed
	operator.Cluster = r.simulation
	if live := r.operator.Cluster.Live(); live != nil {
		operator.Cluster = liveCopy{Simulation: r.simulation, live: borrowedLive{Live: live, real: r.before, rehearsed: r.simulation}}
	}
	step, err := r.steps.Rehearse(ctx, operator, r.review.Window.Window, result.StepState)
	refusal, refused := errors.AsType[RefusedError](err)
	switch {
	case refused:
		result.Review = engine.Review{Findings: refusal.Findings, Refused: true}
		return nil
	case err != nil:
		return err
	case step.Change == nil:
		result.Review = engine.Review{Findings: step.Findings}
		return nil
	}
	// A waiver that names its subject holds for that subject, whenever it gets the finding.
	named := slices.DeleteFunc(slices.Clone(step.Change.options.Waivers), func(waiver engine.Waiver) bool { return waiver.Subject == "" })
	result.Review, result.confirms = step.Change.Review, step.Confirms
	result.waivers = slices.Concat(result.Review.Waivers, named)
	r.warnOfReplays(step.Change, &result.Review)
	return nil
}

// warnOfReplays tells of a step that was judged on records that an earlier replay would have changed.
func (r *windowRehearsal) warnOfReplays(change *Change, review *engine.Review) {
	var judged []string
	for _, action := range review.Taken {
		switch action := action.(type) {
		case ops.SetConfig:
			if action.Resource.Type == ops.TopicResource && !ops.IsThrottleKey(action.Key) {
				judged = append(judged, action.Resource.Name)
			}
		case ops.AddPartitions:
			judged = append(judged, action.Topic)
		case ops.CommitOffset:
			judged = append(judged, action.Topic)
		}
	}
	replay, isReplay := change.Run.Procedure.(topics.Replay)
	if isReplay {
		judged = append(judged, replay.Topic)
	}
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(judged))) {
		if r.replayed[topic] {
			finding := ops.CodeUnchecked.On("records/"+topic, "this step was judged without what an earlier step replays from or to topic %s", topic)
			review.Findings = append(review.Findings, finding.At(ops.Warn).
				WithRemedy("It is judged again in its turn. It may then be refused, or skip records that the earlier replay has sent."))
		}
	}
	if isReplay && !review.Refused {
		for _, topic := range append(replay.TargetTopics(), replay.Topic) {
			r.replayed[topic] = true
		}
	}
}
