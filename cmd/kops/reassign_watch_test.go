package main

import (
	"context"
	"testing"

	"kops/ops"
	"kops/plans"
)

// trailing shows a move that has ended as metadata first does: with the old replica still there.
type trailing struct {
	ops.Cluster
	staleReads int
}

func (c *trailing) Observe(ctx context.Context, scope ops.Scope) (*ops.Snapshot, error) {
	s, err := c.Cluster.Observe(ctx, scope)
	_, partition := s.Partition(ops.TopicPartition{Topic: "clicks"})
	if partition.Replicas = []ops.BrokerID{1, 2}; c.staleReads > 0 {
		c.staleReads, partition.Replicas = c.staleReads-1, []ops.BrokerID{1, 2, 3}
	}
	return s, err
}

func TestVerifyIsNotFooledByMetadataThatTrails(t *testing.T) {
	plan := plans.Reassignment{Moves: []ops.Move{{TopicPartition: ops.TopicPartition{Topic: "clicks"}, From: []ops.BrokerID{1, 3}, To: []ops.BrokerID{1, 2}}}}
	for staleReads, want := range map[int]plans.Verdict{1: plans.Complete, 2: plans.Differs} {
		s := sessionFor(t, "reassign verify")
		operator, err := s.connect()
		if err != nil {
			t.Fatal(err)
		}
		operator.Cluster = &trailing{operator.Cluster, staleReads}
		if got, err := s.followPlan(plan, false); err != nil || got.Verdict != want {
			t.Errorf("after %d stale reads: %+v, %v", staleReads, got, err)
		}
	}
}
