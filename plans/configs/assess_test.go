package configs_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans"
	"kops/plans/configs"
)

const cluster = `{"version": 1,
 "brokers": [{"id": 1, "disk_bytes": 9000000000000}, {"id": 2, "disk_bytes": 9000000000000, "static_configs": {"log.retention.hours": "24"}},
  {"id": 3, "disk_bytes": 9000000000000}],
 "topics": [
  {"name": "busy", "configs": {"retention.ms": "259200000"},
   "partitions": [{"id": 0, "replicas": [1, 2, 3], "size_bytes": 1000000, "end_offset": 1000, "write_bytes_per_second": 10000000}]},
  {"name": "table", "configs": {"cleanup.policy": "compact"}, "partitions": [{"id": 0, "replicas": [1, 3], "isr": [1], "size_bytes": 1000, "end_offset": 10}]},
  {"name": "tiered", "configs": {"remote.storage.enable": "true", "retention.ms": "9000", "local.retention.ms": "5000"},
   "partitions": [{"id": 0, "replicas": [1, 3], "size_bytes": 1000, "end_offset": 10}]},
  {"name": "lost", "partitions": [{"id": 0, "replicas": [1], "leader": -1, "isr": [], "end_offset": 10}]},
  {"name": "__state", "configs": {"cleanup.policy": "compact"}, "partitions": [{"id": 0, "replicas": [1]}]}],
 "groups": [{"name": "reader", "offsets": {"busy": {"0": 600}, "table": {"0": 5}, "tiered": {"0": 5}, "lost": {"0": 1}}}]}`

func look(t *testing.T) *ops.Snapshot {
	t.Helper()
	seed, err := plans.ParseSnapshot("cluster", []byte(cluster))
	if err != nil {
		t.Fatal(err)
	}
	s, _ := sim.New(seed).Observe(t.Context(), ops.Scope{Parts: ^ops.Part(0)})
	return s
}

// changes reads "TOPIC KEY=VALUE KEY", where a key alone is dropped.
func changes(text string) (list []ops.SetConfig) {
	words := strings.Fields(text)
	for _, word := range words[1:] {
		change := ops.SetConfig{Resource: ops.OfTopic(words[0]), Key: word}
		if key, value, sets := strings.Cut(word, "="); sets {
			change.Key, change.To = key, &value
		}
		if words[0] == "defaults" {
			change.Resource = ops.Resource{Type: ops.DefaultsResource}
		}
		list = append(list, change)
	}
	return list
}

func blockers(a configs.Assessment) string {
	var codes []string
	for _, finding := range a.Findings {
		if finding.Blocks() {
			codes = append(codes, string(finding.Code))
		}
	}
	slices.Sort(codes)
	return strings.Join(slices.Compact(codes), " ")
}

func TestGuards(t *testing.T) {
	for _, c := range []struct {
		change, refused string
		warning         ops.Code
		irreversible    bool
	}{
		{"busy retention.ms=1000", "unread-records", ops.CodeOffline, true},
		{"busy retention.ms", "unread-records", "", true}, // only broker 2 keeps less
		{"busy retention.bytes=500000", "unread-records", "", true},
		{"busy retention.bytes=900000", "", "", true},
		{"busy retention.ms=604800000", "", "", false},
		{"busy retention.ms=864000000", "disk-full", "", false},
		{"busy retention.ms=-1", "disk-full", configs.CodeGrowthUnknown, false},
		{"busy retention.ms=864000000 retention.bytes=9000000000", "", configs.CodeSizeBinds, true},
		{"busy cleanup.policy=compact", "keyless-unknown unread-records", configs.CodeCompaction, true},
		{"busy local.retention.ms=1000", "", configs.CodeNoEffect, false},
		{"busy local.retention.ms=-1", "local-above-total", "", false},
		{"busy min.insync.replicas=3", "", ops.CodeNoTolerance, false},
		{"busy min.insync.replicas=4", "min-isr-stops-writes", "", false},
		{"busy unclean.leader.election.enable=true", "enables-unclean-election", "", false},
		{"lost min.insync.replicas=2", "", ops.CodeNoTolerance, false},
		{"table min.insync.replicas=2", "min-isr-stops-writes", "", false},
		{"table retention.ms=1000", "", configs.CodeNoEffect, false},
		{"table delete.retention.ms=1000", "unread-records", configs.CodeCompaction, true},
		{"table cleanup.policy=compact,delete", "unread-records", "", true},
		{"table cleanup.policy", "unread-records", "", true},
		{"tiered local.retention.ms=1000", "", "", false},
		{"tiered retention.ms=4000", "local-above-total unread-records", "", true},
		{"tiered retention.bytes=5000", "unread-records", "", true},
		{"tiered remote.storage.enable", "tiering-off unread-records", "", true},
		{"lost retention.ms=1000", "readers-unknown", "", true},
		{"lost unclean.leader.election.enable=true", "enables-unclean-election", "", true},
		{"__state cleanup.policy=delete", "internal-retention", "", true},
		{"defaults log.retention.bytes=1", "readers-unknown unread-records", "", true},
		{"defaults min.insync.replicas=2", "min-isr-stops-writes", "", false},
	} {
		a := configs.Assess(look(t), changes(c.change), &configs.Survey{})
		warned := c.warning == "" || slices.ContainsFunc(a.Findings, func(f ops.Finding) bool { return f.Code == c.warning })
		irreversible := slices.ContainsFunc(a.Effects, func(e configs.Effect) bool { return e.Cut != configs.NoCut })
		if blockers(a) != c.refused || !warned || irreversible != c.irreversible {
			t.Errorf("%s: irreversible %v, findings %+v", c.change, irreversible, a.Findings)
		}
	}
}

