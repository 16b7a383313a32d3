package ops_test

import "kops/ops"

func init() {
	contract = append(contract, []clause{
		{"a topic is created once, and only grows", func(s subject) {
			create := ops.CreateTopic{Topic: "made.here", Partitions: 2, Factor: 3, Configs: ops.Configs{"min.cleanable.dirty.ratio": "0.50"}}
			s.ensure(create)
			s.want(ops.Rejected, create,
				ops.CreateTopic{Topic: "made_here", Partitions: 1, Factor: 1},
				ops.CreateTopic{Topic: "made here", Partitions: 1, Factor: 1},
				ops.CreateTopic{Topic: "too-wide", Partitions: 1, Factor: 9})
			grow := ops.AddPartitions{Topic: create.Topic, From: 2, To: 5}
			if added := s.ensure(grow).Topic(create.Topic).Partition(4); len(added.Replicas) != 3 {
				s.Errorf("the new partition is %+v", added)
			}
			s.want(ops.Rejected, grow, ops.AddPartitions{Topic: create.Topic, From: 5, To: 4})
			s.want(ops.Deferred, ops.AddPartitions{Topic: "absent", From: 1, To: 2})
		}},
		{"a copy takes just the records that were previewed", func(s subject) {
			s.create(s.T, "letters", 0, on(2))
			s.create(s.T, "delivered", 0, on(3))
			// Offsets that the log does not hold stand for records that retention has deleted.
			gone := ops.CopyRecords{Topic: "letters", To: "delivered", Targets: []string{"delivered"}, Records: 5}
			gone.Ranges = []ops.OffsetRange{{TopicPartition: first("letters"), To: 5}}
			s.want(ops.Rejected, gone)
			s.want(ops.Applied, ops.CopyRecords{Topic: "letters", To: "delivered", Targets: []string{"delivered"}})
		}},
	}...)
}
