package ops

import (
	"fmt"
	"slices"
)

// The kinds of action that take a broker out for good.
var (
	KindRetireNode  = defineKind("retire-node", guardRetirements)
	KindRemoveVoter = defineKind("remove-voter", guardVoterRemovals)
	KindUnregister  = defineKind("unregister", guardUnregistrations)
)

// Findings about taking a broker out.
var (
	CodeNotEmpty = Define("not-empty", Rule{
		Title: "The broker is not proven empty", Level: Wait, Unwaivable: true,
		Remedy: "It is never stopped or unregistered until both the metadata and its own disks show nothing.",
	})
	CodeStillRunning = Define("still-running", Rule{
		Title: "The broker is still running", Level: Wait, Unwaivable: true,
		Remedy: "Stop it, and keep it from being started again. Kafka would leave it running, cut off from the cluster.",
	})
	CodeStopUnconfirmed = Define("stop-unconfirmed", Rule{
		Title: "The broker is fenced, but was not seen to stop", Level: Wait,
		Remedy: "Stop its process. If its machine is gone for good, say so with --waive stop-unconfirmed:ID.",
	})
	CodeFixedVoter = Define("fixed-voter", Rule{
		Title: "The broker is a controller that cannot leave the quorum", Level: Refuse, Unwaivable: true,
		Remedy: "Use --drain-only, which leaves the node running as a controller.",
	})
	CodeQuorumTolerance = Define("quorum-tolerance", Rule{
		Title: "The quorum would tolerate fewer failures", Level: Refuse,
		Remedy: "Add a controller first, with Kafka's metadata-quorum tool.",
	})
)

// RetireNode stops a broker for good.
type RetireNode struct{ Hook }

// Kind implements Action.
func (RetireNode) Kind() Kind { return KindRetireNode }

func (r RetireNode) String() string { return "stop " + r.Node.String() + " for good" }

// Holds implements Action.
func (r RetireNode) Holds(s *Snapshot) bool { return !s.IsUp(r.Node.ID) && s.HasExited(*r.Node) }

func (RetireNode) needs() need {
	return need{parts: PartMoves | PartDisks | PartBrokerConfigs | PartQuorum | PartLiveness, everyTopic: true}
}

func guardRetirements(s *Snapshot, retirements []RetireNode, _ Job) []Finding {
	var findings []Finding
	for _, retirement := range retirements {
		id := retirement.Node.ID
		findings = slices.Concat(findings, ProveEmpty(s, id), JudgeVoterStop(s, id))
	}
	return findings
}

// JudgeVoterStop judges stopping a node for good while it is a voter, or may become one by auto-join.
// It is removed only afterwards, so until then the others must be a majority of a quorum that still counts it.
func JudgeVoterStop(s *Snapshot, id BrokerID) []Finding {
	isVoter := s.Quorum.Voter(id) != nil
	mayJoin := s.Quorum != nil && s.Features[KRaftVersion] > 0 && s.AutoJoins(id)
	if !isVoter && !mayJoin {
		return nil
	}
	findings := guardVoterRemovals(s, []RemoveVoter{{ID: id}}, Job{})
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Code != CodeQuorumTolerance }) {
		return findings
	}
	voters := len(s.Quorum.Voters)
	if !isVoter {
		voters++
	}
	left, needed := s.Quorum.CaughtUp(id), Majority(voters)
	if left >= needed {
		return findings
	}
	finding := CodeNoQuorum.On(WholeCluster, "node %d must stop before it leaves the quorum; %d of %d controllers would then be caught up, and %d must be",
		id, left, voters, needed)
	remedy := fmt.Sprintf("Start or add other controllers. Or restart node %d with %s=false, so that it can leave first, and plan again.", id, AutoJoinKey)
	return append(findings, finding.WithRemedy(remedy))
}

// StopUnconfirmed words the doubt about a fenced broker whose process was not seen to go.
func StopUnconfirmed(s *Snapshot, node Node) Finding {
	seen := "its address neither answers nor refuses connections"
	switch probe := s.Probes[node.ID]; {
	case probe == Answers:
		seen = "it still answers at its address"
	case probe == Hangs:
		seen = "its port still accepts connections, as that of a frozen process does"
	case s.AddressOf(node) == "":
		seen = "the cluster no longer tells its address"
	}
	finding := CodeStopUnconfirmed.OnBroker(node.ID, "is fenced and must be seen to stop, but %s", seen)
	return finding.WithRemedy(fmt.Sprintf("Stop its process, and resume. If you know it to be gone for good, pass --waive %s:%d.",
		CodeStopUnconfirmed, node.ID))
}

// stillRunning finds signs of life in a node that is to be unregistered.
func stillRunning(s *Snapshot, id BrokerID) []Finding {
	node := Node{ID: id, Broker: true}
	switch {
	case s.IsUp(id):
		return []Finding{CodeStillRunning.OnBroker(id, "is up")}
	case s.Probes[id].FindsProcess() && !s.HasExited(node):
		return []Finding{StopUnconfirmed(s, node)}
	}
	return nil
}

