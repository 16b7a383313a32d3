package ops_test

import (
	"testing"

	"kops/ops"
	"kops/ops/sim"
)

// Raising a feature cannot be taken back, so these clauses have a cluster of their own, and run in order.
// Its one broker and its active controller run Kafka 4.3, at metadata.version 3.6. It has three voters.

// featureSubject can also restart a controller on another release.
type featureSubject struct {
	subject
	reinstall func(t *testing.T, id ops.BrokerID, version string)
}

const levelOf36, levelOf37, levelOf40, levelOf43 = 14, 19, 25, 30

func raise(feature string, level int16) ops.Finalize {
	return ops.Finalize{Feature: feature, To: level}
}

func runFeatureContract(t *testing.T, s featureSubject) {
	s.T = t
	quorum := s.await("a quorum", func(snapshot *ops.Snapshot) bool { return snapshot.Quorum != nil }).Quorum
	standby := quorum.Voters[0].ID
	if standby == quorum.Leader {
		standby = quorum.Voters[1].ID
	}
	clauses := []clause{
		{"below 3.7 a standby that is too old is not checked, and dies", func(c subject) {
			s.reinstall(c.T, standby, "3.9.1")
			c.await("every voter", func(snapshot *ops.Snapshot) bool { return snapshot.Quorum != nil && snapshot.Quorum.CaughtUp() == 3 })
			c.ensure(raise(ops.MetadataVersion, levelOf40))
			c.await("the standby's death", func(snapshot *ops.Snapshot) bool { return snapshot.HasLeft(ops.Node{ID: standby, Controller: true}) })
		}},
		{"from 3.7 a standby that is too old is checked", func(c subject) {
			s.reinstall(c.T, standby, "4.0.2")
			c.await("every voter", func(snapshot *ops.Snapshot) bool { return snapshot.Quorum != nil && snapshot.Quorum.CaughtUp() == 3 })
			c.want(ops.Rejected, raise(ops.MetadataVersion, levelOf43))
			c.want(ops.Rejected, raise("share.version", 1))
		}},
		{"a level is never lowered", func(c subject) { c.want(ops.Rejected, raise(ops.MetadataVersion, levelOf37)) }},
		{"enabling ELR replaces a broker's min ISR with the controller's", func(c subject) {
			c.ensure(ops.SetConfig{Resource: ops.OfBroker(1), Key: ops.MinISRKey, To: new("2")})
			// The standby registers a moment after it has caught up.
			c.await("ELR to be accepted", func(*ops.Snapshot) bool {
				return c.Apply(c.Context(), []ops.Action{raise(ops.ELRVersion, 1)})[0].Outcome == ops.Applied
			})
			c.await("the controller's min ISR", func(snapshot *ops.Snapshot) bool {
				broker := snapshot.Broker(1)
				return snapshot.BrokerDefaults[ops.MinISRKey] == "1" && broker.Configs[ops.MinISRKey] == "" && broker.Settings[ops.MinISRKey].Value == "1"
			})
		}},
	}
	for _, clause := range clauses {
		passed := t.Run(clause.name, func(t *testing.T) { clause.test(subject{T: t, Cluster: s.Cluster}) })
		if !passed {
			return
		}
	}
}

func TestFeatureContractOnSimulator(t *testing.T) {
	seed := &ops.Snapshot{
		ClusterID: "contract", ListsDownBrokers: true, Features: map[string]int16{ops.MetadataVersion: levelOf36},
		Brokers: []ops.Broker{{ID: 1, MaxMetadataVersion: levelOf43}}, Quorum: &ops.Quorum{Leader: 100},
	}
	for id := range ops.BrokerID(3) {
		seed.Quorum.Voters = append(seed.Quorum.Voters, ops.Voter{ID: 100 + id, MaxMetadataVersion: levelOf43})
	}
	cluster := sim.New(seed)
	runFeatureContract(t, featureSubject{subject{Cluster: cluster}, func(t *testing.T, id ops.BrokerID, version string) {
		install := ops.RunHook{Hook: ops.Hook{Name: ops.HookInstall, Node: &ops.Node{ID: id, Controller: true}, Version: version}}
		cluster.Apply(t.Context(), []ops.Action{install})
		cluster.StopNode(id)
		cluster.StartNode(id)
	}})
}
