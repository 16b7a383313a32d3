package ops

import "slices"

// Findings about stopping nodes.
var (
	CodeOutage = Define("outage", Rule{
		Title: "A restart would cause an outage, however long it waited", Level: Refuse,
		Remedy: "Raise the replication factor above min ISR, or add controllers. To accept the outage, waive it by name: --waive outage:NAME.",
	})
	CodeStopUnsafe = Define("stop-unsafe", Rule{
		Title: "Stopping now would take partitions below min ISR", Level: Wait,
		Remedy: "Wait for their other replicas to be in sync.",
	})
	CodeHardShutdown = Define("hard-shutdown", Rule{
		Title: "Controlled shutdown is off", Level: Refuse,
		Remedy: "Such a broker's partitions have no leader until its session times out. Set " +
			ControlledShutdownKey + "=true, and waive this for the restart that applies it.",
	})
)

// QuorumSubject is the subject by which an outage of the controllers is waived.
const QuorumSubject = "quorum"

// guardStops judges the nodes together.
func guardStops(s *Snapshot, stops []StopNode, _ Job) []Finding {
	var stopping []BrokerID
	allOut, mayVote := true, false
	for _, stop := range stops {
		node := *stop.Node
		voter := s.Quorum.Voter(node.ID)
		votes := voter != nil && !voter.Lagging
		stopping = append(stopping, node.ID)
		allOut = allOut && s.HasLeft(node) && !votes
		mayVote = mayVote || ((node.Controller || voter != nil) && !s.HasExited(node))
	}
	switch {
	case allOut && !mayVote:
		return nil
	case allOut && s.Quorum == nil:
		return Unchecked(s, PartQuorum)
	case allOut:
		// No partition counts on these nodes, but a voter that is only frozen or behind may be the quorum's way back.
		return judgeQuorumWithout(s, stopping)
	}
	others := *s
	others.Gaps = slices.DeleteFunc(slices.Clone(s.Gaps), func(gap Gap) bool {
		return gap.Unsupported || slices.Contains(stopping, Resource{Name: gap.Subject}.Broker())
	})
	findings := slices.Concat(Unchecked(&others, PartDisks|PartBrokerConfigs|PartQuorum|PartLiveness), hiddenTopics(s), ForeignMoves(s, Job{}))
	s.Checked(checkPartitions)
	s.Checked(checkStops)
	isStopping := func(id BrokerID) bool { return slices.Contains(stopping, id) }
	for topic, partition := range s.Partitions() {
		if partition.IsSick() || slices.ContainsFunc(partition.ISR, isStopping) {
			findings = append(findings, judgeStop(s, topic, partition, stopping)...)
		}
	}
	for _, id := range stopping {
		broker := s.Broker(id)
		if broker == nil || broker.Settings[ControlledShutdownKey].Value == "" {
			continue
		}
		s.Checked(checkShutdown)
		if broker.Settings[ControlledShutdownKey].Value == "false" {
			findings = append(findings, CodeHardShutdown.OnBroker(id, "has %s=false", ControlledShutdownKey))
		}
	}
	return slices.Concat(findings, judgeQuorumWithout(s, stopping), Outages(s, stopping))
}

func judgeStop(s *Snapshot, topic *Topic, partition *Partition, stopping []BrokerID) []Finding {
	var findings []Finding
	if partition.IsSick() {
		causes := partition.OutOfSync()
		if partition.IsOffline() && len(partition.LastInSync()) > 0 {
			causes = partition.LastInSync()
		}
		// Trouble that only these nodes cause is what the restart may cure.
		if len(Without(causes, stopping)) > 0 || len(causes) == 0 {
			findings = append(findings, s.sickness(topic, partition))
		}
	}
	left := 0
	for _, id := range partition.ISR {
		if !slices.Contains(stopping, id) {
			left++
		}
	}
	if left == len(partition.ISR) || partition.IsOffline() {
		return findings
	}
	// A partition with no replica to spare is reported as an outage. Even so, it must lose no more than one.
	if needed := min(s.NeededISR(topic, partition), len(partition.Origin())-1); left < needed {
		findings = append(findings, CodeStopUnsafe.OnPartition(topic.Key(partition),
			"would have %d in sync without %s, and needs %d", left, JoinBrokers(stopping), needed))
	}
	return findings
}

func judgeQuorumWithout(s *Snapshot, stopping []BrokerID) []Finding {
	quorum := s.Quorum
	if quorum == nil {
		return nil
	}
	s.Checked(checkMajority)
	needed := Majority(len(quorum.Voters))
	if slices.ContainsFunc(stopping, func(id BrokerID) bool { return quorum.Voter(id) != nil }) {
		needed = min(needed, len(quorum.Voters)-1) // one or two voters are reported as an outage
	}
	return needVoters(quorum, stopping, needed)
}

// needVoters requires this many voters to be caught up without the stopping nodes.
func needVoters(quorum *Quorum, stopping []BrokerID, needed int) []Finding {
	left, unproven := quorum.CaughtUp(stopping...), quorum.unproven(stopping...)
	switch {
	case left >= needed:
		return nil
	case left+len(unproven) >= needed:
		return []Finding{unprovenVoters(unproven)}
	}
	return []Finding{CodeNoQuorum.On(WholeCluster, "%d of %d controllers would be caught up without %s, and %d must be",
		left, len(quorum.Voters), JoinBrokers(stopping), needed)}
}

// Outages finds what can never be safe while any one of these nodes is down.
func Outages(s *Snapshot, nodes []BrokerID) []Finding {
	var findings []Finding
	restarting := make(map[BrokerID]bool, len(nodes))
	for _, id := range nodes {
		restarting[id] = true
	}
	isRestarting := func(id BrokerID) bool { return restarting[id] }
	for _, topic := range s.Topics {
		minISR := topic.MinISR()
		for i := range topic.Partitions {
			replicas := topic.Partitions[i].Origin()
			if len(replicas) > minISR || !slices.ContainsFunc(replicas, isRestarting) {
				continue
			}
			effect := "refuse acks=all writes"
			if len(replicas) == 1 {
				effect = "be offline"
			}
			findings = append(findings, CodeOutage.On(topic.Name,
				"topic %s would %s: it has replication factor %d and min ISR %d", topic.Name, effect, len(replicas), minISR))
			break
		}
	}
	if quorum := s.Quorum; quorum != nil && len(quorum.Voters) < 3 && slices.ContainsFunc(quorum.Voters, func(v Voter) bool { return restarting[v.ID] }) {
		findings = append(findings, CodeOutage.On(QuorumSubject,
			"the quorum has only %s, so there would be no active controller", Count(len(quorum.Voters), "voter")))
	}
	return findings
}
