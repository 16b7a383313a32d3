package settings

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"kops/ops"
	"kops/plans"
	"kops/plans/configs"
	"kops/runbooks/engine"
)

const (
	lastStage  = "configure"
	mostStages = 200
)

// Staging lowers time limits a step at a time, so that the brokers do not delete everything at once.
type Staging struct {
	StepMs  configs.Limit `json:"step_ms"`
	PauseMs int64         `json:"pause_ms"`
	// FromMs holds the limit that each topic comes down from.
	FromMs map[string]configs.Limit `json:"from_ms"`
}

// stagesBefore counts the stages that a topic passes through on the way to its new limit.
func (g Staging) stagesBefore(topic string, cut configs.Cut) int64 {
	from, staged := g.FromMs[topic]
	if !staged || g.StepMs <= 0 || cut.Time < 0 || from <= cut.Time {
		return 0
	}
	return int64((from - cut.Time - 1) / g.StepMs)
}

func (g Staging) check(cuts map[string]configs.Cut) error {
	for topic, cut := range cuts {
		if before := g.stagesBefore(topic, cut); before >= mostStages {
			return plans.Invalid("steps of %s take topic %s through %d stages, and the limit is %d; use a larger --step",
				g.StepMs.Time(), topic, before+1, mostStages)
		}
	}
	return nil
}

// checkStages refuses stages that lead to another limit than the change now does, since they could dip below it.
func (c Configure) checkStages(s *ops.Snapshot, pending []ops.SetConfig) []ops.Finding {
	if len(c.Staging.FromMs) == 0 {
		return nil
	}
	var findings []ops.Finding
	for _, effect := range configs.Effects(s, pending) {
		name := effect.Topic.Name
		if cut, falls := c.Cuts[name]; falls && c.Staging.stagesBefore(name, cut) > 0 && cut.Time.Below(effect.Cut.Time) {
			findings = append(findings, CodeUnpreviewedLoss.On(name,
				"the stages of topic %s lead down to %s, and the change ends at %s", name, cut.Time.Time(), effect.After.Time.Time()))
		}
	}
	return findings
}

// stages splits the changes. The keys that are not staged go first, in one request with the first time limit.
func (c Configure) stages() [][]ops.SetConfig {
	stages := make([][]ops.SetConfig, 1)
	for _, change := range c.Changes {
		topic, before := change.Resource.Name, int64(0)
		if cut, falls := c.Cuts[topic]; falls && change.Key == ops.TimeKey {
			before = c.Staging.stagesBefore(topic, cut)
		}
		for i := range before + 1 {
			staged := change
			if i < before {
				staged.To = new(strconv.FormatInt(int64(c.Staging.FromMs[topic])-(i+1)*int64(c.Staging.StepMs), 10))
			}
			if int(i) == len(stages) {
				stages = append(stages, nil)
			}
			stages[i], change.From = append(stages[i], staged), staged.To
		}
	}
	return stages
}

// Steps implements Procedure.
func (c Configure) Steps() []engine.Step {
	final := map[ops.Resource][]ops.SetConfig{}
	for _, change := range c.Changes {
		final[change.Resource] = append(final[change.Resource], change)
	}
	stages := c.stages()
	steps := make([]engine.Step, len(stages))
	for i, changes := range stages {
		stage := &configStage{plan: c, changes: changes, final: final}
		steps[i] = engine.Step{ID: lastStage, Title: "Change the settings, and read them back", Scope: stage.scope, Next: stage.next}
		if len(stages) > 1 {
			steps[i].Title = stageTitle(changes)
		}
		if i < len(stages)-1 {
			stage.pause = time.Duration(c.Staging.PauseMs) * time.Millisecond
			steps[i].ID = "lower-by-" + strconv.FormatInt(int64(i+1)*int64(c.Staging.StepMs), 10)
			steps[i].Title += ", then wait " + ops.Span(stage.pause)
		}
	}
	return steps
}

func stageTitle(changes []ops.SetConfig) string {
	var limits []string
	for _, change := range changes {
		if change.Key == ops.TimeKey && change.To == nil {
			limits = append(limits, "the inherited limit")
		} else if change.Key == ops.TimeKey {
			limits = append(limits, configs.Human(change.Key, *change.To))
		}
	}
	slices.Sort(limits)
	return "Lower the time to " + ops.Some(slices.Compact(limits))
}

// configStage sends its changes only on a full, fresh look, and reads them back on a cheap one.
type configStage struct {
	plan    Configure
	changes []ops.SetConfig
	// final holds each resource's changes once all the stages are over.
	final map[ops.Resource][]ops.SetConfig
	pause time.Duration
	// readingBack means that the next look is only a read-back.
	readingBack bool
}

func (g *configStage) scope(*engine.History) ops.Scope {
	if g.readingBack {
		return readBackScope(g.changes)
	}
	return configScope(g.changes)
}

func (g *configStage) next(s *ops.Snapshot, h *engine.History) engine.Decision {
	// A limit that is already down must not be raised to a stage on the way.
	pending := slices.DeleteFunc(notShown(s, g.changes), func(change ops.SetConfig) bool { return len(notShown(s, g.final[change.Resource])) == 0 })
	d := engine.Decision{Progress: engine.Progress{Done: len(g.changes) - len(pending), Total: len(g.changes)}}
	isDue := func(change ops.SetConfig) bool {
		last := h.Last(change)
		return !h.IsRecent(last) || last.Outcome != ops.Applied ||
			!ops.SameValue(last.Action.(ops.SetConfig).To, change.To) || s.Time.Sub(last.At) >= engine.ShowDelay
	}
	switch {
	case len(pending) == 0:
		left := g.pauseLeft(s, h)
		g.readingBack, d.Done, d.WaitsOnPurpose = true, left <= 0, left > 0
		if d.WaitsOnPurpose {
			d.Progress.Doing, d.Progress.SecondsLeft = fmt.Sprintf("waiting %s for the brokers to delete", ops.Span(g.pause)), int64(left.Seconds())
		}
	case !slices.ContainsFunc(pending, isDue):
		d.Progress.Doing = "reading the settings back"
	case g.readingBack:
		g.readingBack, d.Again = false, true
	default:
		d.Findings, d.Start = g.plan.judge(s, pending), ops.Batch(pending)
		g.readingBack = !h.Blocks(append(ops.Guard(s, d.Start, ops.Job{}), d.Findings...))
	}
	return d
}

func (g *configStage) pauseLeft(s *ops.Snapshot, h *engine.History) (left time.Duration) {
	for _, change := range g.changes {
		if last := h.Last(change); last != nil && g.pause > 0 {
			left = max(left, g.pause-s.Time.Sub(last.At))
		}
	}
	return left
}
