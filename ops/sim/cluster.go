// Package sim is an in-memory Kafka cluster on a virtual clock. It models
// placement, ISRs, leadership, configs, offsets, restarts and copy time. It
// speaks no wire protocol and stores no records.
package sim

import (
	"maps"
	"slices"
	"time"

	"kops/ops"
)

// Cluster is a simulated cluster. It is not safe for concurrent use.
type Cluster struct {
	// LongestJump, when set, bounds how far one Wait runs past the time asked for.
	LongestJump time.Duration
	// Misbehave, if set, may stand in for a hook: it then returns how that ends, and true.
	Misbehave func(ops.HookAction) (ops.HookEnd, bool)

	state  ops.Snapshot
	topics map[string]*ops.Topic
	// troubled counts each topic's troubled partitions, so that a narrow read need not scan the cluster.
	troubled map[string]int
	copies   []*logCopy
	timers   []timer
	lease    *lease
	// hooks holds nil for a call that is still running.
	hooks map[string]*ops.HookEnd
	hosts map[ops.BrokerID]*host
	// logEnds holds the log end offset of each replica that has missed a write.
	logEnds map[ops.TopicPartition]map[ops.BrokerID]int64
}

// New returns a cluster that starts as the snapshot shows. The snapshot is left untouched.
func New(seed *ops.Snapshot) *Cluster {
	c := &Cluster{state: *Clone(seed), topics: map[string]*ops.Topic{}, troubled: map[string]int{}}
	c.hooks, c.hosts = map[string]*ops.HookEnd{}, map[ops.BrokerID]*host{}
	c.logEnds = map[ops.TopicPartition]map[ops.BrokerID]int64{}
	if c.state.Time.IsZero() {
		c.state.Time = time.Now()
	}
	c.fillSettings()
	for _, topic := range c.state.Topics {
		c.topics[topic.Name] = topic
	}
	c.fillDisks()
	c.keepController()
	for topic, partition := range c.state.Partitions() {
		if partition.IsTroubled() {
			c.troubled[topic.Name]++
			c.resumeCopies(topic, partition)
		}
		// In a copy of a live cluster, an offset that was not told stays unknown.
		if partition.IsOffline() && seed.Asked == 0 {
			c.noteLogEnds(topic.Key(partition), partition)
		}
	}
	return c
}

// Clone returns a copy that later changes to a simulated cluster do not reach.
// Lists within a partition and config maps are shared: the simulator replaces them, and never edits them.
func Clone(s *ops.Snapshot) *ops.Snapshot {
	clone := *s
	clone.Brokers = slices.Clone(s.Brokers)
	for i := range clone.Brokers {
		clone.Brokers[i].LogDirs = slices.Clone(clone.Brokers[i].LogDirs)
	}
	clone.Topics = make([]*ops.Topic, len(s.Topics))
	for i, topic := range s.Topics {
		clone.Topics[i] = new(*topic)
		clone.Topics[i].Partitions = slices.Clone(topic.Partitions)
	}
	clone.Groups = slices.Clone(s.Groups)
	for i := range clone.Groups {
		clone.Groups[i].Offsets = maps.Clone(clone.Groups[i].Offsets)
	}
	clone.Features = maps.Clone(s.Features)
	if s.Quorum != nil {
		clone.Quorum = &ops.Quorum{Leader: s.Quorum.Leader, Voters: slices.Clone(s.Quorum.Voters)}
	}
	return &clone
}

// edit changes a partition, and keeps the count of troubled ones true.
func (c *Cluster) edit(topic *ops.Topic, partition *ops.Partition, change func()) {
	if partition.IsTroubled() {
		c.troubled[topic.Name]--
	}
	wasOffline := partition.IsOffline()
	change()
	c.keepRecovery(topic, partition, wasOffline)
	if partition.IsTroubled() {
		c.troubled[topic.Name]++
	}
	if c.troubled[topic.Name] == 0 {
		delete(c.troubled, topic.Name)
	}
}

func (c *Cluster) partition(key ops.TopicPartition) (*ops.Topic, *ops.Partition) {
	topic := c.topics[key.Topic]
	if topic == nil {
		return nil, nil
	}
	return topic, topic.Partition(key.Partition)
}

// Live implements ops.Cluster.
func (*Cluster) Live() ops.Live { return nil }
