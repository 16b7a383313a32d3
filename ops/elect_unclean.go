package ops

import "slices"

// KindElectUnclean is the kind of ElectUnclean.
var KindElectUnclean = defineKind("elect-unclean", guardEach(ElectUnclean.guard))

// CodeNoCandidate refuses an unclean election that nobody could win.
var CodeNoCandidate = Define("no-candidate", Rule{
	Title: "No replica is up to be elected", Level: Wait, Unwaivable: true,
	Remedy: "Start one of the partition's brokers.",
})

// CodeShorterLog refuses an unclean election that would lose more than it must.
var CodeShorterLog = Define("shorter-log", Rule{
	Title: "Kafka would elect a replica that has fewer records than another", Level: Refuse,
	Remedy: "Kafka takes the first replica that is up. Stop the brokers before the one with the longest log, elect, and start them again.",
})

// ElectUnclean gives an offline partition a leader that is out of sync. The records that it lacks are lost.
type ElectUnclean struct{ TopicPartition }

// Kind implements Action.
func (ElectUnclean) Kind() Kind { return KindElectUnclean }

// Subject implements Action.
func (e ElectUnclean) Subject() string { return "leader of " + e.TopicPartition.String() }

func (e ElectUnclean) String() string {
	return "elect a leader out of sync for " + e.TopicPartition.String()
}

// Holds implements Action.
func (e ElectUnclean) Holds(s *Snapshot) bool {
	_, partition := s.Partition(e.TopicPartition)
	return partition != nil && !partition.IsOffline()
}

// Inverse implements Action.
func (ElectUnclean) Inverse() Action { return nil }

func (e ElectUnclean) needs() need { return need{topic: e.Topic, recovery: true} }

// Candidate returns the replica that Kafka would elect: the first that is up.
func (e ElectUnclean) Candidate(s *Snapshot) BrokerID {
	if _, partition := s.Partition(e.TopicPartition); partition != nil {
		if i := slices.IndexFunc(partition.Replicas, s.IsUp); i >= 0 {
			return partition.Replicas[i]
		}
	}
	return NoLeader
}

// LongestLog returns the first of the live replicas whose log is known to be the longest, or NoLeader.
func (e ElectUnclean) LongestLog(s *Snapshot) BrokerID {
	_, partition := s.Partition(e.TopicPartition)
	if partition == nil {
		return NoLeader
	}
	longest, longestEnd := NoLeader, int64(-1)
	for _, id := range partition.Replicas {
		if end, known := partition.LogEnd(id); known && s.IsUp(id) && end > longestEnd {
			longest, longestEnd = id, end
		}
	}
	return longest
}

func (e ElectUnclean) guard(s *Snapshot) []Finding {
	if e.Holds(s) {
		return nil
	}
	s.Checked(checkLongestLog)
	candidate := e.Candidate(s)
	if candidate == NoLeader {
		return []Finding{CodeNoCandidate.OnPartition(e.TopicPartition, "has no replica on a live broker")}
	}
	_, partition := s.Partition(e.TopicPartition)
	live := slices.DeleteFunc(slices.Clone(partition.Replicas), func(id BrokerID) bool { return !s.IsUp(id) })
	untold := slices.DeleteFunc(slices.Clone(live), func(id BrokerID) bool {
		_, known := partition.LogEnd(id)
		return known
	})
	if len(untold) > 0 && len(live) > 1 {
		finding := CodeShorterLog.OnPartition(e.TopicPartition,
			"would be led by broker %d, and broker %s does not say where its log ends", candidate, JoinBrokers(untold))
		return []Finding{finding.At(Wait).WithRemedy("Wait until it has loaded its log, or repair its disk.")}
	}
	longest := e.LongestLog(s)
	end, _ := partition.LogEnd(candidate)
	if longestEnd, _ := partition.LogEnd(longest); longestEnd > end {
		return []Finding{CodeShorterLog.OnPartition(e.TopicPartition, "would be led by broker %d, whose log ends at %d; that of broker %d ends at %d",
			candidate, end, longest, longestEnd)}
	}
	return nil
}
