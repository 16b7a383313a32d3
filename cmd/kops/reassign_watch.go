package main

import (
	"errors"
	"fmt"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

func verifyCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "reassign verify", Summary: "Compare the cluster with a plan, and change nothing",
		About:   "Exits 0 when complete, 4 when in progress or not yet cleaned up, and 1 when the cluster differs.",
		Example: "reassign verify --plan plan.json --wait",
	})
	file, wait := declarePlan(c.Flags), c.Flags.Switch("wait", "follow the moves to their end")
	declarePreserveThrottles(c.Flags)
	return c.onCluster(func(s *session) error {
		plan, err := readPlan(file)
		if err != nil {
			return err
		}
		return s.verifyPlan(plan, wait.Get())
	})
}

func (s *session) verifyPlan(plan plans.Reassignment, wait bool) error {
	result, err := s.followPlan(plan, wait)
	if err != nil {
		return err
	}
	if err := show(s, result, func(p view.Page) { p.ShowVerification(result, len(plan.Moves)) }); err != nil {
		return err
	}
	switch {
	case result.Verdict == plans.Differs || ops.AnyBlocks(result.Findings):
		return exitFailed
	case result.Verdict != plans.Complete:
		return exitUnfinished
	}
	return nil
}

// followPlan verifies once, or with wait for as long as anything is at work on the plan.
func (s *session) followPlan(plan plans.Reassignment, wait bool) (plans.Verification, error) {
	const mostIdleLooks = 2
	defer s.log.ClearStatus()
	idleLooks, askedTwice := 0, false
	for {
		snapshot, err := s.observe(plans.VerifyScope.Reaching(ops.EveryTopic))
		if err != nil {
			return plans.Verification{}, err
		}
		if wrong := engine.CheckCluster(snapshot, plan.ClusterID); wrong != nil {
			return plans.Verification{}, errors.New(wrong[0].Detail)
		}
		result := plan.Verify(snapshot)
		// Nobody will ever start the broker that a simulated move is waiting for.
		simulation, isSimulated := s.operator.Cluster.(ops.Simulation)
		atWork := (result.Moving > 0 || snapshot.Lock != nil) && (!isSimulated || !simulation.IsAtRest())
		idleLooks++
		if atWork {
			idleLooks = 0
		}
		// Metadata trails the controller, so a difference that could be its doing must show twice.
		mayBeStale := !isSimulated && result.Verdict == plans.Differs && (result.MayBeStale || wait)
		askedTwice = mayBeStale && !askedTwice
		isOver := result.Verdict == plans.Complete || result.Verdict == plans.Differs || idleLooks > mostIdleLooks
		if !askedTwice && (!wait || isOver) {
			return result, nil
		}
		s.log.Status(fmt.Sprintf("%d of %d in place, %d moving", result.Complete, len(plan.Moves), result.Moving))
		if err := s.operator.Cluster.Wait(s.ctx, time.Second); err != nil {
			return result, err
		}
	}
}

func listMovesCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "reassign list", Summary: "Show the moves in progress, whoever began them", Example: "reassign list --bootstrap-server kafka-1:9092",
	})
	return c.onCluster(listMoves)
}

func listMoves(s *session) error {
	snapshot, err := s.observe(ops.Scope{Parts: plans.VerifyScope.Parts, Topics: []string{}})
	if err != nil {
		return err
	}
	if unseen := ops.Unchecked(snapshot, ops.PartMoves); len(unseen) > 0 {
		return errors.New(unseen[0].Detail)
	}
	list := view.MoveListOf(snapshot)
	return show(s, list, func(p view.Page) { p.ShowMoveList(list) })
}