func TestWhatCannotBeReadIsNoPass(t *testing.T) {
	miss := func(part ops.Part, subjects ...string) func(*ops.Snapshot) {
		return func(s *ops.Snapshot) {
			for _, subject := range subjects {
				s.Gaps = append(s.Gaps, ops.Gap{Part: part, Subject: subject, Reason: "denied"})
			}
		}
	}
	for _, c := range []struct {
		spoil           func(*ops.Snapshot)
		change, refused string
	}{
		{miss(ops.PartGroups, "", "other"), "busy retention.bytes=900000", "readers-unknown"},
		{miss(ops.PartOffsets, "busy-0"), "busy retention.bytes=900000", "readers-unknown"},
		{miss(ops.PartDisks, "1"), "busy retention.bytes=900000", "unread-records"},
		{miss(ops.PartDisks, "1"), "busy retention.ms=604800000", "unchecked"},
		{func(s *ops.Snapshot) {
			miss(ops.PartBrokerConfigs, "1", "2", "3")(s)
			s.Topic("busy").Settings[ops.TimeKey] = ops.Setting{Value: "259200000", Source: ops.FromTopic}
		}, "busy retention.ms", "inherited-unknown"},
		{miss(ops.PartTopicConfigs, "other"), "defaults log.roll.ms=5", "unchecked"},
		{func(s *ops.Snapshot) { s.Hidden = []ops.HiddenTopic{{Name: "other"}} }, "defaults log.roll.ms=5", "hidden-topics"},
		{func(s *ops.Snapshot) { s.Groups = []ops.Group{{Name: "queue", Type: "share"}} }, "busy retention.ms=1", "readers-unknown"},
		{func(s *ops.Snapshot) {
			s.Groups = []ops.Group{{Name: "new", Members: []ops.Member{{Assigned: []ops.TopicPartition{{Topic: "busy"}}}}}}
		}, "busy retention.ms=1", "unread-records"},
	} {
		s := look(t)
		c.spoil(s)
		if a := configs.Assess(s, changes(c.change), &configs.Survey{}); blockers(a) != c.refused {
			t.Errorf("%s: findings %+v, want %s", c.change, a.Findings, c.refused)
		}
	}
}

func TestTenMegabytesASecondForAWeek(t *testing.T) {
	now, partition := time.Now(), &ops.Partition{SizeBytes: 72e9, EndOffset: 7200}
	rate := configs.WriteRate(partition, ops.TimedOffset{Offset: 3600, Time: now.Add(-time.Hour)}, time.Hour, now)
	s := look(t)
	s.Topic("busy").Partitions[0].WriteRate = 0
	survey := &configs.Survey{Topics: map[string]*configs.TopicSurvey{"busy": {Rates: map[int32]float64{0: rate}}}}
	if got := ops.PreciseBytes(configs.Assess(s, changes("busy retention.ms=604800000"), survey).Growth[0].ProjectedBytes); got != "18.1 TB" {
		t.Fatalf("%.0f bytes a second project to %s", rate, got)
	}
}

// However old the survey and however disordered the timestamps, no deletable record is left out.
func TestTheSurveyBoundsTheLossAtAnyLaterTime(t *testing.T) {
	random, s := rand.New(rand.NewPCG(6, 6)), look(t)
	asOf := s.Time
	for range 300 {
		limit, stamps := 1+random.Int64N(200_000_000), make([]int64, 1000)
		for i := range stamps {
			stamps[i] = asOf.UnixMilli() - int64(1000-i)*250_000 + random.Int64N(5_000_000)
		}
		firstAt := func(at int64) int { return slices.IndexFunc(stamps, func(stamp int64) bool { return stamp >= at }) }
		topic := &configs.TopicSurvey{Times: configs.CutOffs(asOf, configs.Limit(limit)), Offsets: map[int32][]int64{}}
		for _, at := range topic.Times {
			if offset := firstAt(at); offset >= 0 {
				topic.Offsets[0] = append(topic.Offsets[0], int64(offset))
			}
		}
		for _, delay := range []int64{0, random.Int64N(100_000), random.Int64N(2 * limit)} {
			s.Time = asOf.Add(time.Duration(delay) * time.Millisecond)
			a := configs.Assess(s, changes("busy retention.ms="+strconv.FormatInt(limit, 10)),
				&configs.Survey{Topics: map[string]*configs.TopicSurvey{"busy": topic}})
			deletable := int64(firstAt(s.Time.UnixMilli() - limit))
			if deletable < 0 {
				deletable = 1000
			}
			if got := a.Losses[0].Records; got < deletable || (delay == 0 && got != deletable) {
				t.Fatalf("limit %d after %d ms: predicted %d, and %d are deletable", limit, delay, got, deletable)
			}
		}
	}
}

func TestTimesReadBackAsTheyAreWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for range 1000 {
		limit := random.Int64N(1<<random.IntN(40)+1) - 1
		got, err := configs.ParseLimit(ops.TimeKey, configs.Limit(limit).Time())
		if err != nil || *got != strconv.FormatInt(limit, 10) {
			t.Fatalf("%d is written %q, and read as %s (%v)", limit, configs.Limit(limit).Time(), ops.ShowValue(got), err)
		}
	}
}
