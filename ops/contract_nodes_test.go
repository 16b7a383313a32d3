package ops_test

import (
	"testing"
	"time"

	"kops/ops"
	"kops/ops/sim"
)

// quorumSubject is a dynamic quorum of the combined nodes 1 to 4. Its clauses take nodes out for good, so they run in order.
type quorumSubject struct {
	subject
	kill, freeze, thaw func(ops.BrokerID)
	// autoJoins means that the nodes add themselves to the quorum.
	autoJoins bool
}

func runQuorumContract(t *testing.T, s quorumSubject) {
	for _, clause := range []struct {
		name string
		test func(quorumSubject)
	}{
		{"a frozen node is fenced with its port open, and is no caught-up voter", frozenNode},
		{"a voter is removed by id and directory id, and may join again while it runs", removingALiveVoter},
		{"a dead node is removed and unregistered", removingADeadNode},
		{"a broker that is unregistered while it runs goes on running", unregisteringALiveBroker},
	} {
		if !t.Run(clause.name, func(t *testing.T) {
			s.T = t
			clause.test(s)
		}) {
			return
		}
	}
}

func TestQuorumContractOnSimulator(t *testing.T) {
	seed := &ops.Snapshot{
		ClusterID: "contract", ListsDownBrokers: true, Quorum: &ops.Quorum{Leader: 1},
		Features: map[string]int16{ops.MetadataVersion: 30, ops.KRaftVersion: 1},
	}
	for id := ops.BrokerID(1); id <= 4; id++ {
		seed.Brokers = append(seed.Brokers, ops.Broker{ID: id, Settings: ops.Settings{ops.AutoJoinKey: {Value: "true", Source: ops.FromStatic}}})
		seed.Quorum.Voters = append(seed.Quorum.Voters, ops.Voter{ID: id, DirectoryID: "directory-" + id.String()})
	}
	cluster := sim.New(seed)
	cluster.LongestJump = time.Second
	runQuorumContract(t, quorumSubject{
		subject: subject{Cluster: cluster}, kill: cluster.StopNode, freeze: cluster.FreezeNode, thaw: cluster.ThawNode, autoJoins: true,
	})
}

// follower waits until all voters are caught up, and returns the last that does not lead.
func (s quorumSubject) follower(voters int) (ops.Voter, *ops.Snapshot) {
	s.Helper()
	snapshot := s.await("every voter caught up", func(snapshot *ops.Snapshot) bool {
		return snapshot.Quorum != nil && len(snapshot.Quorum.Voters) == voters && snapshot.Quorum.CaughtUp() == voters && len(ops.Health(snapshot)) == 0
	})
	last := snapshot.Quorum.Voters[voters-1]
	if last.ID == snapshot.Quorum.Leader {
		last = snapshot.Quorum.Voters[voters-2]
	}
	return last, snapshot
}

// wantUncounted expects the very next read not to count a voter.
func (s quorumSubject) wantUncounted(id ops.BrokerID) {
	s.Helper()
	snapshot, err := s.Observe(s.Context(), ops.Scope{Parts: ops.PartQuorum | ops.PartLiveness})
	if err != nil {
		s.Fatal(err)
	}
	if voter := snapshot.Quorum.Voter(id); voter != nil && !voter.Lagging {
		s.Fatalf("node %d counts as caught up", id)
	}
}

// awaitProbe waits until a node is no live broker, and its address behaves like this.
func (s quorumSubject) awaitProbe(node ops.Node, want ops.Probe) {
	s.Helper()
	for deadline := s.Now().Add(time.Minute); ; {
		snapshot, err := s.Observe(s.Context(), ops.Scope{Probe: []ops.Node{node}})
		if err == nil && !snapshot.IsUp(node.ID) && snapshot.Probes[node.ID] == want {
			return
		}
		if s.Now().After(deadline) || s.Wait(s.Context(), 100*time.Millisecond) != nil {
			s.Fatalf("%s was never out of the cluster with an address that %s (last error: %v)", node, want, err)
		}
	}
}

func brokerNode(s *ops.Snapshot, id ops.BrokerID) ops.Node {
	return ops.Node{ID: id, Address: s.Broker(id).Address, Broker: true}
}

func frozenNode(s quorumSubject) {
	voter, snapshot := s.follower(4)
	node := brokerNode(snapshot, voter.ID)
	s.freeze(voter.ID)
	defer s.thaw(voter.ID)
	s.awaitProbe(node, ops.Hangs)
	s.wantUncounted(voter.ID)
}

func removingALiveVoter(s quorumSubject) {
	voter, snapshot := s.follower(4)
	s.want(ops.Rejected, ops.RemoveVoter{ID: voter.ID, DirectoryID: snapshot.Quorum.Voter(snapshot.Quorum.Leader).DirectoryID})
	if !s.autoJoins {
		return
	}
	if !snapshot.AutoJoins(voter.ID) {
		s.Fatalf("node %d does not show that it joins by itself", voter.ID)
	}
	s.want(ops.Applied, ops.RemoveVoter{ID: voter.ID, DirectoryID: voter.DirectoryID})
	s.follower(4)
}

func removingADeadNode(s quorumSubject) {
	voter, snapshot := s.follower(4)
	node := brokerNode(snapshot, voter.ID)
	s.kill(voter.ID)
	s.wantUncounted(voter.ID)
	removal := ops.RemoveVoter{ID: voter.ID, DirectoryID: voter.DirectoryID}
	s.ensure(removal)
	s.want(ops.Rejected, removal)
	s.awaitProbe(node, ops.Refuses)

	// Unregistering what is not registered succeeds, so that it can be repeated after a crash.
	s.want(ops.Applied, ops.Unregister{Broker: voter.ID}, ops.Unregister{Broker: voter.ID})
	s.await("the broker gone", func(snapshot *ops.Snapshot) bool { return snapshot.Broker(voter.ID) == nil })
	outcome := ops.Rejected
	if snapshot.CanUnregisterControllers() {
		outcome = ops.Applied
	}
	s.want(outcome, ops.UnregisterController{Controller: voter.ID}, ops.UnregisterController{Controller: voter.ID})
}

func unregisteringALiveBroker(s quorumSubject) {
	voter, snapshot := s.follower(3)
	node := brokerNode(snapshot, voter.ID)
	s.want(ops.Applied, ops.Unregister{Broker: voter.ID})
	s.awaitProbe(node, ops.Answers)
	s.await("that it is still a voter", func(snapshot *ops.Snapshot) bool { return snapshot.Quorum.Voter(voter.ID) != nil })
}
