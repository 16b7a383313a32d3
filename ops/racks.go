package ops

import "slices"

// Findings about racks.
var (
	CodeFewerRacks = Define("fewer-racks", Rule{
		Title: "Partitions would span fewer racks", Level: Refuse,
		Remedy: "Choose brokers in other racks; kops reassign generate does.",
	})
	CodeRackFault = Define("rack-fault", Rule{
		Title: "Partitions span fewer racks than they could", Level: Warn,
		Remedy: "kops reassign generate spreads them.",
	})
)

// RackCount returns how many racks these brokers span. A broker with no rack
// may share one with any other, so all such brokers count as one rack.
func (s *Snapshot) RackCount(ids []BrokerID) int {
	var few [8]string
	racks := few[:0]
	for _, id := range ids {
		rack := ""
		if broker := s.Broker(id); broker != nil {
			rack = broker.Rack
		}
		if !slices.Contains(racks, rack) {
			racks = append(racks, rack)
		}
	}
	return len(racks)
}

// judgeRacks compares the racks of a partition before and after a move.
func (m Move) judgeRacks(s *Snapshot) (findings []Finding) {
	// A dead broker's rack may be unknown, and must not count as one that the move loses.
	known := slices.DeleteFunc(slices.Clone(m.From), func(id BrokerID) bool {
		broker := s.Broker(id)
		return broker == nil || (broker.Down && broker.Rack == "")
	})
	if before, after := s.RackCount(known), s.RackCount(m.To); after < min(before, len(m.To)) {
		findings = append(findings, CodeFewerRacks.OnPartition(m.TopicPartition, "would go from %d racks to %d", before, after))
	}
	return findings
}

// rackAdvice finds the partitions that could be spread better.
func rackAdvice(s *Snapshot) (findings []Finding) {
	var live []BrokerID
	for _, broker := range s.Brokers {
		if !broker.Down {
			live = append(live, broker.ID)
		}
	}
	racks := s.RackCount(live)

	for topic, partition := range s.Partitions() {
		key, target := topic.Key(partition), partition.Target()
		if spread, possible := s.RackCount(target), min(racks, len(target)); spread < possible && !partition.IsTroubled() {
			findings = append(findings, CodeRackFault.OnPartition(key, "is on %s, and could be on %d", Count(spread, "rack"), possible))
		}
	}
	return findings
}
