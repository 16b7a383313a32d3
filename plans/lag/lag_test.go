package lag

import (
	"testing"
	"time"

	"kops/ops"
)

// measure reads a group whose partitions have these committed and end offsets. A commit of -1 is none.
func measure(t *testing.T, seconds int64, members int, positions ...[2]int64) Report {
	t.Helper()
	topic := &ops.Topic{Name: "t"}
	group := ops.Group{Name: "g", State: "Stable", Members: make([]ops.Member, members), Offsets: map[ops.TopicPartition]ops.Commit{}}
	for id, position := range positions {
		topic.Partitions = append(topic.Partitions, ops.Partition{ID: int32(id), EndOffset: position[1]})
		group.Offsets[ops.TopicPartition{Topic: "t", Partition: int32(id)}] = ops.Commit{Offset: position[0]}
	}
	report, err := Read(func(scope ops.Scope) (*ops.Snapshot, error) {
		return &ops.Snapshot{Time: time.Unix(seconds, 0), Asked: scope.Parts, Topics: []*ops.Topic{topic}, Groups: []ops.Group{group}}, nil
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestTrends(t *testing.T) {
	for _, c := range []struct {
		was, now [2]int64
		members  int
		want     string
		alerts   bool
	}{
		{[2]int64{0, 100}, [2]int64{150, 150}, 1, "caught up", false},
		{[2]int64{990, 1000}, [2]int64{1600, 2000}, 1, "keeping up", false},
		{[2]int64{5, 5}, [2]int64{5, 6}, 1, "keeping up", false},
		{[2]int64{5, 5}, [2]int64{5, 6}, 0, "stalled", true},
		{[2]int64{0, 0}, [2]int64{10, 1000}, 1, "growing", true},
		{[2]int64{0, 1000}, [2]int64{300, 1100}, 1, "draining in 40s", false},
		{[2]int64{0, 1000}, [2]int64{110, 1100}, 1, "draining in 16m 30s", true},
		{[2]int64{0, 1000}, [2]int64{100, 1100}, 1, "steady", true},
		{[2]int64{500, 1000}, [2]int64{100, 1000}, 1, "growing", true},
		{[2]int64{7, 1000}, [2]int64{7, 1000}, 1, "stalled", true},
		{[2]int64{-1, 1000}, [2]int64{-1, 1000}, 1, "of unknown trend", true},
	} {
		// Beside it is a partition that drains far more, which must not hide it.
		report := measure(t, 10, c.members, c.now, [2]int64{1e6, 1e6})
		report.Compare(measure(t, 0, c.members, c.was, [2]int64{0, 1e6}))
		if got, alerts := report.Groups[0].Flow.Outlook(), report.CheckDrain(10*time.Minute); got != c.want || (alerts != nil) != c.alerts {
			t.Errorf("%v then %v is %s, with %v; want %s", c.was, c.now, got, alerts, c.want)
		}
	}
}

func TestRatesAddUp(t *testing.T) {
	report := measure(t, 10, 1, [2]int64{300, 1100}, [2]int64{50, 220})
	report.Compare(measure(t, 0, 1, [2]int64{0, 1000}, [2]int64{0, 200}))
	if flow := report.Groups[0].Flow; flow.ProduceRate != 12 || flow.ConsumeRate != 35 || report.Lag != 970 || flow.Outlook() != "draining in 57s" {
		t.Errorf("the flow is %+v, and the lag %d", flow, report.Lag)
	}
}
