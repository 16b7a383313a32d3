package main

import (
	"cmp"
	"strings"
	"time"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
)

// runOptions is what the flags say about a run.
type runOptions struct {
	execute bool
	waivers []engine.Waiver
	engine  engine.Engine
}

func (s *session) runOptions(executes bool) runOptions {
	s.exclusive("execute", "dry-run")
	o := runOptions{execute: (executes || s.has("execute")) && !s.has("dry-run")}
	o.engine.StallTimeout = s.duration("stall-timeout")
	o.engine.Until = parsed(&s.options, "until", parseDeadline)
	for _, list := range s.given["waive"] {
		// A subject may itself hold a comma, so only a list of bare codes is split.
		texts := []string{list}
		if !strings.Contains(list, ":") {
			texts = plans.SplitList(list)
		}
		for _, text := range texts {
			waiver, err := engine.ParseWaiver(text)
			if err != nil {
				s.failf("--waive: %w", err)
			}
			o.waivers = append(o.waivers, waiver)
		}
	}
	if s.step != nil {
		s.step.amend(s, &o)
	}
	return o
}

// propose takes a command that changes the cluster from its plan to its end.
func (s *session) propose(c *command) error {
	o := s.runOptions(c.executes)
	run, p, err := s.prepare(c)
	if err != nil || p == nil {
		return err
	}
	defer func() { run.Close() }()
	s.dress(p)
	return s.carryOut(run, p, o)
}

// prepare plans a command. The run has no journal until it begins.
func (s *session) prepare(c *command) (*engine.Run, *proposal, error) {
	p, err := c.plan(s)
	if err = cmp.Or(s.mistake, err); err != nil || p == nil {
		return nil, nil, err
	}
	if p.snapshot == nil {
		if p.snapshot, err = s.observe(p.procedure.Brief().Scope.Union(ops.Scope{Parts: ops.PartLock, Topics: []string{}})); err != nil {
			return nil, nil, err
		}
	}
	store, err := s.store()
	if err != nil {
		return nil, nil, err
	}
	target := s.connection.target
	target.ClusterID = cmp.Or(p.clusterID, target.ClusterID)
	run := store.NewRun(p.procedure, target, operator())
	if s.step != nil {
		run.Header.Step = &s.step.place
	}
	return run, p, nil
}

// carryOut shows the dry run, and then if asked gets consent and drives the run.
func (s *session) carryOut(run *engine.Run, p *proposal, o runOptions) error {
	review, err := s.rehearse(run, sim.New(p.snapshot), append(o.waivers, p.waivers...))
	if err != nil {
		return err
	}
	if err := s.showReview(run, p, review); err != nil {
		return err
	}
	if path := s.text("out"); path != "" && !review.Refused {
		if err := s.savePlan(path, run, review); err != nil {
			return err
		}
	}
	if s.guided && !o.execute && !review.Refused && review.Actions > 0 {
		if o.execute, err = s.offer(run, review); err != nil || !o.execute {
			return err
		}
	} else if proceed, err := s.showVerdict(run, review, o); !proceed {
		return err
	}
	approval, err := s.consent(review, p.confirmed)
	if err != nil {
		return err
	}
	if p.before != nil {
		if err := p.before(run, approval); err != nil {
			return err
		}
	}
	ending, err := s.execute(run, approval, o)
	if err != nil {
		return err
	}
	if p.after != nil && run.IsStored() {
		err = p.after(run, ending)
	}
	s.showEnding(run, ending)
	return cmp.Or(exitCodeOfState(ending.State).orNil(), err)
}

// liveChecks ask the cluster itself what a rehearsal cannot know, such as whether it would accept the actions. They change nothing.
var liveChecks []func(*session, *engine.Run, engine.Review) ([]ops.Finding, error)

func (s *session) rehearse(run *engine.Run, simulated *sim.Cluster, waive []engine.Waiver) (engine.Review, error) {
	review, err := engine.Rehearse(s.ctx, run, simulated, waive)
	if err != nil {
		return review, err
	}
	for _, check := range liveChecks {
		findings, err := check(s, run, review)
		if err != nil {
			return review, err
		}
		review.Add(findings, waive)
	}
	return review, nil
}

func (s *session) savePlan(path string, run *engine.Run, review engine.Review) error {
	text, err := runbooks.EncodePlan(run, review)
	if err == nil {
		err = plans.WriteFile(path, text)
	}
	if err == nil {
		s.log.Blank()
		s.log.Wrapf("The plan is saved. To run it: %s", s.suggest("apply", path))
	}
	return err
}

// parseDeadline takes a time, or a length of time from now.
func parseDeadline(text string) (time.Time, error) {
	if length, err := plans.ParseDuration(text); err == nil {
		return time.Now().Add(length).UTC().Round(time.Second), nil
	}
	deadline, err := plans.ParseTime(text)
	if err == nil && deadline.Before(time.Now()) {
		err = plans.Invalid("%s has already passed", deadline.Format(time.RFC3339))
	}
	return deadline, err
}
