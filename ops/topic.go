package ops

import (
	"cmp"
	"slices"
	"strconv"
)

// TopicPartition names a partition.
type TopicPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (key TopicPartition) String() string {
	return key.Topic + "-" + strconv.Itoa(int(key.Partition))
}

// Compare orders partitions by topic, then by number.
func (key TopicPartition) Compare(other TopicPartition) int {
	return cmp.Or(cmp.Compare(key.Topic, other.Topic), cmp.Compare(key.Partition, other.Partition))
}

// Topic is a topic and its partitions.
type Topic struct {
	Name string
	// ID changes when a topic is deleted and created again. It is empty when unknown.
	ID       string
	Internal bool
	// Rehearsed marks a topic that a simulation has created, so that no broker has described its settings.
	Rehearsed bool
	// Configs holds the topic's own overrides.
	Configs Configs
	// Settings holds the values in force, whatever their source.
	Settings Settings
	// Partitions is sorted by id.
	Partitions []Partition
}

// Partition returns the partition with this id, or nil.
func (t *Topic) Partition(id int32) *Partition {
	if id >= 0 && int(id) < len(t.Partitions) && t.Partitions[id].ID == id {
		return &t.Partitions[id]
	}
	i, found := slices.BinarySearchFunc(t.Partitions, id, func(p Partition, id int32) int { return cmp.Compare(p.ID, id) })
	if !found {
		return nil
	}
	return &t.Partitions[i]
}

// Key names one of the topic's partitions.
func (t *Topic) Key(p *Partition) TopicPartition { return TopicPartition{t.Name, p.ID} }

// MinISR returns the min.insync.replicas in force.
func (t *Topic) MinISR() int {
	value, err := strconv.Atoi(t.Settings[MinISRKey].Value)
	if err != nil {
		return 1
	}
	return value
}

// Partition is one partition's placement and state.
type Partition struct {
	ID     int32
	Leader BrokerID
	// Replicas is in preference order. During a move it also holds Adding and Removing.
	Replicas []BrokerID
	ISR      []BrokerID
	Adding   []BrokerID
	Removing []BrokerID
	// SizeBytes is the size of the largest replica.
	SizeBytes int64
	// WriteRate is how fast the log grows, in bytes a second.
	WriteRate   int64
	StartOffset int64
	EndOffset   int64
	// Logs lists the copies on disk. It may leave out complete copies on a broker with one directory.
	Logs []Log
	// Recovery is nil for most partitions. It is replaced, and never edited.
	Recovery *Recovery
}

// Log is one copy of a partition on a broker's disk.
type Log struct {
	Broker    BrokerID `json:"broker"`
	Dir       string   `json:"dir,omitempty"`
	SizeBytes int64    `json:"size_bytes"`
	// Future marks the unfinished copy of a move between directories.
	Future bool `json:"future,omitzero"`
}

// IsMoving reports whether a reassignment is in progress.
func (p *Partition) IsMoving() bool { return len(p.Adding)+len(p.Removing) > 0 }

// IsOffline reports whether the partition has no leader.
func (p *Partition) IsOffline() bool { return p.Leader == NoLeader }

// Target returns the replicas that the partition will have once any move ends.
func (p *Partition) Target() []BrokerID {
	if len(p.Removing) == 0 {
		return p.Replicas
	}
	return Without(p.Replicas, p.Removing)
}

// Origin returns the replicas that the partition had before any move. Kafka
// does not keep their order.
func (p *Partition) Origin() []BrokerID {
	if len(p.Adding) == 0 {
		return p.Replicas
	}
	return Without(p.Replicas, p.Adding)
}

// OutOfSync returns the replicas that should be in the ISR and are not. One
// that is merely being added does not count.
func (p *Partition) OutOfSync() []BrokerID {
	if len(p.ISR) == len(p.Replicas) {
		return nil
	}
	var missing []BrokerID
	for _, id := range p.Replicas {
		if !slices.Contains(p.ISR, id) && !slices.Contains(p.Adding, id) {
			missing = append(missing, id)
		}
	}
	return missing
}

// IsSick reports whether the partition is offline or under-replicated.
func (p *Partition) IsSick() bool { return p.IsOffline() || p.OutOfSync() != nil }

// IsMovingTo reports whether a reassignment to these brokers is in progress.
func (p *Partition) IsMovingTo(target []BrokerID) bool {
	return p.IsMoving() && len(p.Replicas)-len(p.Removing) == len(target) &&
		!slices.ContainsFunc(target, func(id BrokerID) bool { return !slices.Contains(p.Replicas, id) || slices.Contains(p.Removing, id) })
}

// BytesOn returns how much of the partition a broker is known to hold.
func (p *Partition) BytesOn(id BrokerID) int64 {
	for _, log := range p.Logs {
		if log.Broker == id && !log.Future {
			return log.SizeBytes
		}
	}
	if slices.Contains(p.Replicas, id) && !slices.Contains(p.Adding, id) {
		return p.SizeBytes
	}
	return 0
}

// DirOn returns the directory that holds a broker's replica, or "" if that is not known.
func (p *Partition) DirOn(id BrokerID) string {
	for _, log := range p.Logs {
		if log.Broker == id && !log.Future {
			return log.Dir
		}
	}
	return ""
}

// FutureLog returns the copy that a broker is making in another of its directories, or nil.
func (p *Partition) FutureLog(id BrokerID) *Log {
	i := slices.IndexFunc(p.Logs, func(log Log) bool { return log.Broker == id && log.Future })
	if i < 0 {
		return nil
	}
	return &p.Logs[i]
}

// IsTroubled reports whether the partition is in flight, offline or under-replicated.
func (p *Partition) IsTroubled() bool {
	return p.IsInFlight() || p.IsOffline() || len(p.ISR) < len(p.Replicas)
}
