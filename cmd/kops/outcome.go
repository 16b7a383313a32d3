package main

import (
	"context"
	"errors"
	"slices"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/groups"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
	"kops/runbooks/settings"
	"kops/runbooks/topics"
)

// showOutcome adds, for the procedures that have more to say, what a run came to. It is called however the run ended.
func (s *session) showOutcome(run *engine.Run, ending engine.Ending) error {
	done := ending.State == engine.Done
	switch plan := run.Procedure.(type) {
	case settings.Configure:
		results, err := plan.Results(context.WithoutCancel(s.ctx), s.operator.Cluster, run.History())
		if err != nil {
			return err
		}
		return show(s, view.ConfigResults{Type: "results", Results: results}, func(p view.Page) { p.ShowConfigResults(results) })
	case groups.ResetOffsets:
		return s.showReadBack(plan, run.History(), done)
	case topics.Replay:
		_, records := plan.Acknowledged(run.History())
		s.log.Wrapf("      %s of %s acknowledged", humanize.Comma(int64(records)), ops.Count(plan.Records, "record"))
	case replicas.Cancel:
		s.remindOfThrottles()
	case nodes.Decommission:
		if done {
			return s.showDecommissioned(plan, run.History())
		}
	case nodes.Restart:
		if done && plan.Upgrade != nil && !s.wantsJSON() {
			s.showPhaseAfterRoll()
		}
	}
	return nil
}

// showReadBack reads the offsets once more, to report each partition.
func (s *session) showReadBack(reset groups.ResetOffsets, history *engine.History, done bool) error {
	if !history.HasActed() {
		return nil
	}
	snapshot, err := s.observe(ops.Scope{Parts: ops.PartGroups, Topics: []string{}, Groups: reset.Groups()})
	if err != nil {
		return err
	}
	outcomes := reset.Outcomes(snapshot, history)
	err = show(s, view.ReadBack{Type: "read-back", Partitions: outcomes}, func(p view.Page) { p.ShowReadBack(outcomes) })
	if done && slices.ContainsFunc(outcomes, func(outcome groups.CommitOutcome) bool { return !outcome.OK }) {
		return errors.New("the offsets were committed, but a second look does not show them all; something else may be committing")
	}
	return err
}

// remindOfThrottles says nothing if its read fails, since the cancel itself is done.
func (s *session) remindOfThrottles() {
	snapshot, err := s.observe(replicas.ThrottleScope)
	if err == nil && snapshot.Lock == nil && len(ops.MovesInProgress(snapshot)) == 0 && len(ops.Throttles(snapshot)) > 0 {
		s.log.Wrapf("Throttles are still set. If a kops run set them, runs abort puts back what was there before; " +
			"otherwise use reassign throttle --clear.")
	}
}

func (s *session) showDecommissioned(plan nodes.Decommission, history *engine.History) error {
	// The run is done whatever this read says, so its failure is no failure of the command.
	report, err := s.awaitHealth(0)
	if err != nil {
		s.log.Wrapf("The cluster's health could not be read: %s", err)
		return nil
	}
	return show(s, view.FinalHealth{Type: "health", HealthReport: report}, func(p view.Page) { p.ShowDecommissioned(plan, history, report) })
}

// showPhaseAfterRoll says nothing if its read fails, since the roll stands.
func (s *session) showPhaseAfterRoll() {
	if snapshot, err := s.observe(ops.ReleaseScope); err == nil {
		s.out.Blank()
		s.page().ShowPhase(plans.StatusOf(snapshot), s.target.BootstrapController != "")
	}
}
