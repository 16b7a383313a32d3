package sim

import (
	"context"
	"errors"

	"kops/ops"
)

type lease struct {
	cluster *Cluster
	holder  ops.LockHolder
}

// Lock implements ops.Cluster.
func (c *Cluster) Lock(_ context.Context, holder ops.LockHolder) (ops.Lease, error) {
	if c.state.LacksOffsetsTopic {
		return nil, ops.ErrNoOffsetsTopic
	}
	if held := c.state.Lock; held != nil && held.RunID != holder.RunID {
		return nil, &ops.LockedError{Holder: *held}
	}
	c.lease = &lease{cluster: c, holder: holder}
	c.state.Lock = &c.lease.holder
	return c.lease, nil
}

// GiveLockTo hands the lock to another operator, or with nil frees it, as a lost session would.
func (c *Cluster) GiveLockTo(holder *ops.LockHolder) { c.state.Lock = holder }

// Err takes a free lock again, as a real lease does in the background.
func (l *lease) Err() error {
	state := &l.cluster.state
	if l.cluster.lease != l {
		return errors.New("another process has taken over this run's lock")
	}
	if state.Lock != nil && state.Lock != &l.holder {
		return &ops.LockedError{Holder: *state.Lock}
	}
	state.Lock = &l.holder
	return nil
}

func (l *lease) Release(context.Context) {
	if l.cluster.state.Lock == &l.holder {
		l.cluster.state.Lock = nil
	}
}

// CreateOffsetsTopic implements ops.Cluster. The topic's replicas are left out, since they are empty and on brokers that stay.
func (c *Cluster) CreateOffsetsTopic(context.Context, []ops.Broker) error {
	c.state.LacksOffsetsTopic = false
	return nil
}
