package ops_test

import (
	"slices"
	"strings"
	"testing"

	"kops/ops"
)

// rackedCluster has brokers 1, 2, ... in the racks that the letters name, and t-0 with a min ISR of 2.
// A capital letter is a dead broker, a question mark a dead one whose rack is unknown, and a dash a live one with no rack.
func rackedCluster(racks string, replicas brokers) *ops.Snapshot {
	s := &ops.Snapshot{}
	for i, letter := range strings.Split(racks, "") {
		rack := strings.ToLower(letter)
		s.Brokers = append(s.Brokers, ops.Broker{ID: ops.BrokerID(i + 1), Rack: strings.Trim(rack, "?-"), Down: rack != letter || letter == "?"})
	}
	inSync := slices.DeleteFunc(slices.Clone(replicas), func(id ops.BrokerID) bool { return !s.IsUp(id) })
	s.Topics = []*ops.Topic{{
		Name: "t", Settings: ops.Settings{ops.MinISRKey: {Value: "2"}},
		Partitions: []ops.Partition{{Leader: inSync[0], Replicas: replicas, ISR: inSync}},
	}}
	return s
}

func withCode(findings []ops.Finding, code ops.Code) []ops.Finding {
	return slices.DeleteFunc(findings, func(finding ops.Finding) bool { return finding.Code != code })
}

// wantRackFinding expects one finding with this level and text, or none if the text is empty.
func wantRackFinding(t *testing.T, findings []ops.Finding, level ops.Level, text string) {
	t.Helper()
	if text == "" && len(findings) == 0 {
		return
	}
	if text == "" || len(findings) != 1 || findings[0].Level != level || !strings.Contains(findings[0].Detail, text) {
		t.Errorf("got %+v, want %q at level %v", findings, text, level)
	}
}

func TestTheGuardAsksWhatARackFailureLeaves(t *testing.T) {
	four := brokers{1, 2, 3, 4}
	cases := []struct {
		name, racks string
		from, to    brokers
		level       ops.Level
		text        string
	}{
		{"2+2 to 3+1", "aabba", four, brokers{1, 2, 3, 5}, ops.Refuse, "3 replicas in one rack: losing rack a would leave 1 replica, and must leave 2"},
		{"2+2 to 2+2", "aabbb", four, brokers{1, 2, 3, 5}, ops.Warn, ""},
		{"3+1 to 1+3", "aaabbb", four, brokers{1, 4, 5, 6}, ops.Warn, ""},
		{"2+1+1 to 2+2", "aabcb", four, brokers{1, 2, 3, 5}, ops.Warn, ""},
		{"2+2+1 to 3+1+1", "aabbca", brokers{1, 2, 3, 4, 5}, brokers{1, 2, 3, 5, 6}, ops.Refuse, "must leave 3"},
		{"3+2 to 4+1", "aaabba", brokers{1, 2, 3, 4, 5}, brokers{1, 2, 3, 4, 6}, ops.Refuse, "must leave 2"},
		{"a higher factor", "abaa", brokers{1, 2}, four, ops.Warn, ""},
		{"a lower factor that keeps the best replicas", "aaabbb", brokers{1, 2, 3, 4, 5, 6}, brokers{1, 2, 4, 5}, ops.Warn, ""},
		{"a lower factor that keeps others", "aaabbb", brokers{1, 2, 3, 4, 5, 6}, four, ops.Refuse, "must leave 2"},
		{"a lower factor that leaves less than min ISR", "aabb", four, brokers{1, 2, 3}, ops.Warn, "and min ISR is 2"},
		{"brokers with no rack", "--bb-", four, brokers{1, 2, 3, 5}, ops.Refuse, "losing the brokers with no rack"},
		{"a repair in the same rack", "aabBb", four, brokers{1, 2, 3, 5}, ops.Warn, ""},
		{"a repair in the other rack", "aabBa", four, brokers{1, 2, 3, 5}, ops.Warn, "with every replica in sync it left 2"},
		{"a repair of a whole rack", "aaBBaa", four, brokers{1, 2, 5, 6}, ops.Warn, "would go from 2 racks to 1"},
		{"a repair that also gives up a live replica", "aabBaa", four, brokers{1, 2, 5, 6}, ops.Refuse, "must leave 1"},
		{"the best repair of an unknown rack", "aab?ab", four, brokers{1, 2, 3, 6}, ops.Warn, ""},
		{"a worse repair of an unknown rack", "aab?ab", four, brokers{1, 2, 3, 5}, ops.Warn, "a better spread would leave 2"},
		{"an unknown rack is not another rack", "ab?a", brokers{1, 2, 3}, brokers{1, 4, 3}, ops.Refuse, "must leave 1"},
		{"a dead replica does not stand in for a live one", "abBa", brokers{1, 2, 3}, brokers{1, 4, 3}, ops.Wait, "counting only replicas in sync"},
	}
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			moves := []ops.Move{{TopicPartition: ops.TopicPartition{Topic: "t"}, From: test.from, To: test.to, ChangesFactor: true}}
			findings := ops.Guard(rackedCluster(test.racks, test.from), ops.Batch(moves), ops.NewJob(moves))
			wantRackFinding(t, withCode(findings, ops.CodeFewerRacks), test.level, test.text)
		})
	}
}

func TestRackAdviceNeedsABetterSpread(t *testing.T) {
	for racks, text := range map[string]string{
		"aaabb": "has 3 of its 4 replicas in one rack: losing rack a would leave 1 replica, where a better spread would leave 2",
		"aaaba": "",
		"aaabB": "",
		"aabbc": "",
		"----":  "",
	} {
		t.Run(racks, func(t *testing.T) {
			findings := ops.Advice(rackedCluster(racks, brokers{1, 2, 3, 4}))
			wantRackFinding(t, withCode(findings, ops.CodeRackFault), ops.Warn, text)
		})
	}
}

func TestNewPartitionsAreToldWhatARackFailureLeaves(t *testing.T) {
	for racks, text := range map[string]string{"aabb": "would leave at most 2 replicas", "aaaba": "would leave at most 1 replica", "abcd": ""} {
		t.Run(racks, func(t *testing.T) {
			add := []ops.Action{ops.AddPartitions{Topic: "t", From: 1, To: 2}}
			findings := ops.Guard(rackedCluster(racks, brokers{1, 2, 3, 4}), add, ops.Job{})
			wantRackFinding(t, withCode(findings, ops.CodeRacksShared), ops.Warn, text)
		})
	}
}
