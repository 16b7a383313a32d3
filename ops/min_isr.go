package ops

import "fmt"

// CodeMoveStopsWrites refuses a move that its producers would not survive.
var CodeMoveStopsWrites = Define("move-stops-writes", Rule{
	Title: "Partitions would refuse writes while they are copied", Level: Refuse,
	Remedy: "Kafka counts a new replica towards min ISR before it is in sync. Lower min.insync.replicas on the topic for the move, and restore it afterwards.",
})

// firstCappingRelease began to cap min ISR at the number of replicas.
var firstCappingRelease = Release{3, 7}

// NeededISR returns how many in-sync replicas a partition needs now to take acks=all writes.
func (s *Snapshot) NeededISR(topic *Topic, partition *Partition) int {
	return s.neededISRWith(topic, partition, len(partition.Replicas))
}

// neededISRWith returns the effective min ISR of a partition with this many replicas, those that are being added included.
func (s *Snapshot) neededISRWith(topic *Topic, partition *Partition, replicas int) int {
	setting := topic.MinISR()
	if setting > replicas && s.CapsMinISR(partition.Leader) {
		return replicas
	}
	return setting
}

// CapsMinISR reports whether a leader caps min ISR at the number of replicas.
func (s *Snapshot) CapsMinISR(leader BrokerID) bool {
	broker := s.Broker(leader)
	if broker == nil {
		return true
	}
	if release := s.ReleaseOf(Node{ID: leader, Broker: true}); release != (Release{}) {
		return release.Compare(firstCappingRelease) >= 0
	}
	return !broker.UncappedMinISR
}

// IsBelowMinISR reports whether a partition has a leader, and refuses acks=all writes.
func (s *Snapshot) IsBelowMinISR(topic *Topic, partition *Partition) bool {
	return !partition.IsOffline() && len(partition.ISR) < topic.MinISR() && len(partition.ISR) < s.NeededISR(topic, partition)
}

// judgeCopying looks at the state that a move passes through, in which the partition has its old and its new replicas.
func (m Move) judgeCopying(s *Snapshot, topic *Topic, partition *Partition) []Finding {
	inSync := len(partition.ISR)
	needed := s.neededISRWith(topic, partition, len(m.From)+len(m.Added()))
	if inSync >= needed || partition.IsOffline() || s.IsBelowMinISR(topic, partition) {
		return nil
	}
	finding := CodeMoveStopsWrites.OnPartition(m.TopicPartition,
		"takes acks=all writes with %d in sync, and would need %d until its copy is complete", inSync, needed)
	return []Finding{finding.WithRemedy(fmt.Sprintf(
		"Kafka counts a new replica towards min ISR before it is in sync. "+
			"Run kops config set --topic %s %s=%d for the move, and kops runs undo on that afterwards.",
		topic.Name, MinISRKey, inSync))}
}
