// Package placement decides which brokers hold and lead each partition. It
// does no I/O, and the same input always gives the same plan.
// docs/placement.md explains the algorithm.
package placement

import "kops/ops"

// Request says what to plan. Its zero value rebalances the whole cluster.
type Request struct {
	// Topics holds the exact names in scope. Nil means all. Other topics stay
	// put, but count as load.
	Topics []string
	// Brokers holds the only brokers that replicas in scope may end on. Nil
	// means all. A down broker's replicas stay unless Drain names it.
	Brokers []ops.BrokerID
	// Drain holds the brokers that must end with no replica in scope. A drain
	// copies only their replicas.
	Drain []ops.BrokerID
	// ReplaceWith is paired with Drain: each drained broker gives its replicas
	// to its replacement.
	ReplaceWith []ops.BrokerID
	// ReplicationFactor is the factor to give every partition in scope, copying
	// only what that and rack spread need. Zero keeps each partition's own.
	ReplicationFactor int
	// MaxBytes is the most that the plan may copy. Zero means no budget.
	MaxBytes int64
	// LeadersOnly reorders replica lists and copies nothing.
	LeadersOnly bool
	// ThrottleAware makes a drain even out the bytes that brokers receive,
	// which sets its duration, rather than the bytes that they end with.
	ThrottleAware bool
	// AllowFewerRacks plans a request after which a rack's failure would leave
	// a partition fewer replicas, such as a drain of a rack's only broker, instead
	// of refusing it. The loss is still the least that the remaining brokers allow.
	AllowFewerRacks bool
}

// Result is a plan. plans.EffectOf tells what its moves do to each broker.
type Result struct {
	// Moves is sorted by topic, then partition.
	Moves       []ops.Move
	CopiedBytes int64
	// FloorBytes is the least copying that meets the request and, in a
	// rebalance, makes the disks exactly even. A plan stops within a tolerance,
	// so it may copy a little less. It is 0 for a plan that copies nothing.
	FloorBytes int64
	// Notes says what was left uneven or alone, and why.
	Notes []string
}

// Plan computes the moves that meet a request. The error is a *Refusal when
// the request is valid but the cluster cannot satisfy it.
func Plan(s *ops.Snapshot, r Request) (Result, error) {
	if err := r.validate(s); err != nil {
		return Result{}, err
	}
	l, err := newLayout(s, r)
	if err != nil {
		return Result{}, err
	}
	if err := l.meetRequest(); err != nil {
		return Result{}, err
	}
	var balanced outcome
	if !r.LeadersOnly {
		balanced = l.balance()
	}
	l.orderReplicas()
	l.balanceLeaders()
	return l.result(balanced), nil
}
