// Package ops describes a Kafka cluster, the actions that change it, and the
// guards that decide whether an action is safe. It does no I/O.
package ops

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"
)

// Snapshot is what was seen of a cluster at one moment. It is read-only, and
// valid until the cluster that gave it is next changed or waited on.
type Snapshot struct {
	ClusterID string
	Time      time.Time
	// Brokers is sorted by id. It includes brokers known only from replica lists.
	Brokers []Broker
	// ListsDownBrokers means that a down broker is listed for as long as it is registered, as from Kafka 4.0.
	ListsDownBrokers bool
	// Topics is sorted by name. It holds at least the topics in the Scope.
	Topics []*Topic
	// Groups is sorted by name.
	Groups []Group
	// BrokerDefaults holds the cluster-wide dynamic broker configs.
	BrokerDefaults Configs
	// Quorum is nil on ZooKeeper clusters, and when it was not read.
	Quorum *Quorum
	// Controller is the active controller of a ZooKeeper cluster. On KRaft it means nothing.
	Controller BrokerID
	// Probes holds the result for each node in Scope.Probe, and for those that PartLiveness tries.
	Probes map[BrokerID]Probe
	// Features holds the finalized feature levels. ZooKeeper clusters have none.
	Features map[string]int16
	// UnreadControllers says, for each dedicated controller whose release could not be read, why not.
	UnreadControllers map[BrokerID]string
	// ForeignController is set when the operator named a controller of another cluster, and says how that showed.
	ForeignController string
	// Migration needs PartQuorum, and for its last phase PartControllers too.
	Migration Migration
	// Hidden lists replicas on disk whose topics this principal cannot see.
	Hidden []HiddenTopic
	// Lock is nil when nobody holds the operator lock.
	Lock *LockHolder
	// LacksOffsetsTopic means that PartLock found no topic to keep the lock in.
	LacksOffsetsTopic bool
	// Asked holds the parts that were asked for.
	Asked Part
	// Gaps lists what was asked for and could not be read.
	Gaps []Gap
	// Checklist, if set, is told of the checks that guards make on this snapshot.
	Checklist *Checklist
}

// HiddenTopic is a topic that is on the brokers' disks but not in the metadata.
type HiddenTopic struct {
	Name    string     `json:"name"`
	Brokers []BrokerID `json:"brokers"`
}

// Gap is a part of the cluster that could not be read.
type Gap struct {
	Part    Part
	Subject string
	Reason  string
	// Unsupported means that this Kafka lacks the request, so asking again will not help.
	Unsupported bool
}

// Broker returns the broker with this id, or nil.
func (s *Snapshot) Broker(id BrokerID) *Broker {
	i, found := s.brokerIndex(id)
	if !found {
		return nil
	}
	return &s.Brokers[i]
}

// brokerIndex searches by index, since slices.BinarySearchFunc would copy a Broker at each probe.
func (s *Snapshot) brokerIndex(id BrokerID) (int, bool) {
	return sort.Find(len(s.Brokers), func(i int) int { return cmp.Compare(id, s.Brokers[i].ID) })
}

// IsUp reports whether the cluster counts this broker as alive.
func (s *Snapshot) IsUp(id BrokerID) bool {
	broker := s.Broker(id)
	return broker != nil && !broker.Down
}

// Topic returns the topic with this name, or nil.
func (s *Snapshot) Topic(name string) *Topic {
	i, found := slices.BinarySearchFunc(s.Topics, name, func(t *Topic, name string) int { return cmp.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return s.Topics[i]
}

// TopicNames returns the names of the topics, sorted.
func (s *Snapshot) TopicNames() []string {
	names := make([]string, len(s.Topics))
	for i, topic := range s.Topics {
		names[i] = topic.Name
	}
	return names
}

// Partition returns a partition and its topic. Either is nil when it does not exist.
func (s *Snapshot) Partition(key TopicPartition) (*Topic, *Partition) {
	topic := s.Topic(key.Topic)
	if topic == nil {
		return nil, nil
	}
	return topic, topic.Partition(key.Partition)
}

// Partitions yields every partition with its topic, in order.
func (s *Snapshot) Partitions() iter.Seq2[*Topic, *Partition] {
	return func(yield func(*Topic, *Partition) bool) {
		for _, topic := range s.Topics {
			for i := range topic.Partitions {
				if !yield(topic, &topic.Partitions[i]) {
					return
				}
			}
		}
	}
}

// Group returns the group with this name, or nil.
func (s *Snapshot) Group(name string) *Group {
	i, found := slices.BinarySearchFunc(s.Groups, name, func(g Group, name string) int { return cmp.Compare(g.Name, name) })
	if !found {
		return nil
	}
	return &s.Groups[i]
}

// Missed reports whether any of these parts could not be read in full.
func (s *Snapshot) Missed(parts Part) bool {
	return slices.ContainsFunc(s.Gaps, func(gap Gap) bool { return gap.Part&parts != 0 })
}

// Sort puts a snapshot that is being built into the order that lookups need.
func (s *Snapshot) Sort() {
	slices.SortFunc(s.Brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(s.Topics, func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(s.Groups, func(a, b Group) int { return cmp.Compare(a.Name, b.Name) })
	for _, topic := range s.Topics {
		slices.SortFunc(topic.Partitions, func(a, b Partition) int { return cmp.Compare(a.ID, b.ID) })
	}
}

// AddAbsentBrokers adds, as down, the brokers that only replica lists name. It
// needs a sorted snapshot, and leaves it sorted.
func (s *Snapshot) AddAbsentBrokers() {
	for _, partition := range s.Partitions() {
		for _, id := range partition.Replicas {
			if i, found := s.brokerIndex(id); !found {
				s.Brokers = slices.Insert(s.Brokers, i, Broker{ID: id, Down: true, Unregistered: s.ListsDownBrokers})
			}
		}
	}
}
