package ops

import (
	"slices"
	"strconv"
)

// Findings that make a cluster unhealthy.
var (
	CodeOffline = Define("offline", Rule{
		Title: "Partitions are offline", Level: Wait,
		Remedy: "Start a broker that was last in sync for them.",
	})
	CodeUnderMinISR = Define("under-min-isr", Rule{
		Title: "Partitions are below min ISR and refuse acks=all writes", Level: Wait,
		Remedy: "Bring the missing replicas back, or replace them with kops reassign generate --drain.",
	})
	CodeUnderReplicated = Define("under-replicated", Rule{
		Title: "Partitions are under-replicated", Level: Wait,
		Remedy: "Wait for the replicas to catch up (kops check --wait 10m), or replace them with kops reassign generate --drain.",
	})
	CodeBrokerDown = Define("broker-down", Rule{
		Title: "Brokers are down", Level: Wait,
		Remedy: "Start the broker. If it is gone for good, run kops decommission.",
	})
	CodeBrokerUnreachable = Define("broker-unreachable", Rule{
		Title: "Brokers do not answer from here", Level: Wait,
		Remedy: "Check the broker's advertised.listeners, and the network between it and this machine. One that has just died shows as down within seconds.",
	})
	CodeLogDirOffline = Define("log-dir-offline", Rule{
		Title: "Log directories are offline", Level: Wait,
		Remedy: "Repair or replace the disk, then restart the broker.",
	})
	CodeNoQuorum = Define("no-quorum", Rule{
		Title: "The controllers lack a caught-up majority", Level: Wait,
		Remedy: "Start the missing controllers, and wait for them to catch up.",
	})
	CodeHiddenTopics = Define("hidden-topics", Rule{
		Title: "The brokers hold topics that this principal cannot see", Level: Refuse,
		Remedy: "Grant Describe and DescribeConfigs on all topics.",
	})
	CodeUnchecked = Define("unchecked", Rule{
		Title: "Some checks could not be made", Level: Wait,
		Remedy: "Remove the cause. Until then, kops cannot tell that the cluster is safe.",
	})
)

// Health returns everything that makes the cluster unhealthy. It reads PartHealth.
func Health(s *Snapshot) []Finding {
	var findings []Finding
	for topic, partition := range s.Partitions() {
		if partition.IsSick() || s.IsBelowMinISR(topic, partition) {
			findings = append(findings, s.sickness(topic, partition))
		}
	}
	usage := Usage(s)
	for i := range s.Brokers {
		findings = append(findings, brokerHealth(s, &s.Brokers[i], usage[s.Brokers[i].ID].Replicas)...)
	}
	findings = slices.Concat(findings, quorumHealth(s.Quorum), hiddenTopics(s))
	for _, gap := range s.Gaps {
		// A request that this Kafka does not have says nothing about its health.
		if finding := gap.finding(); gap.Unsupported {
			findings = append(findings, finding.At(Warn))
		} else if !s.explains(gap) {
			findings = append(findings, finding)
		}
	}
	return findings
}

// partsOfEachBroker are read from every broker, so a gap in one may have a broker's id as its subject.
const partsOfEachBroker = PartDisks | PartBrokerConfigs | PartQuorum | PartLiveness

// explains reports whether a gap is only the echo of a broker that does not answer.
func (s *Snapshot) explains(gap Gap) bool {
	broker := s.Broker(Resource{Name: gap.Subject}.Broker())
	return gap.Part&partsOfEachBroker != 0 && gap.Subject != "" && broker != nil && broker.Unreachable != ""
}

// The remedies for a broker whose process is there, and does not serve.
const (
	frozenRemedy = "Its process is frozen, overloaded or still starting. Look at its log and its machine, and restart it if it does not recover."
	cutOffRemedy = "It is starting, stopping, or cut off from the controllers. Look at its log, and at the network between it and them."
)

func downBroker(s *Snapshot, broker *Broker, replicas int) Finding {
	finding := CodeBrokerDown.OnBroker(broker.ID, "is down and holds %s", Count(replicas, "replica"))
	if replicas == 0 {
		finding = CodeBrokerDown.OnBroker(broker.ID, "is down and still registered, but holds nothing").At(Warn)
	}
	switch probe := s.Probes[broker.ID]; {
	case s.HasExited(Node{ID: broker.ID}):
	case probe == Hangs:
		finding.Detail += "; it has not stopped: its port accepts connections, and nothing replies"
		finding.Remedy = frozenRemedy
	case probe == Answers:
		finding.Detail += "; it has not stopped: it still answers at its address"
		finding.Remedy = cutOffRemedy
	}
	return finding
}

