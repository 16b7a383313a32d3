package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
)

// stepReview is what the rehearsal of one step found.
type stepReview struct {
	runbooks.StepState
	Review engine.Review `json:"review"`
	// BeginsAt is an estimate.
	BeginsAt time.Time `json:"begins_at,omitzero"`
	// waivers is what to approve, and listed holds the names that the step itself confirms.
	waivers []engine.Waiver
	listed  []string
}

// stepError places a mistake in the window's file.
func stepError(window plans.Window, state runbooks.StepState, err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	placed := fmt.Errorf("%s:%d: step %d: %w", filepath.Base(window.File), state.Line, state.Number, err)
	if exitCodeOf(err) == exitUsage {
		return plans.Invalid("%w", placed)
	}
	return placed
}

var silence = streams{out: io.Discard, err: io.Discard}

// parseSteps finds the mistakes that need no cluster.
func (s *session) parseSteps(window plans.Window) error {
	for i, step := range window.Steps {
		state := runbooks.StepState{Number: i + 1, WindowStep: step}
		inner, err := s.stepSession(s.ctx, "", state, silence)
		if err == nil {
			err = inner.withCommand(window, step, func(c *command) error {
				if c.plan != nil {
					inner.runOptions(true)
				}
				return inner.mistake
			})
		}
		if err != nil {
			return stepError(window, state, err)
		}
	}
	return nil
}

// rehearsal is one simulated copy of the live cluster, which each step finds as the one before left it.
type rehearsal struct {
	*session
	window  plans.Window
	id      string
	cluster *sim.Cluster
	live    *ops.Snapshot
	// files maps each path that a step would write to a scratch file, so that later steps can read it.
	files   map[string]string
	scratch string
}

var everyPart = ops.Scope{Parts: ^ops.Part(0), AllSettings: true}

// rehearseWindow rehearses the unfinished steps in order. It changes nothing, and writes no file that a step names.
func (s *session) rehearseWindow(run *engine.Run, window plans.Window, states []runbooks.StepState) ([]stepReview, error) {
	live, err := s.observe(everyPart)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "kops-window-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	r := &rehearsal{session: s, window: window, id: run.Header.ID, cluster: sim.New(live), live: sim.Clone(live), files: map[string]string{}, scratch: scratch}
	reviews := make([]stepReview, len(states))
	for i, state := range states {
		if reviews[i].StepState = state; state.Done {
			continue
		}
		err := inDirectory(window.Dir(), func() error { return r.rehearseStep(&reviews[i]) })
		if err != nil {
			return nil, stepError(window, state, err)
		}
		// Later steps would only be judged on a cluster that they will never meet.
		if reviews[i].Review.Refused {
			for j := i + 1; j < len(states); j++ {
				reviews[j].StepState = states[j]
			}
			break
		}
	}
	return reviews, nil
}

// rehearseStep lets what can heal by the time the step runs be a warning, and
// then tries again as if it had healed, so that later steps see this one's result.
func (r *rehearsal) rehearseStep(result *stepReview) error {
	var healable []ops.Finding
	for range 5 {
		before, err := r.cluster.Observe(r.ctx, everyPart)
		if err != nil {
			return err
		}
		before = sim.Clone(before)
		if err := r.try(result, healable); err != nil {
			return err
		}
		review := &result.Review
		blockers := slices.DeleteFunc(slices.Clone(review.Findings), func(f ops.Finding) bool { return !f.Blocks() })
		if len(blockers) == 0 || slices.ContainsFunc(blockers, func(f ops.Finding) bool { return f.Level == ops.Refuse }) {
			break
		}
		r.cluster = sim.New(before)
		r.cluster.GiveLockTo(nil)
		for _, finding := range blockers {
			r.cluster.EmptyGroup(finding.Subject)
		}
		healable = append(healable, blockers...)
		*review = engine.Review{Title: review.Title, Irreversible: review.Irreversible, Unrehearsed: []string{"this step, which depends on the findings above"}}
	}
	result.Review.Waived = slices.DeleteFunc(result.Review.Waived, func(f ops.Finding) bool { return slices.Contains(healable, f) })
	result.waivers = slices.DeleteFunc(result.waivers, func(w engine.Waiver) bool {
		return slices.ContainsFunc(healable, func(f ops.Finding) bool { return f.Code == w.Code && f.Subject == w.Subject })
	})
	result.Review.Findings = append(ops.AllAt(ops.Warn, healable), result.Review.Findings...)
	return nil
}

func (r *rehearsal) try(result *stepReview, healed []ops.Finding) error {
	inner, err := r.stepSession(r.ctx, r.id, result.StepState, silence)
	if err != nil {
		return err
	}
	inner.connection = new(*r.connection)
	inner.connection.cluster = r.withRecords()
	err = inner.withCommand(r.window, result.WindowStep, func(c *command) error {
		r.redirectFiles(inner)
		if c.plan == nil {
			return r.tryRead(inner, c, result)
		}
		return r.tryChange(inner, c, result, healed)
	})
	if refused, isRefusal := errors.AsType[refusedError](err); isRefusal {
		result.Review, err = engine.Review{Findings: refused.findings, Refused: true}, nil
	}
	return err
}

