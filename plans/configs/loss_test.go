package configs_test

import (
	"testing"

	"kops/ops"
	"kops/plans/configs"
)

func TestTheLossCountsRemoteData(t *testing.T) {
	// The topic has 10 records of 1,000 bytes. Each of its two replicas holds only the last.
	for change, want := range map[string][2]int64{
		"tiered retention.ms=6000":           {4000, 4000},
		"tiered retention.bytes=1":           {12_000, 10_000},
		"tiered remote.storage.enable=false": {10_000, 10_000},
	} {
		s := look(t)
		topic := &configs.TopicSurvey{RecordBytes: 1000, Times: configs.CutOffs(s.Time, 6000), Offsets: map[int32][]int64{0: {4}}}
		survey := &configs.Survey{Topics: map[string]*configs.TopicSurvey{"tiered": topic}}
		loss := configs.Assess(s, changes(change), survey).Losses[0]
		if got := [2]int64{loss.EstimatedBytes, loss.EstimatedRemoteBytes}; got != want || loss.BytesUnknown != "" {
			t.Errorf("%s: %+v, want %d bytes, of which %d remote", change, loss, want[0], want[1])
		}
		topic.RecordBytes = 0
		if loss := configs.Assess(s, changes(change), survey).Losses[0]; loss.BytesUnknown == "" {
			t.Errorf("%s: no record was measured, and the loss is %+v", change, loss)
		}
	}
}

func TestASizeThatCannotBeReadIsNotZero(t *testing.T) {
	s := look(t)
	s.Gaps = []ops.Gap{{Part: ops.PartDisks, Subject: "1", Reason: "denied"}}
	partition := &s.Topic("busy").Partitions[0]
	partition.SizeBytes, partition.Logs = 0, nil
	if loss := configs.Assess(s, changes("busy retention.ms=1"), &configs.Survey{}).Losses[0]; loss.BytesUnknown == "" {
		t.Errorf("the loss is %+v", loss)
	}
}