func brokerHealth(s *Snapshot, broker *Broker, replicas int) []Finding {
	var findings []Finding
	switch {
	case broker.Down:
		findings = append(findings, downBroker(s, broker, replicas))
	case broker.Unreachable != "" && s.Probes[broker.ID] == Hangs:
		finding := CodeBrokerUnreachable.OnBroker(broker.ID, "is not fenced yet, but its port accepts connections and nothing replies")
		findings = append(findings, finding.WithRemedy(frozenRemedy))
	case broker.Unreachable != "":
		findings = append(findings, CodeBrokerUnreachable.OnBroker(broker.ID, "is not fenced, but %s", broker.Unreachable))
	}
	for _, dir := range broker.LogDirs {
		if dir.Offline {
			findings = append(findings, CodeLogDirOffline.OnBroker(broker.ID, "cannot use %s", dir.Path))
		}
	}
	return findings
}

func quorumHealth(quorum *Quorum) []Finding {
	if quorum == nil {
		return nil
	}
	caughtUp, unproven, needed := quorum.CaughtUp(), quorum.unproven(), Majority(len(quorum.Voters))
	switch {
	case caughtUp >= needed:
		return nil
	case caughtUp+len(unproven) >= needed:
		// Like any check that this Kafka has no request for, it only warns.
		return []Finding{unprovenVoters(unproven).At(Warn)}
	}
	return []Finding{CodeNoQuorum.On(WholeCluster, "%d of %d controllers are caught up, and %d must be", caughtUp, len(quorum.Voters), needed)}
}

func hiddenTopics(s *Snapshot) []Finding {
	var findings []Finding
	for _, hidden := range s.Hidden {
		findings = append(findings, CodeHiddenTopics.On(hidden.Name,
			"topic %s has replicas on %s, and its health is unknown", hidden.Name, JoinBrokers(hidden.Brokers)))
	}
	return findings
}

// Unchecked turns the needed parts that a snapshot lacks into findings, since
// "could not check" is never a pass.
func Unchecked(s *Snapshot, needed Part) []Finding {
	var findings []Finding
	if unread := needed &^ s.Asked; unread != 0 {
		findings = append(findings, CodeUnchecked.On(unread.String(), "the %s were not read", unread).At(Refuse))
	}
	for _, gap := range s.Gaps {
		if gap.Part&needed != 0 {
			findings = append(findings, gap.finding())
		}
	}
	return findings
}

func (g Gap) finding() Finding {
	subject := g.Part.String()
	if g.Subject == "" {
		return CodeUnchecked.On(subject, "could not read the %s: %s", g.Part, g.Reason)
	}
	owner := g.Subject
	if _, err := strconv.Atoi(owner); err == nil && g.Part&partsOfEachBroker != 0 {
		owner = "broker " + owner
	}
	return CodeUnchecked.On(subject+"/"+g.Subject, "could not read the %s of %s: %s", g.Part, owner, g.Reason)
}

// BrokerUsage is what a broker holds.
type BrokerUsage struct {
	Replicas int   `json:"replicas"`
	Leaders  int   `json:"leaders"`
	Bytes    int64 `json:"replica_bytes"`
}

// Usage adds up what each broker holds of the snapshot's topics.
func Usage(s *Snapshot) map[BrokerID]BrokerUsage {
	totals := make([]BrokerUsage, len(s.Brokers))
	for _, partition := range s.Partitions() {
		for _, id := range partition.Replicas {
			i, found := s.brokerIndex(id)
			if !found {
				continue
			}
			totals[i].Replicas++
			totals[i].Bytes += partition.BytesOn(id)
			if id == partition.Leader {
				totals[i].Leaders++
			}
		}
	}
	usage := make(map[BrokerID]BrokerUsage, len(totals))
	for i, total := range totals {
		usage[s.Brokers[i].ID] = total
	}
	return usage
}
