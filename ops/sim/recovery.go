package sim

import (
	"maps"
	"slices"

	"kops/ops"
)

func (c *Cluster) tracksELR() bool { return c.state.Features[ops.ELRVersion] > 0 }

// recoveryOf returns a copy to change, since earlier snapshots may share the partition's own.
func recoveryOf(partition *ops.Partition) *ops.Recovery {
	if partition.Recovery == nil {
		return &ops.Recovery{}
	}
	return new(*partition.Recovery)
}

// shrinkISR takes a replica out of the ISR. Without ELR the last one stays. With it, a replica that leaves an ISR below min ISR stays eligible.
func (c *Cluster) shrinkISR(topic *ops.Topic, partition *ops.Partition, id ops.BrokerID) {
	if len(partition.ISR) == 1 && !c.tracksELR() {
		return
	}
	partition.ISR = ops.Without(partition.ISR, []ops.BrokerID{id})
	if !c.tracksELR() || len(partition.ISR) >= min(topic.MinISR(), len(partition.Replicas)) {
		return
	}
	recovery := recoveryOf(partition)
	recovery.ELR = append(slices.Clone(recovery.ELR), id)
	if len(partition.ISR) == 0 {
		recovery.LastKnownELR = []ops.BrokerID{partition.Leader}
	}
	partition.Recovery = recovery
}

// electFromELR gives a partition with an empty ISR the first of its safe replicas that is up.
func (c *Cluster) electFromELR(partition *ops.Partition) {
	safe := partition.LastInSync()
	i := slices.IndexFunc(partition.Replicas, func(id ops.BrokerID) bool { return slices.Contains(safe, id) && c.state.IsUp(id) })
	if len(partition.ISR) == 0 && i >= 0 {
		partition.Leader, partition.ISR = partition.Replicas[i], []ops.BrokerID{partition.Replicas[i]}
	}
}

// keepRecovery follows any change of a partition.
func (c *Cluster) keepRecovery(topic *ops.Topic, partition *ops.Partition, wasOffline bool) {
	key := topic.Key(partition)
	maps.DeleteFunc(c.logEnds[key], func(id ops.BrokerID, _ int64) bool { return slices.Contains(partition.ISR, id) })
	if partition.IsOffline() {
		if !wasOffline {
			c.noteLogEnds(key, partition)
		}
		return
	}
	if partition.Recovery == nil {
		return
	}
	eligible := ops.Without(partition.ELR(), partition.ISR)
	partition.Recovery = nil
	if len(eligible) > 0 && len(partition.ISR) < min(topic.MinISR(), len(partition.Replicas)) {
		partition.Recovery = &ops.Recovery{ELR: eligible}
	}
}

// noteLogEnds keeps the offsets that a snapshot gave. Any other replica ends where it fell behind.
func (c *Cluster) noteLogEnds(key ops.TopicPartition, partition *ops.Partition) {
	recovery := recoveryOf(partition)
	ends := map[ops.BrokerID]int64{}
	for _, id := range partition.Replicas {
		ends[id] = partition.EndOffset
	}
	maps.Copy(ends, c.logEnds[key])
	maps.Copy(ends, recovery.LogEnds)
	recovery.LogEnds = ends
	partition.Recovery = recovery
}

// fallBehind notes, before a write, where the log of each replica that is out of sync ends.
func (c *Cluster) fallBehind(key ops.TopicPartition, partition *ops.Partition) {
	for _, id := range ops.Without(partition.Replicas, partition.ISR) {
		if c.logEnds[key] == nil {
			c.logEnds[key] = map[ops.BrokerID]int64{}
		}
		if _, behind := c.logEnds[key][id]; !behind {
			c.logEnds[key][id] = partition.EndOffset
		}
	}
}

// clearELR is what the controller does on any write of min.insync.replicas.
func (c *Cluster) clearELR(change ops.SetConfig) {
	if change.Key != ops.MinISRKey {
		return
	}
	topics := c.state.Topics
	if change.Resource.Type == ops.TopicResource {
		topics = []*ops.Topic{c.topics[change.Resource.Name]}
	}
	for _, topic := range topics {
		for i := range topic.Partitions {
			if partition := &topic.Partitions[i]; partition.Recovery != nil {
				partition.Recovery = &ops.Recovery{LogEnds: partition.Recovery.LogEnds}
			}
		}
	}
}
