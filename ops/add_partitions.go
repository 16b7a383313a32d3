package ops

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// KindAddPartitions is the kind of AddPartitions.
var KindAddPartitions = defineKind("add-partitions", guardEach(AddPartitions.guard))

// Findings about new partitions.
var (
	CodePartitionDecrease = Define("partition-decrease", Rule{
		Title: "Kafka cannot remove partitions", Level: Refuse, Unwaivable: true,
		Remedy: "Create a smaller topic, and move the producers and consumers to it.",
	})
	CodeKafkasOwnTopic = Define("kafkas-own-topic", Rule{
		Title: "The brokers keep their own state in this topic", Level: Refuse, Unwaivable: true,
		Remedy: "Leave it to them: groups and transactions would lose their state.",
	})
	CodeFactorAboveBrokers = Define("factor-above-brokers", Rule{
		Title: "There are too few brokers for the replication factor", Level: Refuse, Unwaivable: true,
		Remedy: "Start or add brokers. For a new topic, a lower --replication-factor also does.",
	})
	CodeRacksShared = Define("racks-shared", Rule{
		Title: "Replicas would share a rack", Level: Warn,
		Remedy: "The loss of that rack takes several copies at once. Set broker.rack on every broker, over as many racks as there are replicas.",
	})
)

// AddPartitions raises a topic's partition count.
type AddPartitions struct {
	Topic   string `json:"topic"`
	TopicID string `json:"topic_id,omitempty"`
	From    int    `json:"from"`
	To      int    `json:"to"`
}

// Kind implements Action.
func (AddPartitions) Kind() Kind { return KindAddPartitions }

// Subject implements Action.
func (a AddPartitions) Subject() string { return "partition count of topic " + a.Topic }

func (a AddPartitions) String() string {
	return fmt.Sprintf("take topic %s from %d to %s", a.Topic, a.From, Count(a.To, "partition"))
}

// Holds implements Action.
func (a AddPartitions) Holds(s *Snapshot) bool {
	topic := s.Topic(a.Topic)
	return topic != nil && SameTopicID(topic.ID, a.TopicID) && len(topic.Partitions) == a.To
}

// Inverse implements Action. Kafka has none.
func (AddPartitions) Inverse() Action { return nil }

func (AddPartitions) needs() need { return need{parts: PartMoves, everyTopic: true} }

// SameTopicID reports whether two ids may be one topic's. An id that is unknown matches any.
func SameTopicID(a, b string) bool { return a == b || a == "" || b == "" }

// guardPlannedTopic refuses a topic that has gone, or that is a new one under the old name.
func guardPlannedTopic(s *Snapshot, name, id string) []Finding {
	switch topic := s.Topic(name); {
	case topic == nil:
		return []Finding{unknownTopic(s, name, true)}
	case !SameTopicID(topic.ID, id):
		return []Finding{CodePartitionChanged.On(name, "topic %s was deleted and created again", name).WithRemedy("Plan again.")}
	}
	return nil
}

func (a AddPartitions) guard(s *Snapshot) []Finding {
	if gone := guardPlannedTopic(s, a.Topic, a.TopicID); gone != nil || a.Holds(s) {
		return gone
	}
	topic := s.Topic(a.Topic)
	switch now := len(topic.Partitions); {
	case a.To < now:
		return []Finding{CodePartitionDecrease.On(a.Topic, "topic %s has %s, and %d were asked for", a.Topic, Count(now, "partition"), a.To)}
	case now != a.From || now == 0:
		changed := CodePartitionChanged.On(a.Topic, "topic %s has %s, and the plan expects %d", a.Topic, Count(now, "partition"), a.From)
		return []Finding{changed.WithRemedy("Plan again.")}
	case topic.IsKafkasOwn():
		return []Finding{CodeKafkasOwnTopic.On(a.Topic, "topic %s must keep its partition count", a.Topic)}
	}
	// Kafka copies the length of a replica list, which a move in progress has made longer.
	findings := guardNewPartitions(s, a.Topic, a.To-a.From, len(topic.Partitions[0].Replicas))
	for i := range topic.Partitions {
		if partition := &topic.Partitions[i]; partition.IsMoving() {
			findings = append(findings, CodeForeignMoves.OnPartition(topic.Key(partition),
				"is moving, so new partitions could get the wrong replication factor"))
		}
	}
	return findings
}

// receivingRacks groups the brokers that can take new replicas by rack. Those with no rack count as one.
func receivingRacks(s *Snapshot) (racks map[string][]BrokerID, brokers int) {
	racks = map[string][]BrokerID{}
	for _, broker := range s.Brokers {
		if broker.CanReceive() {
			racks[broker.Rack], brokers = append(racks[broker.Rack], broker.ID), brokers+1
		}
	}
	return racks, brokers
}

// Stripe places new partitions as the controller does, but for its random start: on each
// rack in turn, and on each broker of a rack in turn. With too few brokers it places none.
func Stripe(s *Snapshot, count, factor int) iter.Seq[[]BrokerID] {
	return func(yield func([]BrokerID) bool) {
		racks, brokers := receivingRacks(s)
		names, taken := slices.Sorted(maps.Keys(racks)), map[string]int{}
		for partition := 0; partition < count && factor <= brokers; partition++ {
			var replicas []BrokerID
			for turn := 0; len(replicas) < factor; turn++ {
				if name := names[(partition+turn)%len(names)]; turn/len(names) < len(racks[name]) {
					replicas = append(replicas, racks[name][taken[name]%len(racks[name])])
					taken[name]++
				}
			}
			if !yield(replicas) {
				return
			}
		}
	}
}

func guardNewPartitions(s *Snapshot, topic string, count, factor int) []Finding {
	racks, brokers := receivingRacks(s)
	if factor > brokers {
		return []Finding{CodeFactorAboveBrokers.On(topic, "topic %s needs %s, and %d can take new replicas", topic, Count(factor, "broker"), brokers)}
	}
	var findings []Finding
	names := slices.Sorted(maps.Keys(racks))
	switch unlabelled := racks[""]; {
	case factor == 1 || len(unlabelled) == brokers:
	case len(unlabelled) > 0:
		findings = append(findings, CodeRacksShared.On(topic, "these brokers have no rack, so Kafka cannot keep replicas apart: %s", JoinBrokers(unlabelled)))
	case len(racks) < factor:
		// Kafka can do worse than the best spread: it also places replicas on fenced brokers.
		survivors := s.receivingSpread().BestSurvivors(factor)
		findings = append(findings, CodeRacksShared.On(topic,
			"topic %s has %s a partition, and the brokers are in %s: %s; losing the fullest would leave at most %s",
			topic, Count(factor, "replica"), Count(len(racks), "rack"), strings.Join(names, ", "), Count(survivors, "replica")))
	}
	added, usage := map[BrokerID]int{}, Usage(s)
	for replicas := range Stripe(s, count, factor) {
		for _, id := range replicas {
			added[id]++
		}
	}
	for _, id := range slices.Sorted(maps.Keys(added)) {
		if after := usage[id].Replicas + added[id]; after > ReplicaCeiling {
			finding := CodeTooManyReplicas.OnBroker(id, "would go from %d to about %s", usage[id].Replicas, Count(after, "replica"))
			findings = append(findings, finding.At(Refuse).WithRemedy("Ask for fewer partitions, or add brokers."))
		}
	}
	return findings
}
