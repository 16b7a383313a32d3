package placement

import (
	"errors"
	"fmt"
	"slices"

	"kops/ops"
)

// rebalances reports whether replicas may be copied for evenness alone.
func (r Request) rebalances() bool {
	return len(r.Drain) == 0 && r.ReplicationFactor == 0 && !r.LeadersOnly
}

func (r Request) validate(s *ops.Snapshot) error {
	for _, name := range r.Topics {
		if s.Topic(name) == nil {
			return fmt.Errorf("topic %q is not in the cluster", name)
		}
	}
	for _, id := range slices.Concat(r.Brokers, r.Drain, r.ReplaceWith) {
		if s.Broker(id) == nil {
			return fmt.Errorf("broker %d is not in the cluster", id)
		}
	}
	switch {
	case r.ReplicationFactor < 0:
		return fmt.Errorf("the replication factor is %d; it must be at least 1", r.ReplicationFactor)
	case r.MaxBytes < 0:
		return fmt.Errorf("the budget is %d bytes; it cannot be negative", r.MaxBytes)
	case r.Brokers != nil && len(r.Brokers) == 0:
		return errors.New("the broker list is empty; name at least one broker, or leave the list out")
	case r.LeadersOnly && (len(r.Drain) > 0 || r.ReplicationFactor > 0):
		return errors.New("a plan for leaders only cannot also drain a broker or change the replication factor")
	case len(r.ReplaceWith) > 0 && len(r.ReplaceWith) != len(r.Drain):
		return fmt.Errorf("%s to drain but %s; give one replacement for each",
			ops.Count(len(r.Drain), "broker"), ops.Count(len(r.ReplaceWith), "replacement"))
	}
	return r.validateRoles()
}

// validateRoles rejects a broker that is told both to empty and to fill.
func (r Request) validateRoles() error {
	for i, id := range r.Drain {
		switch {
		case slices.Contains(r.Brokers, id):
			return fmt.Errorf("broker %d is both drained and in the broker list; take it out of one", id)
		case slices.Contains(r.ReplaceWith, id):
			return fmt.Errorf("broker %d is both drained and a replacement; choose another replacement", id)
		case len(r.ReplaceWith) > 0 && slices.Index(r.Drain, id) != i:
			return fmt.Errorf("broker %d is drained twice; give it one replacement", id)
		}
	}
	for _, id := range r.ReplaceWith {
		if r.Brokers != nil && !slices.Contains(r.Brokers, id) {
			return fmt.Errorf("replacement %d is not in the broker list; add it", id)
		}
	}
	return nil
}
