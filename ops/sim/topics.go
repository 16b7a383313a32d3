package sim

import (
	"slices"

	"kops/ops"
)

func (c *Cluster) createTopic(create ops.CreateTopic) ops.Result {
	if err := ops.CheckTopicName(create.Topic); err != nil {
		return rejected("%v", err)
	}
	for _, topic := range c.state.Topics {
		if ops.NamesCollide(topic.Name, create.Topic) {
			return rejected("topic %s exists", topic.Name)
		}
	}
	placement := slices.Collect(ops.Stripe(&c.state, create.Partitions, create.Factor))
	if len(placement) == 0 || create.Factor < 1 {
		return rejected("the brokers cannot hold these replicas")
	}
	c.AddTopic(create.Topic, create.Configs, 0, placement...)
	c.topics[create.Topic].Rehearsed = true
	return applied
}

func (c *Cluster) addPartitions(add ops.AddPartitions) ops.Result {
	topic := c.topics[add.Topic]
	if topic == nil || len(topic.Partitions) == 0 {
		return deferred("topic %s does not exist", add.Topic)
	}
	placement := slices.Collect(ops.Stripe(&c.state, add.To-len(topic.Partitions), len(topic.Partitions[0].Replicas)))
	if len(placement) == 0 {
		return rejected("topic %s cannot go from %d to %d partitions", add.Topic, len(topic.Partitions), add.To)
	}
	// Copies in progress point into the list of partitions, which is about to move.
	topic.Partitions = slices.Grow(slices.Clone(topic.Partitions), len(placement))
	for _, copying := range c.copies {
		if copying.topic == topic {
			copying.partition = topic.Partition(copying.partition.ID)
		}
	}
	for _, replicas := range placement {
		partition := ops.Partition{ID: int32(len(topic.Partitions)), Leader: replicas[0], Replicas: replicas, ISR: replicas}
		for _, id := range replicas {
			c.putLog(&partition, ops.Log{Broker: id, Dir: c.dirFor(id, "")})
		}
		topic.Partitions = append(topic.Partitions, partition)
	}
	return applied
}

// copyRecords checks only that the offsets and the targets exist: there are no records to copy.
func (c *Cluster) copyRecords(batch ops.CopyRecords) ops.Result {
	for _, wanted := range batch.Ranges {
		if _, partition := c.partition(wanted.TopicPartition); partition == nil || wanted.From < partition.StartOffset || wanted.To > partition.EndOffset {
			return rejected("%s no longer holds offsets %d to %d; abort this run, and replay again to send the rest",
				wanted.TopicPartition, wanted.From, wanted.To-1)
		}
	}
	for _, name := range batch.Targets {
		if c.topics[name] == nil {
			return deferred("topic %s does not exist", name)
		}
	}
	return applied
}
