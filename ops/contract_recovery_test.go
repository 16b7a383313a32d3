package ops_test

import (
	"context"
	"slices"

	"kops/ops"
)

// strand takes a new topic on brokers 3, 1 and 2 offline, with a write that broker 3 has missed. It returns the log's end.
func (s subject) strand(topic string) int64 {
	s.create(s.T, topic, 0, on(3, 1, 2))
	s.ensure(ops.SetConfig{Resource: ops.OfTopic(topic), Key: ops.MinISRKey, To: new("2")})
	s.stop(s.T, 3)
	s.write(s.T, topic)
	end := s.awaitPartition(topic, "written to", func(p *ops.Partition) bool { return p.EndOffset > 0 }).EndOffset
	s.stop(s.T, 2)
	s.awaitPartition(topic, "with only its leader", func(p *ops.Partition) bool { return slices.Equal(p.ISR, on(1)) })
	s.stop(s.T, 1)
	return end
}

func (s subject) awaitHealth() *ops.Snapshot {
	s.Helper()
	return s.await("health", func(snapshot *ops.Snapshot) bool { return !ops.AnyBlocks(ops.Health(snapshot)) })
}

func init() {
	contract = append(contract, []clause{
		{"the ELR names the safe replicas until min ISR is written, and an unclean election takes the first that is up", func(s subject) {
			if s.awaitHealth().Features[ops.ELRVersion] == 0 {
				s.Skip("this cluster has no ELR")
			}
			s.want(ops.Rejected, ops.SetConfig{Resource: ops.OfBroker(4), Key: ops.MinISRKey, To: new("2")})
			s.want(ops.Rejected, ops.SetConfig{Resource: ops.Resource{Type: ops.DefaultsResource}, Key: ops.MinISRKey})
			s.create(s.T, "safe", 0, on(1, 2))
			s.ensure(ops.SetConfig{Resource: ops.OfTopic("safe"), Key: ops.MinISRKey, To: new("2")})
			end := s.strand("stranded")
			partition := s.awaitPartition("stranded", "offline", func(p *ops.Partition) bool { return p.IsOffline() && len(p.ELR()) == 2 })
			if len(partition.ISR) > 0 || !ops.SameBrokers(partition.ELR(), on(1, 2)) || !slices.Equal(partition.Recovery.LastKnownELR, on(1)) {
				s.Errorf("the partition is %+v, with %+v", partition, partition.Recovery)
			}

			s.ensure(ops.SetConfig{Resource: ops.OfTopic("stranded"), Key: ops.MinISRKey, To: new("1")})
			s.awaitPartition("stranded", "with no ELR", func(p *ops.Partition) bool { return len(p.LastInSync()) == 0 })
			s.start(s.T, 2)
			s.awaitPartition("safe", "led from its ELR", func(p *ops.Partition) bool { return p.Leader == 2 })
			s.start(s.T, 3)
			s.start(s.T, 1)
			s.awaitPartition("stranded", "offline, with its logs' ends", func(p *ops.Partition) bool {
				short, toldShort := p.LogEnd(3)
				long, _ := p.LogEnd(1)
				return p.IsOffline() && toldShort && short == 0 && long == end
			})

			s.ensure(ops.ElectUnclean{TopicPartition: first("stranded")})
			if _, partition = s.awaitHealth().Partition(first("stranded")); partition.Leader != 3 || partition.EndOffset != 0 {
				s.Errorf("the partition is %+v", partition)
			}
		}},
		{"a copy between directories is no reassignment, is cancelled by naming its source, and is hidden while its broker is down", func(s subject) {
			s.create(s.T, "copied", 30, on(2))
			snapshot := s.await("the log", func(snapshot *ops.Snapshot) bool {
				_, partition := snapshot.Partition(first("copied"))
				return partition != nil && partition.DirOn(2) != ""
			})
			_, partition := snapshot.Partition(first("copied"))
			move := ops.MoveLog{TopicPartition: first("copied"), Broker: 2, From: partition.DirOn(2)}
			move.To = slices.DeleteFunc(slices.Clone(snapshot.Broker(2).LogDirs), func(dir ops.LogDir) bool { return dir.Path == move.From })[0].Path
			rate := ops.SetConfig{Resource: ops.OfBroker(2), Key: ops.LogDirRateKey, To: new("1000")}
			s.ensure(rate)
			s.Cleanup(func() { s.Apply(context.Background(), []ops.Action{rate.Inverse()}) })

			s.want(ops.Applied, move)
			if partition = s.awaitPartition("copied", "in flight", (*ops.Partition).IsInFlight); partition.IsMoving() {
				s.Errorf("the partition is %+v", partition)
			}
			narrow, err := s.Observe(s.Context(), ops.Scope{Parts: ops.PartDisks, Topics: []string{}})
			if err != nil || narrow.Topic("copied") == nil {
				s.Errorf("a read of no topics left out the one in flight (%v)", err)
			}
			s.ensure(ops.CancelLogMove{TopicPartition: first("copied"), Broker: 2, Dir: move.From})

			s.want(ops.Applied, move)
			s.awaitPartition("copied", "in flight", (*ops.Partition).IsInFlight)
			s.stop(s.T, 2)
			s.awaitPartition("copied", "with no logs", func(p *ops.Partition) bool { return p.IsOffline() && len(p.Logs) == 0 })
			s.start(s.T, 2)
			s.await("broker 2 up", func(snapshot *ops.Snapshot) bool { return snapshot.IsUp(2) })
			s.awaitPartition("copied", "in flight again", (*ops.Partition).IsInFlight)
			if read, err := s.Observe(s.Context(), ops.Scope{Parts: ops.PartQuorum}); err == nil && read.IsZooKeeper() {
				// Kafka 3.0 gives up on such a copy with "Offset mismatch for the future replica", and leaves it in flight.
				s.ensure(ops.CancelLogMove{TopicPartition: first("copied"), Broker: 2, Dir: move.From})
			} else {
				s.ensure(rate.Inverse())
				s.await("the copy, which outlived the restart", move.Holds)
			}
			s.awaitHealth()
		}},
	}...)
}
