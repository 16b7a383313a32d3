package ops

import "slices"

// Findings that are only advice.
var (
	CodeNoTolerance = Define("no-tolerance", Rule{
		Title: "Topics cannot lose a broker", Level: Warn,
		Remedy: "Raise the replication factor above min ISR with kops reassign generate --replication-factor.",
	})
	CodeLeaderNotPreferred = Define("leader-not-preferred", Rule{
		Title: "Leaders are off their preferred replica", Level: Warn,
		Remedy: "Run kops elect-leaders.",
	})
	CodeDiskHigh = Define("disk-high", Rule{
		Title: "Disks are over 85% full", Level: Warn,
		Remedy: "Lower retention, or even out the disks with kops reassign generate.",
	})
	CodeTooManyReplicas = Define("too-many-replicas", Rule{
		Title: "Brokers hold over 4,000 replicas", Level: Warn,
		Remedy: "Add brokers, or delete topics that are not used.",
	})
	CodeLeftoverThrottle = Define("leftover-throttle", Rule{
		Title: "Throttles are set, and nothing is moving", Level: Warn,
		Remedy: "They slow the recovery of replicas. Unless they are deliberate, run kops reassign throttle --clear.",
	})
	CodeUncleanElection = Define("unclean-election", Rule{
		Title: "Unclean leader election is enabled", Level: Warn,
		Remedy: "It trades acknowledged records for availability. Unless that is meant, set " + UncleanElectionKey + "=false.",
	})
	CodeMovesInProgress = Define("moves-in-progress", Rule{
		Title: "Partitions are moving", Level: Warn,
		Remedy: "Follow them with kops reassign list.",
	})
	CodeControllerLagging = Define("controller-lagging", Rule{
		Title: "Controllers are behind or down", Level: Warn,
		Remedy: "Start them before another one fails.",
	})
)

// Advice returns what could be better in a cluster, healthy or not. It reads PartHealth.
func Advice(s *Snapshot) []Finding {
	findings := rackAdvice(s)
	for _, topic := range s.Topics {
		findings = append(findings, topicAdvice(s, topic)...)
	}
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Code == CodeMovesInProgress }) {
		findings = append(findings, LeftoverThrottles(Throttles(s))...)
	}
	usage := Usage(s)
	for i := range s.Brokers {
		findings = append(findings, brokerAdvice(&s.Brokers[i], usage[s.Brokers[i].ID])...)
	}
	if s.Quorum != nil {
		for _, voter := range s.Quorum.Voters {
			if voter.Lagging {
				findings = append(findings, CodeControllerLagging.On(voter.ID.String(), "controller %d is not level with the leader", voter.ID))
			}
		}
	}
	return findings
}

func topicAdvice(s *Snapshot, topic *Topic) []Finding {
	var findings []Finding
	lowestFactor := 0
	for i := range topic.Partitions {
		partition := &topic.Partitions[i]
		key, target := topic.Key(partition), partition.Target()
		if i == 0 || len(target) < lowestFactor {
			lowestFactor = len(target)
		}
		if partition.IsInFlight() {
			move := topic.MoveInFlight(partition)
			findings = append(findings, CodeMovesInProgress.OnPartition(key, "is moving from %s to %s", JoinBrokers(move.From), move.Destination()))
		}
		if elect, needed := PreferredElection(topic, partition); needed && elect.IsPossible(s) {
			findings = append(findings, CodeLeaderNotPreferred.OnPartition(key, "is led by broker %d, not %d", elect.From, elect.To))
		}
	}
	if lowestFactor > 0 && lowestFactor <= topic.MinISR() {
		findings = append(findings, CodeNoTolerance.On(topic.Name,
			"topic %s has replication factor %d and min ISR %d", topic.Name, lowestFactor, topic.MinISR()))
	}
	if topic.Settings[UncleanElectionKey].Value == "true" {
		findings = append(findings, CodeUncleanElection.On(topic.Name, "topic %s may elect a replica that is out of sync", topic.Name))
	}
	return findings
}

func brokerAdvice(broker *Broker, usage BrokerUsage) []Finding {
	var findings []Finding
	for _, dir := range broker.LogDirs {
		if dir.TotalBytes > 0 && float64(dir.UsedBytes) > DiskAdvice*float64(dir.TotalBytes) {
			findings = append(findings, CodeDiskHigh.OnBroker(broker.ID,
				"uses %s of %s%s", Percent(dir.UsedBytes, dir.TotalBytes), Bytes(dir.TotalBytes), broker.in(dir)))
		}
	}
	if usage.Replicas > ReplicaCeiling {
		findings = append(findings, CodeTooManyReplicas.OnBroker(broker.ID, "holds %s", Count(usage.Replicas, "replica")))
	}
	return findings
}

// LeftoverThrottles describes throttles, as Throttles lists them, with one finding for each resource.
func LeftoverThrottles(throttles []SetConfig) []Finding {
	var findings []Finding
	for i, throttle := range throttles {
		resource := throttle.Resource
		switch {
		case i > 0 && throttles[i-1].Resource == resource:
		case resource.Type == TopicResource:
			findings = append(findings, CodeLeftoverThrottle.On(resource.Name, "%s lists throttled replicas", resource))
		default:
			findings = append(findings, CodeLeftoverThrottle.On(resource.Name, "%s is limited to %s", resource, RateOf(throttle.From)))
		}
	}
	return findings
}
