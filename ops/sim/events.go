package sim

import (
	"cmp"
	"slices"
	"time"

	"kops/ops"
)

// catchUpTime is how long a broker that has started takes to rejoin its ISRs.
const catchUpTime = 10 * time.Second

// StopBroker takes a broker down. A partition that has no other replica in sync goes offline.
func (c *Cluster) StopBroker(id ops.BrokerID) {
	if broker := c.state.Broker(id); broker != nil {
		broker.Down = true
	}
	for topic, partition := range c.state.Partitions() {
		if slices.Contains(partition.ISR, id) {
			c.leaveISR(topic, partition, id)
		}
	}
}

// StartBroker brings a broker back. It leads what only it can at once, and catches up on the rest.
func (c *Cluster) StartBroker(id ops.BrokerID) {
	broker := c.state.Broker(id)
	if broker == nil || !broker.Down {
		return
	}
	broker.Down, broker.Unregistered = false, false
	for topic, partition := range c.state.Partitions() {
		if partition.IsOffline() {
			c.edit(topic, partition, func() { c.keepLeader(partition) })
		}
	}
	c.After(catchUpTime, c.catchUpAfterStart(id))
}

// catchUpAfterStart also lets in the replicas that were waiting for this broker to lead again, whoever leads by then.
func (c *Cluster) catchUpAfterStart(id ops.BrokerID) func() {
	led := map[ops.TopicPartition]bool{}
	for topic, partition := range c.state.Partitions() {
		if partition.Leader == id && partition.IsSick() {
			led[topic.Key(partition)] = true
		}
	}
	return func() {
		for topic, partition := range c.state.Partitions() {
			if len(partition.ISR) == len(partition.Replicas) {
				continue
			}
			for _, behind := range ops.Without(partition.Replicas, partition.ISR) {
				if behind == id || led[topic.Key(partition)] {
					c.CatchUp(topic.Key(partition), behind)
				}
			}
		}
	}
}

// Lag drops a follower from a partition's ISR until CatchUp.
func (c *Cluster) Lag(key ops.TopicPartition, id ops.BrokerID) {
	if topic, partition := c.partition(key); partition != nil && partition.Leader != id {
		c.leaveISR(topic, partition, id)
	}
}

// CatchUp returns a replica to its ISR, if its broker is up, the partition has a leader, and it is not still being copied.
func (c *Cluster) CatchUp(key ops.TopicPartition, id ops.BrokerID) {
	topic, partition := c.partition(key)
	if partition == nil || partition.IsOffline() || !c.state.IsUp(id) || !slices.Contains(ops.Without(partition.Replicas, partition.ISR), id) {
		return
	}
	if slices.Contains(partition.Adding, id) && slices.ContainsFunc(c.copies, func(running *logCopy) bool {
		return running.partition == partition && running.log.Broker == id
	}) {
		return
	}
	c.edit(topic, partition, func() {
		partition.ISR = append(slices.Clone(partition.ISR), id)
		c.completeMove(partition)
	})
}

func (c *Cluster) leaveISR(topic *ops.Topic, partition *ops.Partition, id ops.BrokerID) {
	c.edit(topic, partition, func() {
		c.shrinkISR(topic, partition, id)
		c.keepLeader(partition)
	})
}

// AddTopic creates a topic with one partition for each replica list.
func (c *Cluster) AddTopic(name string, configs ops.Configs, sizeBytes int64, placement ...[]ops.BrokerID) {
	topic := &ops.Topic{Name: name, ID: name + "@" + c.Now().Format(time.RFC3339Nano), Configs: ops.Configs{}}
	for key := range configs {
		topic.Configs[key] = configs[key]
	}
	topic.Settings = override(c.inheritedSettings(), ops.FromTopic, topic.Configs)
	for i, replicas := range placement {
		live := slices.DeleteFunc(slices.Clone(replicas), func(id ops.BrokerID) bool { return !c.state.IsUp(id) })
		partition := ops.Partition{ID: int32(i), Leader: ops.NoLeader, Replicas: replicas, ISR: live, SizeBytes: sizeBytes}
		c.keepLeader(&partition)
		for _, id := range replicas {
			c.putLog(&partition, ops.Log{Broker: id, Dir: c.dirFor(id, ""), SizeBytes: sizeBytes})
		}
		if partition.IsTroubled() {
			c.troubled[name]++
		}
		topic.Partitions = append(topic.Partitions, partition)
	}
	at, _ := slices.BinarySearchFunc(c.state.Topics, name, func(t *ops.Topic, name string) int { return cmp.Compare(t.Name, name) })
	c.state.Topics = slices.Insert(slices.Clone(c.state.Topics), at, topic)
	c.topics[name] = topic
}

// DeleteTopic deletes a topic, and ends its moves.
func (c *Cluster) DeleteTopic(name string) {
	topic := c.topics[name]
	if topic == nil {
		return
	}
	for i := range topic.Partitions {
		for _, id := range topic.Partitions[i].Replicas {
			c.dropLogs(&topic.Partitions[i], id)
		}
	}
	c.state.Topics = slices.DeleteFunc(slices.Clone(c.state.Topics), func(t *ops.Topic) bool { return t == topic })
	delete(c.topics, name)
	delete(c.troubled, name)
}

// EmptyGroup stops a group's consumers, and ends its open transactions.
func (c *Cluster) EmptyGroup(name string) {
	group := c.state.Group(name)
	if group == nil {
		return
	}
	group.State, group.Members = "Empty", nil
	for key, commit := range group.Offsets {
		commit.Pending = false
		group.Offsets[key] = commit
	}
}