func (r *rehearsal) tryRead(inner *session, c *command, result *stepReview) error {
	err := c.run(inner)
	if code, shown := errors.AsType[exitCode](err); shown {
		result.Review.Findings = []ops.Finding{codeCheckFails.On(ops.WholeCluster, "on the cluster as it is expected to be, it exits with %d", int(code))}
		return nil
	}
	return err
}

var codeCheckFails = ops.Define("check-fails", ops.Rule{
	Title: "A step that only reads would stop the window", Level: ops.Warn,
	Remedy: "Run it by itself to see why. The cluster may have healed by then.",
})

func (r *rehearsal) tryChange(inner *session, c *command, result *stepReview, healed []ops.Finding) error {
	o := inner.runOptions(true)
	run, p, err := r.runOf(inner, c, result.RunID)
	if err != nil || p == nil {
		return err
	}
	inner.dress(p)
	waive := slices.Concat(o.waivers, p.waivers)
	for _, finding := range healed {
		waive = append(waive, engine.Waiver{Code: finding.Code, Subject: finding.Subject})
	}
	on := r.cluster
	if !o.execute {
		on = sim.New(p.snapshot)
	}
	if result.Review, err = engine.Rehearse(r.ctx, run, on, waive); err != nil {
		return err
	}
	denied, err := checkPermissions(r.session, run, result.Review)
	result.Review.Add(denied, waive)
	// A waiver that names its subject holds for that subject, whenever it gets the finding.
	result.waivers = slices.Concat(result.Review.Waivers, slices.DeleteFunc(o.waivers, func(w engine.Waiver) bool { return w.Subject == "" }))
	result.listed = slices.Concat(inner.given["confirm"], inner.names("confirm"), p.confirmed)
	if err == nil && inner.has("out") && !result.Review.Refused {
		err = inner.savePlan(inner.text("out"), run, result.Review)
	}
	return err
}

// runOf returns the step's unfinished run, or plans a new one.
func (r *rehearsal) runOf(inner *session, c *command, id string) (*engine.Run, *proposal, error) {
	if id == "" {
		return inner.prepare(c)
	}
	store, err := inner.store()
	if err != nil {
		return nil, nil, err
	}
	run, err := store.Read(id)
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := inner.observe(run.Brief().Scope)
	return run, &proposal{procedure: run.Procedure, snapshot: snapshot}, err
}

func (r *rehearsal) redirectFiles(inner *session) {
	if inner.has("out") {
		r.files[filepath.Clean(inner.text("out"))] = filepath.Join(r.scratch, fmt.Sprint(inner.step.place.Number))
	}
	redirect := func(paths []string) {
		for i, path := range paths {
			if scratch, written := r.files[filepath.Clean(path)]; written {
				paths[i] = scratch
			}
		}
	}
	redirect(inner.arguments)
	for _, name := range []string{"out", "plan"} {
		redirect(inner.given[name])
	}
}

// liveRecords lets a plan on the simulated copy read the real cluster's records.
type liveRecords struct {
	ops.Live
	live *ops.Snapshot
}

// isNew tells a partition that an earlier step would create, and that so has no records.
func (l liveRecords) isNew(key ops.TopicPartition) bool {
	_, partition := l.live.Partition(key)
	return partition == nil
}

func (l liveRecords) OffsetsAt(ctx context.Context, times map[ops.TopicPartition]time.Time) (map[ops.TopicPartition]ops.TimedOffset, error) {
	times = maps.Clone(times)
	maps.DeleteFunc(times, func(key ops.TopicPartition, _ time.Time) bool { return l.isNew(key) })
	return l.Live.OffsetsAt(ctx, times)
}

func (l liveRecords) LatestTimes(ctx context.Context, keys []ops.TopicPartition) (map[ops.TopicPartition]ops.TimedOffset, error) {
	return l.Live.LatestTimes(ctx, slices.DeleteFunc(slices.Clone(keys), l.isNew))
}

func (l liveRecords) ReadRecords(ctx context.Context, ranges []ops.OffsetRange, visit func(ops.Record) error) ([]ops.UnreadRange, error) {
	return l.Live.ReadRecords(ctx, slices.DeleteFunc(slices.Clone(ranges), func(r ops.OffsetRange) bool { return l.isNew(r.TopicPartition) }), visit)
}

type withLive struct {
	*sim.Cluster
	live ops.Live
}

func (w withLive) Live() ops.Live { return w.live }

func (r *rehearsal) withRecords() ops.Cluster {
	if r.connection.cluster.Live() == nil {
		return r.cluster
	}
	return withLive{r.cluster, liveRecords{r.connection.cluster.Live(), r.live}}
}