// ProveEmpty finds whatever a broker still holds, by the metadata of all
// topics and by its own log directories. A broker that is down has only the first.
func ProveEmpty(s *Snapshot, id BrokerID) []Finding {
	var held []string
	for topic, partition := range s.Partitions() {
		if slices.Contains(partition.Replicas, id) {
			held = append(held, topic.Key(partition).String())
		}
	}
	broker, logs := s.Broker(id), 0
	switch {
	case len(held) > 0:
		return []Finding{CodeNotEmpty.OnBroker(id, "holds %s", Some(held))}
	case broker == nil || broker.Down:
		// It may be in the replica lists of topics that cannot be seen.
		return hiddenTopics(s)
	case len(broker.LogDirs) == 0:
		return []Finding{CodeNotEmpty.OnBroker(id, "does not say what is on its disks")}
	}
	for _, dir := range broker.LogDirs {
		logs += dir.Replicas
	}
	if logs > 0 {
		return []Finding{CodeNotEmpty.OnBroker(id, "is in no replica list that kops can see, but still has %s on disk", Count(logs, "log"))}
	}
	return nil
}

// RemoveVoter takes a controller out of a dynamic quorum.
type RemoveVoter struct {
	ID          BrokerID `json:"id"`
	DirectoryID string   `json:"directory_id,omitempty"`
}

// Kind implements Action.
func (RemoveVoter) Kind() Kind { return KindRemoveVoter }

// Subject implements Action.
func (r RemoveVoter) Subject() string { return "vote of node " + r.ID.String() }

func (r RemoveVoter) String() string { return fmt.Sprintf("remove node %d from the quorum", r.ID) }

// Holds implements Action.
func (r RemoveVoter) Holds(s *Snapshot) bool { return s.Quorum != nil && s.Quorum.Voter(r.ID) == nil }

// Inverse implements Action. Only the controller itself can ask to join.
func (RemoveVoter) Inverse() Action { return nil }

func (RemoveVoter) needs() need { return need{parts: PartQuorum | PartLiveness} }

// guardVoterRemovals makes the check that Kafka does not: that the voters who remain are enough.
func guardVoterRemovals(s *Snapshot, removals []RemoveVoter, _ Job) []Finding {
	var leaving []BrokerID
	for _, removal := range removals {
		if s.Quorum.Voter(removal.ID) != nil {
			leaving = append(leaving, removal.ID)
		}
	}
	if len(leaving) == 0 {
		return nil
	}
	s.Checked(checkMajority)
	quorum := s.Quorum
	remaining, caughtUp := len(quorum.Voters)-len(leaving), quorum.CaughtUp(leaving...)
	before, after := quorum.CaughtUp()-Majority(len(quorum.Voters)), caughtUp-Majority(remaining)
	switch {
	case s.Features[KRaftVersion] == 0:
		return []Finding{CodeFixedVoter.OnBroker(leaving[0], "is a voter in a static quorum, which Kafka cannot change")}
	case remaining == 0:
		return []Finding{CodeFixedVoter.OnBroker(leaving[0], "would leave the quorum with no voter")}
	case after < 0:
		return []Finding{CodeNoQuorum.On(WholeCluster, "without %s, %d of %d voters would be caught up", JoinBrokers(leaving), caughtUp, remaining)}
	case after < before:
		return []Finding{CodeQuorumTolerance.On(QuorumSubject,
			"without %s, the quorum could lose %d of its %d voters, where it can now lose %d", JoinBrokers(leaving), after, remaining, before)}
	}
	return nil
}

// Unregister makes a KRaft cluster forget a broker, which would otherwise block later upgrades.
type Unregister struct {
	Broker BrokerID `json:"broker"`
}

// Kind implements Action.
func (Unregister) Kind() Kind { return KindUnregister }

// Subject implements Action.
func (u Unregister) Subject() string { return "registration of broker " + u.Broker.String() }

func (u Unregister) String() string { return "unregister broker " + u.Broker.String() }

// Holds implements Action. Before Kafka 4.0, nothing shows it.
func (u Unregister) Holds(s *Snapshot) bool {
	broker := s.Broker(u.Broker)
	return s.ListsDownBrokers && (broker == nil || broker.Unregistered)
}

// Inverse implements Action. A broker registers by starting.
func (Unregister) Inverse() Action { return nil }

func (Unregister) needs() need {
	return need{parts: PartMoves | PartDisks | PartLiveness, everyTopic: true}
}

// guardUnregistrations makes the checks that Kafka does not.
func guardUnregistrations(s *Snapshot, unregistrations []Unregister, _ Job) []Finding {
	var findings []Finding
	for _, unregister := range unregistrations {
		findings = slices.Concat(findings, ProveEmpty(s, unregister.Broker), stillRunning(s, unregister.Broker))
	}
	return findings
}
