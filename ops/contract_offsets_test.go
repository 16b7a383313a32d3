package ops_test

import (
	"strings"

	"kops/ops"
)

// applyUntilTaken applies an action until it is no longer put off, as the first commit is while Kafka creates its offsets topic.
func (s subject) applyUntilTaken(action ops.Action) (result ops.Result) {
	s.Helper()
	s.await("an answer to "+action.String(), func(*ops.Snapshot) bool {
		result = s.Apply(s.Context(), []ops.Action{action})[0]
		return result.Outcome != ops.Deferred
	})
	return result
}

func init() {
	contract = append(contract, []clause{
		{"a commit creates its group, is not range-checked, and differs from no commit", func(s subject) {
			s.create(s.T, "consumed", 0, on(2, 3), on(3, 2))
			commit := ops.CommitOffset{Group: "readers", TopicPartition: first("consumed"), To: &ops.Commit{Offset: 99, Metadata: "note"}}
			zero := ops.CommitOffset{Group: "readers", TopicPartition: ops.TopicPartition{Topic: "consumed", Partition: 1}, To: &ops.Commit{}}
			s.applyUntilTaken(commit)
			if group := s.ensure(commit, zero).Group("readers"); group.IsActive() || !group.KeepsOffsets() || len(group.Offsets) != 2 {
				s.Errorf("the group is %+v", group)
			}
			if after := s.ensure(zero.Inverse(), commit); len(after.Group("readers").Offsets) != 1 {
				s.Errorf("the group is %+v", after.Group("readers"))
			}
		}},
		{"bad commits are turned down one by one", func(s subject) {
			s.create(s.T, "picky", 0, on(2, 3), on(3, 2))
			good := ops.CommitOffset{Group: "picky", TopicPartition: first("picky"), To: &ops.Commit{Offset: 1}}
			s.applyUntilTaken(good)
			wordy, absent, nobody := good, good, good
			wordy.Partition, wordy.To = 1, &ops.Commit{Metadata: strings.Repeat("x", 5000)}
			absent.Topic = "absent"
			nobody.Group, nobody.To = "nobody", nil
			results := s.Apply(s.Context(), []ops.Action{wordy, good, absent, nobody})
			for i, want := range []ops.Outcome{ops.Rejected, ops.Applied, ops.Deferred, ops.Rejected} {
				if results[i].Outcome != want {
					s.Errorf("action %d gave %+v, want %s", i, results[i], want)
				}
			}
		}},
		{"the lock's group is not listed, and like any group with a member takes no commit", func(s subject) {
			s.create(s.T, "guarded", 0, on(2, 3))
			lease, err := s.Lock(s.Context(), ops.LockHolder{RunID: "member"})
			if err != nil {
				s.Fatal(err)
			}
			defer lease.Release(s.Context())
			if result := s.applyUntilTaken(ops.CommitOffset{Group: ops.LockGroup,
				TopicPartition: first("guarded"), To: &ops.Commit{}}); result.Outcome != ops.Rejected {
				s.Errorf("the commit gave %+v", result)
			}
			if s.await("the lock", func(snapshot *ops.Snapshot) bool { return snapshot.Lock != nil }).Group(ops.LockGroup) != nil {
				s.Error("the lock's group is listed")
			}
		}},
	}...)
}
