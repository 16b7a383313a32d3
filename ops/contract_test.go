package ops_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"kops/ops"
	"kops/ops/sim"
)

// The contract is what the engine relies on. The simulator and real Kafka both
// run it, so that the simulator cannot flatter the engine.

// subject is a cluster of brokers 1 to 4, each with two log directories, and the means to stage it.
type subject struct {
	*testing.T
	ops.Cluster
	// create makes a topic with one partition of this size for each replica list.
	create      func(t *testing.T, name string, megabytes int, placement ...[]ops.BrokerID)
	stop, start func(t *testing.T, id ops.BrokerID)
	// write gives a topic its first records.
	write func(t *testing.T, name string)
}

type clause struct {
	name string
	test func(subject)
}

var contract []clause

func runContract(t *testing.T, s subject) {
	for _, clause := range contract {
		t.Run(clause.name, func(t *testing.T) {
			s.T = t
			clause.test(s)
		})
	}
}

func TestContractOnSimulator(t *testing.T) {
	seed := &ops.Snapshot{ClusterID: "contract", ListsDownBrokers: true, Features: map[string]int16{ops.MetadataVersion: 30, ops.ELRVersion: 1}}
	for id := range ops.BrokerID(4) {
		seed.Brokers = append(seed.Brokers, ops.Broker{ID: id + 1, LogDirs: []ops.LogDir{{Path: "/a"}, {Path: "/b"}}})
	}
	cluster := sim.New(seed)
	cluster.LongestJump = time.Second
	runContract(t, subject{
		Cluster: cluster,
		create: func(_ *testing.T, name string, megabytes int, placement ...[]ops.BrokerID) {
			cluster.AddTopic(name, nil, int64(megabytes)*1e6, placement...)
		},
		write: func(_ *testing.T, name string) { cluster.SetLogRange(first(name), 0, 1000) },
		stop:  func(_ *testing.T, id ops.BrokerID) { cluster.StopBroker(id) },
		start: func(_ *testing.T, id ops.BrokerID) { cluster.StartBroker(id) },
	})
}

// await polls until the cluster shows something, and returns that view.
func (s subject) await(what string, holds func(*ops.Snapshot) bool) *ops.Snapshot {
	s.Helper()
	for deadline := s.Now().Add(time.Minute); ; {
		snapshot, err := s.Observe(s.Context(), ops.Scope{Parts: ops.PartHealth | ops.PartLock | ops.PartGroups | ops.PartOffsets, AllSettings: true})
		if err == nil && holds(snapshot) {
			return snapshot
		}
		if s.Now().After(deadline) || s.Wait(s.Context(), 50*time.Millisecond) != nil {
			if err == nil {
				s.Logf("its health is %+v", ops.Health(snapshot))
			}
			s.Fatalf("the cluster never showed %s (last error: %v)", what, err)
		}
	}
}

func (s subject) awaitPartition(topic, what string, holds func(*ops.Partition) bool) *ops.Partition {
	s.Helper()
	_, partition := s.await(topic+" "+what, func(snapshot *ops.Snapshot) bool {
		_, partition := snapshot.Partition(first(topic))
		return partition != nil && holds(partition)
	}).Partition(first(topic))
	return partition
}

func (s subject) want(outcome ops.Outcome, actions ...ops.Action) {
	s.Helper()
	for i, result := range s.Apply(s.Context(), actions) {
		if result.Outcome != outcome {
			s.Fatalf("%s: got %+v, want %s", actions[i], result, outcome)
		}
	}
}

// ensure applies actions and waits until they hold.
func (s subject) ensure(actions ...ops.Action) *ops.Snapshot {
	s.Helper()
	s.want(ops.Applied, actions...)
	return s.await(fmt.Sprint(actions), func(snapshot *ops.Snapshot) bool {
		return !slices.ContainsFunc(actions, func(action ops.Action) bool { return !action.Holds(snapshot) })
	})
}

// crawl throttles a topic's copies to broker 4 almost to a halt, for the rest of the clause.
func (s subject) crawl(topic string) {
	rate := ops.SetConfig{Resource: ops.OfBroker(4), Key: ops.FollowerRateKey, To: new("1")}
	s.ensure(rate, ops.SetConfig{Resource: ops.OfTopic(topic), Key: ops.FollowerReplicasKey, To: new("*")})
	s.Cleanup(func() { s.Apply(context.Background(), []ops.Action{rate.Inverse()}) })
}

func first(topic string) ops.TopicPartition { return ops.TopicPartition{Topic: topic} }

func on(ids ...ops.BrokerID) []ops.BrokerID { return ids }

