package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"kops/ops"
)

// Findings about the operator lock.
var (
	CodeLocked = ops.Define("locked", ops.Rule{
		Title: "Another operator is at work", Level: ops.Wait,
		Remedy: "Wait for that run to end. If its process has died, the lock frees itself within 15 seconds.",
	})
	CodeLockUnavailable = ops.Define("lock-unavailable", ops.Rule{
		Title: "The operator lock cannot be had", Level: ops.Wait,
		Remedy: "Make sure that nobody else is changing this cluster before you waive this.",
	})
	CodeCreatesOffsetsTopic = ops.Define("creates-offsets-topic", ops.Rule{
		Title: "The operator lock needs " + ops.OffsetsTopic, Level: ops.Warn,
		Remedy: "It gets the shape that the brokers would give it for the first consumer group.",
	})
)

var checkLock = ops.NewCheck("Nobody else holds the operator lock", CodeLocked, CodeLockUnavailable)

// takeLock never creates the topic that holds the lock, and reports whether that is missing.
func (d *driver) takeLock(ctx context.Context, operator string) (findings []ops.Finding, topicMissing bool) {
	lease, err := d.Cluster.Lock(ctx, ops.LockHolder{RunID: d.run.lockRunID(), Operator: operator, Title: d.run.Header.Title, Since: d.Cluster.Now()})
	switch {
	case err == nil:
		d.lease = lease
	case d.run.IsAborting():
		// An abort is a rescue. It takes the lock only to free it of a run that crashed.
	case errors.Is(err, ops.ErrNoOffsetsTopic):
		return nil, true
	default:
		return []ops.Finding{lockFinding(err)}, false
	}
	return nil, false
}

// createTopicAndLock is for a run that no guard refuses, on a cluster that has never had a group. Where
// the topic would be weak for good, the run goes without the lock, since it may be the repair.
func (d *driver) createTopicAndLock(ctx context.Context, s *ops.Snapshot, operator string) []ops.Finding {
	var emptied []ops.BrokerID
	if empties := d.run.Procedure.Brief().Empties; empties != nil {
		emptied = empties(s)
	}
	brokers, err := brokersForOffsetsTopic(s, emptied)
	if err == nil {
		err = d.Cluster.CreateOffsetsTopic(ctx, brokers)
	}
	if err != nil {
		finding := CodeLockUnavailable.On(ops.WholeCluster,
			"this run goes without the lock: that needs %s, which does not exist, and %v", ops.OffsetsTopic, err)
		return []ops.Finding{finding.At(ops.Warn).WithRemedy("Make sure that nobody else is changing this cluster meanwhile.")}
	}
	created := CodeCreatesOffsetsTopic.On(ops.OffsetsTopic, "this cluster has never had a consumer group, so the run creates that topic")
	if len(emptied) > 0 {
		created.Detail += ", with no replica on broker " + ops.JoinBrokers(emptied)
	}
	findings, missing := d.takeLock(ctx, operator)
	if missing {
		findings = append(findings, lockFinding(ops.ErrNoOffsetsTopic))
	}
	return append(findings, created)
}

// brokersForOffsetsTopic returns the brokers that may hold the topic, or nil if the controller may choose among all.
func brokersForOffsetsTopic(s *ops.Snapshot, emptied []ops.BrokerID) ([]ops.Broker, error) {
	var brokers []ops.Broker
	factor := 0
	for _, broker := range s.Brokers {
		if broker.Down || broker.Unreachable != "" {
			return nil, fmt.Errorf("kops does not create it while broker %d is down", broker.ID)
		}
		setting, _ := strconv.Atoi(broker.Settings[ops.OffsetsFactorKey].Value) // none that is read leaves the factor at 0
		factor = max(factor, setting)
		if broker.CanReceive() && !slices.Contains(emptied, broker.ID) {
			brokers = append(brokers, broker)
		}
	}
	switch {
	case factor == 0:
		return nil, fmt.Errorf("the brokers do not tell their %s", ops.OffsetsFactorKey)
	case factor > len(brokers):
		return nil, fmt.Errorf("%s is %d, with %s to hold it", ops.OffsetsFactorKey, factor, ops.Count(len(brokers), "broker"))
	case factor <= s.InheritedMinISR() && len(s.Brokers) > 1:
		// No broker could then be restarted without stopping the topic's writes.
		return nil, fmt.Errorf("%s is %d, which leaves no replica to spare at min ISR %d", ops.OffsetsFactorKey, factor, s.InheritedMinISR())
	case len(emptied) == 0:
		return nil, nil
	}
	return brokers, nil
}

// lockErr is nil while the run holds the lock, and for a run that needs none.
func (d *driver) lockErr() error {
	if d.lease == nil || d.run.IsAborting() {
		return nil
	}
	return d.lease.Err()
}

func mayBeHeldByAnother(err error) bool {
	_, taken := errors.AsType[*ops.LockedError](err)
	return taken || errors.Is(err, ops.ErrLockLapsed)
}

func lockFinding(err error) ops.Finding {
	if _, taken := errors.AsType[*ops.LockedError](err); taken {
		return CodeLocked.On(ops.WholeCluster, "%v", err)
	}
	return CodeLockUnavailable.On(ops.WholeCluster, "cannot hold the lock: %v", err)
}

func (d *driver) releaseLock(ctx context.Context) {
	if d.lease != nil {
		d.lease.Release(context.WithoutCancel(ctx))
	}
}
