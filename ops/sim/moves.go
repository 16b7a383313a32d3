package sim

import (
	"slices"

	"kops/ops"
)

func (c *Cluster) move(move ops.Move) ops.Result {
	topic, partition := c.partition(move.TopicPartition)
	if partition == nil {
		return deferred("%s does not exist", move.TopicPartition)
	}
	if result := c.checkReplicas(move.To); result != applied {
		return result
	}
	if len(move.To) != len(partition.Target()) && !move.ChangesFactor {
		return rejected("the replication factor would change")
	}
	c.edit(topic, partition, func() {
		// As in KRaft, a new target is measured against the enlarged list.
		added := ops.Without(move.To, partition.Replicas)
		partition.Removing = ops.Without(partition.Replicas, move.To)
		partition.Adding = slices.Concat(added, ops.Without(partition.Adding, partition.Removing))
		partition.Replicas = slices.Concat(move.To, partition.Removing)
		for _, id := range added {
			c.startCopy(topic, partition, ops.Log{Broker: id, Dir: c.dirFor(id, move.DirOn(id))})
		}
		c.completeMove(partition)
	})
	return applied
}

// checkReplicas makes the controller's checks of a replica list. It accepts a broker that is down.
func (c *Cluster) checkReplicas(replicas []ops.BrokerID) ops.Result {
	if len(replicas) == 0 {
		return rejected("the replica list is empty")
	}
	for i, id := range replicas {
		switch broker := c.state.Broker(id); {
		case broker == nil || broker.Unregistered:
			return rejected("broker %d is not registered", id)
		case broker.Cordoned:
			return rejected("broker %d is cordoned", id)
		case slices.Index(replicas, id) < i:
			return rejected("broker %d is listed twice", id)
		}
	}
	return applied
}

// completeMove ends a move if the controller would.
func (c *Cluster) completeMove(partition *ops.Partition) {
	if !partition.IsMoving() || len(ops.Without(partition.Adding, partition.ISR)) > 0 {
		return
	}
	target := partition.Target()
	behind := len(ops.Without(target, partition.ISR))
	if behind == 0 || (behind < len(target) && !c.needsEveryTarget(partition)) {
		c.dropReplicas(partition, partition.Removing)
	}
}

// needsEveryTarget reports whether the controller completes a move only once all its target replicas are in
// sync. That follows the controller's binaries, and not the metadata version. Where they are unknown, it assumes so.
func (c *Cluster) needsEveryTarget(partition *ops.Partition) bool {
	firstStrict, firstLenient := ops.Release{Major: 3, Minor: 8}, ops.Release{Major: 4, Minor: 3}
	if c.state.IsZooKeeper() {
		return true
	}
	id := c.state.ActiveController()
	release := c.state.ReleaseOf(ops.Node{ID: id, Broker: c.state.IsUp(id), Controller: true})
	if release == (ops.Release{}) {
		// No controller is older than the metadata version.
		release = ops.ReleaseOfLevel(max(firstStrict.Level(), c.state.Features[ops.MetadataVersion]))
	}
	if release.Compare(firstLenient) >= 0 {
		return len(partition.Removing) > len(partition.Adding)
	}
	return release.Compare(firstStrict) >= 0
}

func (c *Cluster) dropReplicas(partition *ops.Partition, dropped []ops.BrokerID) {
	for _, id := range dropped {
		c.dropLogs(partition, id)
	}
	partition.Replicas, partition.ISR = ops.Without(partition.Replicas, dropped), ops.Without(partition.ISR, dropped)
	partition.Adding, partition.Removing = nil, nil
	c.keepLeader(partition)
}

// keepLeader leaves a valid leader in place, and otherwise elects the first in-sync replica.
func (c *Cluster) keepLeader(partition *ops.Partition) {
	canLead := func(id ops.BrokerID) bool { return slices.Contains(partition.ISR, id) && c.state.IsUp(id) }
	if canLead(partition.Leader) {
		return
	}
	partition.Leader = ops.NoLeader
	if i := slices.IndexFunc(partition.Replicas, canLead); i >= 0 {
		partition.Leader = partition.Replicas[i]
	}
	c.electFromELR(partition)
}

func (c *Cluster) cancelMove(cancel ops.CancelMove) ops.Result {
	topic, partition := c.partition(cancel.TopicPartition)
	switch {
	case partition == nil:
		return deferred("%s does not exist", cancel.TopicPartition)
	case !partition.IsMoving():
		return applied
	case len(ops.Without(partition.ISR, partition.Adding)) == 0:
		return rejected("only replicas that are being added are in sync")
	}
	c.edit(topic, partition, func() { c.dropReplicas(partition, partition.Adding) })
	return applied
}

func (c *Cluster) moveLog(move ops.MoveLog) ops.Result {
	topic, partition := c.partition(move.TopicPartition)
	switch {
	case partition == nil || !slices.Contains(partition.Replicas, move.Broker) || !c.state.IsUp(move.Broker):
		return deferred("%s is not available on broker %d", move.TopicPartition, move.Broker)
	case c.dirFor(move.Broker, move.To) != move.To:
		return rejected("broker %d has no directory %s", move.Broker, move.To)
	case c.state.Broker(move.Broker).IsDirCordoned(move.To):
		return rejected("%s of broker %d is cordoned", move.To, move.Broker)
	}
	c.edit(topic, partition, func() {
		if future := partition.FutureLog(move.Broker); future != nil {
			if future.Dir == move.To {
				return
			}
			current := ops.Log{Broker: move.Broker, Dir: partition.DirOn(move.Broker), SizeBytes: partition.BytesOn(move.Broker)}
			c.dropLogs(partition, move.Broker)
			c.putLog(partition, current)
		}
		if partition.DirOn(move.Broker) != move.To {
			c.startCopy(topic, partition, ops.Log{Broker: move.Broker, Dir: move.To, Future: true})
		}
	})
	return applied
}

func (c *Cluster) cancelLogMove(cancel ops.CancelLogMove) ops.Result {
	return c.moveLog(ops.MoveLog{TopicPartition: cancel.TopicPartition, Broker: cancel.Broker, To: cancel.Dir})
}

func (c *Cluster) elect(elect ops.Elect) ops.Result {
	_, partition := c.partition(elect.TopicPartition)
	if partition == nil {
		return deferred("%s does not exist", elect.TopicPartition)
	}
	preferred := partition.Replicas[0]
	if !slices.Contains(partition.ISR, preferred) || !c.state.IsUp(preferred) {
		return deferred("the preferred leader is not in sync")
	}
	partition.Leader = preferred
	return applied
}

func (c *Cluster) electUnclean(elect ops.ElectUnclean) ops.Result {
	topic, partition := c.partition(elect.TopicPartition)
	candidate := elect.Candidate(&c.state)
	switch {
	case elect.Holds(&c.state):
		return applied
	case candidate == ops.NoLeader:
		return deferred("no replica of %s is up", elect.TopicPartition)
	}
	c.edit(topic, partition, func() {
		if end, known := partition.LogEnd(candidate); known {
			partition.StartOffset, partition.EndOffset = min(partition.StartOffset, end), end
		}
		partition.Leader, partition.ISR, partition.Recovery = candidate, []ops.BrokerID{candidate}, nil
	})
	c.After(catchUpTime, c.catchUpAfterStart(candidate))
	return applied
}