func init() {
	contract = append(contract, []clause{
		{"a move ends on its target, and the leader stays", func(s subject) {
			s.create(s.T, "moved", 1, on(1, 2, 3))
			_, partition := s.ensure(ops.Move{TopicPartition: first("moved"), To: on(4, 1, 2)}).Partition(first("moved"))
			if partition.Leader != 1 || !ops.SameBrokers(partition.ISR, on(4, 1, 2)) {
				s.Errorf("the partition is %+v", partition)
			}
			s.ensure(ops.Elect{TopicPartition: first("moved"), To: 4})
			s.want(ops.Applied, ops.Elect{TopicPartition: first("moved"), To: 4})
		}},
		{"a reorder moves no leader", func(s subject) {
			s.create(s.T, "reordered", 0, on(1, 2, 3))
			if _, partition := s.ensure(ops.Move{TopicPartition: first("reordered"), To: on(3, 2, 1)}).Partition(first("reordered")); partition.Leader != 1 {
				s.Errorf("the leader is %d", partition.Leader)
			}
		}},
		{"a move in progress is not under-replication, and cancelling it loses the order", func(s subject) {
			s.create(s.T, "slow", 8, on(1, 2, 3))
			s.crawl("slow")
			s.want(ops.Applied, ops.Move{TopicPartition: first("slow"), To: on(4, 3, 2)})
			partition := s.awaitPartition("slow", "moving", (*ops.Partition).IsMoving)
			if !slices.Equal(partition.Replicas, on(4, 3, 2, 1)) || !slices.Equal(partition.Adding, on(4)) ||
				!slices.Equal(partition.Removing, on(1)) || partition.OutOfSync() != nil {
				s.Errorf("the partition is %+v", partition)
			}
			cancel := ops.CancelMove{TopicPartition: first("slow"), Target: on(4, 3, 2)}
			s.ensure(cancel)
			s.awaitPartition("slow", "back on its brokers", func(p *ops.Partition) bool { return slices.Equal(p.Replicas, on(3, 2, 1)) })
			s.want(ops.Applied, cancel)
		}},
		{"bad moves are turned down", func(s subject) {
			s.create(s.T, "fixed", 0, on(1, 2, 3))
			s.awaitPartition("fixed", "online", func(p *ops.Partition) bool { return !p.IsOffline() })
			s.want(ops.Rejected, ops.Move{TopicPartition: first("fixed"), To: on(1, 2, 99)})
			s.want(ops.Rejected, ops.Move{TopicPartition: first("fixed"), To: on(1, 2, 2)})
			s.want(ops.Deferred, ops.Move{TopicPartition: first("absent"), To: on(1, 2, 3)})
		}},
		{"dropping replicas ignores min ISR", func(s subject) {
			s.create(s.T, "shrunk", 0, on(1, 2, 3))
			s.ensure(ops.SetConfig{Resource: ops.OfTopic("shrunk"), Key: ops.MinISRKey, To: new("2")})
			s.ensure(ops.Move{TopicPartition: first("shrunk"), To: on(2), ChangesFactor: true})
			// Before Kafka 3.7 the topic would take no writes, and later clauses wait for a healthy cluster.
			s.ensure(ops.SetConfig{Resource: ops.OfTopic("shrunk"), Key: ops.MinISRKey, From: new("2"), To: new("1")})
		}},
		{"a replica goes to the directory that is asked for", func(s subject) {
			s.create(s.T, "placed", 1, on(1, 2))
			snapshot := s.await("the log", func(snapshot *ops.Snapshot) bool {
				_, partition := snapshot.Partition(first("placed"))
				return partition != nil && partition.DirOn(1) != ""
			})
			_, partition := snapshot.Partition(first("placed"))
			now := partition.DirOn(1)
			other := slices.DeleteFunc(slices.Clone(snapshot.Broker(1).LogDirs), func(dir ops.LogDir) bool { return dir.Path == now })[0].Path
			s.want(ops.Rejected, ops.MoveLog{TopicPartition: first("placed"), Broker: 1, To: "/nowhere"})
			s.ensure(ops.MoveLog{TopicPartition: first("placed"), Broker: 1, From: now, To: other})
			for _, dir := range snapshot.Broker(3).LogDirs {
				s.ensure(ops.Move{TopicPartition: first("placed"), To: on(1, 3), LogDirs: []string{ops.AnyDir, dir.Path}})
				s.awaitPartition("placed", "in "+dir.Path, func(p *ops.Partition) bool { return p.DirOn(3) == dir.Path })
				s.ensure(ops.Move{TopicPartition: first("placed"), To: on(1, 2)})
				s.awaitPartition("placed", "gone from broker 3", func(p *ops.Partition) bool { return p.DirOn(3) == "" })
			}
		}},
		{"a config change touches one key, and unset differs from set", func(s subject) {
			s.create(s.T, "tuned", 0, on(1, 2, 3))
			topic := ops.OfTopic("tuned")
			kept := ops.SetConfig{Resource: topic, Key: "retention.ms", To: new("3600000")}
			changed := ops.SetConfig{Resource: topic, Key: ops.MinISRKey, To: new("2")}
			if setting := s.ensure(kept, changed).Topic("tuned").Settings[ops.MinISRKey]; setting.Value != "2" || setting.Source != ops.FromTopic {
				s.Errorf("the setting is %+v", setting)
			}
			if after := s.ensure(changed.Inverse()); !kept.Holds(after) || after.Topic("tuned").Settings[ops.MinISRKey].Source == ops.FromTopic {
				s.Errorf("the topic has %v", after.Topic("tuned").Configs)
			}
			s.want(ops.Rejected, ops.SetConfig{Resource: ops.OfBroker(1), Key: ops.LeaderRateKey, To: new("fast")})
			s.want(ops.Deferred, ops.SetConfig{Resource: ops.OfTopic("absent"), Key: ops.MinISRKey, To: new("2")})
		}},
		{"topics inherit a broker default", func(s subject) {
			s.create(s.T, "heir", 0, on(1))
			change := ops.SetConfig{Resource: ops.Resource{Type: ops.DefaultsResource}, Key: "log.retention.ms", To: new("86400000")}
			s.ensure(change)
			s.await("the inherited value", func(snapshot *ops.Snapshot) bool {
				setting := snapshot.Topic("heir").Settings["retention.ms"]
				return setting.Value == "86400000" && setting.Source == ops.FromBrokerDefault && len(snapshot.Broker(1).Configs[change.Key]) == 0
			})
			s.ensure(change.Inverse())
		}},
		{"the lock has one holder", func(s subject) {
			crashed, err := s.Lock(s.Context(), ops.LockHolder{RunID: "one", Operator: "first"})
			if err != nil {
				s.Fatal(err)
			}
			_, err = s.Lock(s.Context(), ops.LockHolder{RunID: "two"})
			if locked, ok := errors.AsType[*ops.LockedError](err); !ok || locked.Holder.Operator != "first" {
				s.Fatalf("a second holder gave %v", err)
			}
			resumed, err := s.Lock(s.Context(), ops.LockHolder{RunID: "one", Operator: "again"})
			if err != nil {
				s.Fatal(err)
			}
			s.await("the lock taken over", func(snapshot *ops.Snapshot) bool {
				return crashed.Err() != nil && resumed.Err() == nil && snapshot.Lock != nil && snapshot.Lock.Operator == "again"
			})
			crashed.Release(s.Context())
			if _, err = s.Lock(s.Context(), ops.LockHolder{RunID: "two"}); err == nil {
				s.Fatal("a process that had lost the lock freed it")
			}
			resumed.Release(s.Context())
			s.await("the lock free", func(snapshot *ops.Snapshot) bool { return snapshot.Lock == nil })
		}},
		{"a broker that is down stays in replica lists, takes no configs and leads nothing", func(s subject) {
			s.create(s.T, "shared", 0, on(1, 2, 3))
			s.create(s.T, "alone", 0, on(1))
			s.awaitPartition("alone", "online", func(p *ops.Partition) bool { return !p.IsOffline() })
			s.stop(s.T, 1)
			s.await("broker 1 down", func(snapshot *ops.Snapshot) bool {
				_, shared := snapshot.Partition(first("shared"))
				_, alone := snapshot.Partition(first("alone"))
				return !snapshot.IsUp(1) && alone.IsOffline() && shared.Leader == 2 && slices.Equal(shared.OutOfSync(), on(1))
			})
			s.want(ops.Deferred, ops.SetConfig{Resource: ops.OfBroker(1), Key: ops.LeaderRateKey, To: new("1000")},
				ops.Elect{TopicPartition: first("shared"), To: 1})
			s.start(s.T, 1)
			healthy := s.await("health", func(snapshot *ops.Snapshot) bool { return !ops.AnyBlocks(ops.Health(snapshot)) })
			if _, shared := healthy.Partition(first("shared")); shared.Leader != 2 {
				s.Errorf("leadership went back to %d by itself", shared.Leader)
			}
		}},
	}...)
}
