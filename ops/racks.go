package ops

import "fmt"

// Findings about racks.
var (
	CodeFewerRacks = Define("fewer-racks", Rule{
		Title: "The failure of a rack would leave fewer replicas", Level: Refuse,
		Remedy: "Choose brokers in other racks, as kops reassign generate does. If there are none, first add a broker to the rack that loses replicas.",
	})
	CodeRackFault = Define("rack-fault", Rule{
		Title: "Partitions could be spread better over racks", Level: Warn,
		Remedy: "kops reassign generate spreads them.",
	})
)

// judgeRacks refuses a move after which a rack's failure would leave fewer replicas.
func (m Move) judgeRacks(s *Snapshot) []Finding {
	topic, partition := s.Partition(m.TopicPartition)
	loss, lost := s.RackLoss(partition, m.To)
	if !lost {
		return m.rackWarnings(s, topic)
	}
	finding := CodeFewerRacks.OnPartition(m.TopicPartition, "%s, and must leave %d", loss.describe(), loss.required())
	if !s.RackChange(m.From, m.To).Lowers() {
		// The move is sound once the replica is back, so a run in progress pauses and does not end.
		finding.Detail += ", counting only replicas in sync"
		finding = finding.At(Wait).WithRemedy("Bring the other replicas back in sync, or plan again with kops reassign generate.")
	}
	return []Finding{finding}
}

// rackWarnings tells what a repair or a lower replication factor gives up, since neither is refused for that.
func (m Move) rackWarnings(s *Snapshot, topic *Topic) []Finding {
	const afterRepair = "The replicas that are dropped are down or out of sync, so this is allowed. " +
		"Once other racks have brokers with room, kops reassign generate spreads the partitions again."
	change := s.RackChange(m.From, m.To)
	before, after := change.Before.Survivors(), change.After.Survivors()
	warn := func(comparison string, count int, remedy string) []Finding {
		finding := CodeFewerRacks.OnPartition(m.TopicPartition, "%s, %s %d", change.describe(), comparison, count)
		return []Finding{finding.At(Warn).WithRemedy(remedy)}
	}
	if change.Lowers() {
		return warn("where with every replica in sync it left", before, afterRepair)
	}
	// Where the rack of a replaced broker is unknown, the repair is compared with the best that it could do.
	replacesUnknownRack := change.Before.total() < len(m.From) && change.After.total() == len(m.To)
	if replacesUnknownRack {
		best := s.receivingSpread().BestSurvivors(len(m.To))
		if after < best {
			return warn("where a better spread would leave", best, afterRepair)
		}
	}
	if after < topic.MinISR() && topic.MinISR() <= before {
		return warn("and min ISR is", topic.MinISR(), "That failure would then stop acks=all writes. To write through it, keep the replication factor.")
	}
	return nil
}

// describe says what the move does to the racks, and what the worst failure then leaves.
func (c RackChange) describe() string {
	if len(c.After) < len(c.Before) {
		return fmt.Sprintf("would go from %d racks to %d: %s", len(c.Before), len(c.After), c.After.describeFailure())
	}
	return fmt.Sprintf("would have %s in one rack: %s", Count(c.After.fullest().Brokers, "replica"), c.After.describeFailure())
}

func (r RackSpread) describeFailure() string {
	failed := "rack " + r.fullest().Rack
	if r.fullest().Rack == "" {
		failed = "the brokers with no rack"
	}
	return fmt.Sprintf("losing %s would leave %s", failed, Count(r.Survivors(), "replica"))
}

// rackAdvice finds the partitions that would keep more replicas through a
// rack's failure if they were on other brokers, among those that can take them.
func rackAdvice(s *Snapshot) []Finding {
	var findings []Finding
	receivers := s.receivingSpread()
	for topic, partition := range s.Partitions() {
		factor := len(partition.Replicas)
		if partition.IsTroubled() || factor > receivers.total() {
			continue
		}
		spread, best := s.RackSpread(partition.Replicas), receivers.BestSurvivors(factor)
		if spread.Survivors() >= best {
			continue
		}
		placed := fmt.Sprintf("has %d of its %d replicas in one rack", spread.fullest().Brokers, factor)
		if possible := min(len(receivers), factor); len(spread) < possible {
			placed = fmt.Sprintf("is on %s, and could be on %d", Count(len(spread), "rack"), possible)
		}
		findings = append(findings, CodeRackFault.OnPartition(topic.Key(partition),
			"%s: %s, where a better spread would leave %d", placed, spread.describeFailure(), best))
	}
	return findings
}
