package ops

import (
	"fmt"
	"slices"
)

// KindElect is the kind of Elect.
var KindElect = defineKind("elect", guardElections)

// CodeLeaderNotReady holds back an election that Kafka would turn down.
var CodeLeaderNotReady = Define("leader-not-ready", Rule{
	Title: "The preferred leader is not in sync", Level: Wait,
	Remedy: "Once it has caught up, run kops elect-leaders.",
})

// Elect hands a partition's leadership to its preferred replica.
type Elect struct {
	TopicPartition
	From BrokerID `json:"from"`
	To   BrokerID `json:"to"`
}

// PreferredElection returns the election that a partition needs, and whether it needs one.
func PreferredElection(topic *Topic, partition *Partition) (Elect, bool) {
	elect := Elect{TopicPartition: topic.Key(partition), From: partition.Leader, To: partition.Replicas[0]}
	return elect, elect.From != elect.To && !partition.IsMoving()
}

// IsPossible reports whether the wanted leader is the preferred one, and in sync.
func (e Elect) IsPossible(s *Snapshot) bool {
	_, partition := s.Partition(e.TopicPartition)
	return partition != nil && partition.Replicas[0] == e.To && s.IsUp(e.To) && slices.Contains(partition.ISR, e.To)
}

// Kind implements Action.
func (Elect) Kind() Kind { return KindElect }

// Subject implements Action.
func (e Elect) Subject() string { return "leader of " + e.TopicPartition.String() }

func (e Elect) String() string {
	return fmt.Sprintf("elect broker %d to lead %s", e.To, e.TopicPartition)
}

// Holds implements Action.
func (e Elect) Holds(s *Snapshot) bool {
	_, partition := s.Partition(e.TopicPartition)
	return partition != nil && partition.Leader == e.To
}

// Inverse implements Action. Kafka can elect only the preferred replica.
func (Elect) Inverse() Action { return nil }

func (e Elect) needs() need { return need{parts: PartMoves, topic: e.Topic} }

func guardElections(s *Snapshot, elections []Elect, _ Job) []Finding {
	var findings []Finding
	for _, elect := range elections {
		if !elect.IsPossible(s) {
			findings = append(findings, CodeLeaderNotReady.OnPartition(elect.TopicPartition,
				"cannot be led by broker %d, which is not its in-sync preferred replica", elect.To))
		}
	}
	return findings
}
