package configs_test

import (
	"testing"
	"time"

	"kops/ops"
	"kops/plans/configs"
	"kops/plans/keys"
)

func TestCompactionNeedsKeys(t *testing.T) {
	keyed := keys.Presence{Records: 100}
	for name, c := range map[string]struct {
		change  string
		sample  keys.Presence
		age     time.Duration
		refused string
	}{
		"keyed":                {"busy cleanup.policy=compact", keyed, 0, ""},
		"one without a key":    {"busy cleanup.policy=compact", keys.Presence{Records: 100, Keyless: 1}, 0, "keyless-records"},
		"with delete":          {"busy cleanup.policy=compact,delete", keys.Presence{Records: 1, Keyless: 1}, 0, "keyless-records"},
		"partly read":          {"busy cleanup.policy=compact", keys.Presence{Records: 100, Unknown: "denied"}, 0, "keyless-unknown"},
		"not sampled":          {"busy cleanup.policy=compact", keys.Presence{}, 0, "keyless-unknown"},
		"sampled long ago":     {"busy cleanup.policy=compact", keyed, time.Hour, "keyless-unknown"},
		"offline":              {"lost cleanup.policy=compact", keyed, 0, "keyless-unknown"},
		"inherited and tiered": {"defaults log.cleanup.policy=compact", keyed, 0, "keyless-unknown tiering-off"},
		"already compacted":    {"table cleanup.policy=compact,delete", keys.Presence{}, 0, ""},
	} {
		s := look(t)
		s.Groups = nil
		sampled := &configs.TopicSurvey{Keys: c.sample}
		survey := &configs.Survey{AsOf: s.Time.Add(-c.age), Topics: map[string]*configs.TopicSurvey{"busy": sampled, "lost": sampled}}
		if a := configs.Assess(s, changes(c.change), survey); blockers(a) != c.refused {
			t.Errorf("%s: findings %+v, want %s", name, a.Findings, c.refused)
		}
	}
}

func TestCompactionSparesRecordsWithinItsLag(t *testing.T) {
	// The group has read up to offset 600.
	for firstYoung, refused := range map[int64]string{600: "", 601: "unread-records"} {
		s := look(t)
		survey := &configs.Survey{AsOf: s.Time, Topics: map[string]*configs.TopicSurvey{"busy": {
			Keys: keys.Presence{Records: 100}, Times: configs.CutOffs(s.Time, 3_600_000), Offsets: map[int32][]int64{0: {firstYoung}},
		}}}
		if a := configs.Assess(s, changes("busy cleanup.policy=compact min.compaction.lag.ms=3600000"), survey); blockers(a) != refused {
			t.Errorf("with the last hour from offset %d: findings %+v, want %s", firstYoung, a.Findings, refused)
		}
	}
}

func TestCompactionCanBeTurnedOffOnAClusterThatShowsNothing(t *testing.T) {
	s := look(t)
	s.Gaps = []ops.Gap{{Part: ops.PartGroups, Reason: "denied"}, {Part: ops.PartOffsets, Subject: "table-0", Reason: "denied"}}
	if a := configs.Assess(s, changes("table cleanup.policy=delete retention.ms=-1 retention.bytes=-1"), &configs.Survey{}); blockers(a) != "" {
		t.Errorf("findings %+v", a.Findings)
	}
}

func TestADroppedOverrideIsJudgedByWhatItUncovers(t *testing.T) {
	s := look(t)
	for i := range s.Brokers {
		s.Gaps = append(s.Gaps, ops.Gap{Part: ops.PartBrokerConfigs, Subject: s.Brokers[i].ID.String(), Reason: "denied"})
	}
	s.Groups = nil
	for change, refused := range map[string]string{"busy cleanup.policy": "inherited-unknown", "table cleanup.policy": ""} {
		if a := configs.Assess(s, changes(change), &configs.Survey{}); blockers(a) != refused {
			t.Errorf("%s: findings %+v, want %s", change, a.Findings, refused)
		}
	}

	s = look(t)
	s.Topics = nil
	s.Brokers[0].Settings = ops.Settings{ops.UncleanElectionKey: {Value: "false", Source: ops.FromBrokerDefault, Chain: []ops.Synonym{
		{Key: ops.UncleanElectionKey, Value: "false", Source: ops.FromBrokerDefault}, {Key: ops.UncleanElectionKey, Value: "true", Source: ops.FromStatic},
	}}}
	if a := configs.Assess(s, changes("defaults "+ops.UncleanElectionKey), &configs.Survey{}); blockers(a) != "enables-unclean-election" {
		t.Errorf("a broker's file enables unclean election, and the findings are %+v", a.Findings)
	}
}
