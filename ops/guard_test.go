package ops_test

import (
	"slices"
	"strings"
	"testing"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans"
)

// Broker 4 is empty, and a voter. Partition t-0 is on 1, 2 and 3, with one broker in each rack.
const guardedCluster = `{"version": 1, "features": {"metadata.version": 30, "kraft.version": 1},
 "quorum": {"leader": 4, "voters": [{"id": 4}]},
 "brokers": [{"id": 1, "rack": "a"}, {"id": 2, "rack": "b"}, {"id": 3, "rack": "c"}, {"id": 4, "rack": "a", "log_dir": "/data"}, {"id": 5, "rack": "b"}],
 "topics": [{"name": "t", "id": "first", "configs": {"min.insync.replicas": "2"}, "partitions": [{"id": 0, "replicas": [1, 2, 3], "end_offset": 100}]}],
 "groups": [{"name": "g", "offsets": {"t": {"0": 5}}}]}`

type brokers = []ops.BrokerID

// damage changes the cluster before it is judged. It is given t-0.
type damage func(*ops.Snapshot, *ops.Partition)

func damaged(t *testing.T, change damage) *ops.Snapshot {
	t.Helper()
	s, err := plans.ParseSnapshot("cluster", []byte(guardedCluster))
	if err == nil {
		s, err = sim.New(s).Observe(t.Context(), ops.Scope{Parts: ^ops.Part(0)})
	}
	if err != nil {
		t.Fatal(err)
	}
	if change != nil {
		change(s, &s.Topics[0].Partitions[0])
	}
	return s
}

func down(ids ...ops.BrokerID) damage {
	return func(s *ops.Snapshot, p *ops.Partition) {
		for _, id := range ids {
			s.Broker(id).Down = true
		}
		if p.ISR = ops.Without(p.ISR, ids); len(p.ISR) == 0 {
			p.Leader = ops.NoLeader
		}
	}
}

// wantBlocked expects a blocking finding whose code and detail hold this text.
func wantBlocked(t *testing.T, findings []ops.Finding, text string) {
	t.Helper()
	if !slices.ContainsFunc(findings, func(f ops.Finding) bool { return f.Blocks() && strings.Contains(string(f.Code)+": "+f.Detail, text) }) {
		t.Errorf("nothing blocks among %+v", findings)
	}
}

func TestEachGuardBlocks(t *testing.T) {
	t0 := ops.TopicPartition{Topic: "t"}
	moveTo := func(to ...ops.BrokerID) ops.Move { return ops.Move{TopicPartition: t0, From: brokers{1, 2, 3}, To: to} }
	moveOf := func(topic string, partition int32) ops.Move {
		return ops.Move{TopicPartition: ops.TopicPartition{Topic: topic, Partition: partition}}
	}
	sound := moveTo(4, 2, 3)
	retire := func(id ops.BrokerID) ops.Action {
		return ops.RetireNode{Hook: ops.Hook{Node: &ops.Node{ID: id, Broker: true}}}
	}
	commit := ops.CommitOffset{Group: "g", TopicPartition: t0, From: &ops.Commit{Offset: 5}, To: &ops.Commit{Offset: 9}}
	moving := func(_ *ops.Snapshot, p *ops.Partition) {
		p.Replicas, p.Adding, p.Removing, p.ISR = brokers{4, 2, 3, 1}, brokers{4}, brokers{1}, brokers{1, 4}
	}

	for _, allowed := range []ops.Action{sound, retire(5), commit} {
		if findings := ops.Guard(damaged(t, nil), []ops.Action{allowed}, ops.Job{}); ops.AnyBlocks(findings) {
			t.Fatalf("on the sound cluster, %s meets %+v", allowed, findings)
		}
	}
	t.Run("a partition listed twice", func(t *testing.T) {
		wantBlocked(t, ops.Guard(damaged(t, nil), []ops.Action{sound, sound}, ops.Job{}), "invalid-plan: t-0 is listed twice")
	})
	for want, c := range map[string]struct {
		action ops.Action
		damage damage
	}{
		`invalid-plan: topic "u" does not exist`:  {moveOf("u", 0), nil},
		"invalid-plan: t-7 does not exist":        {moveOf("t", 7), nil},
		"invalid-plan: t-0 is given no replicas":  {moveTo(), nil},
		"invalid-plan: t-0 lists broker 2 twice":  {moveTo(1, 2, 2), nil},
		"invalid-plan: t-0 lists broker 9, which": {moveTo(9, 2, 3), nil},
		"invalid-plan: t-0 asks for directory /typo": {ops.Move{TopicPartition: t0, From: sound.From,
			To: sound.To, LogDirs: []string{"/typo", "any", "any"}}, nil},
		"partition-changed: t-0 belongs to a topic": {ops.Move{TopicPartition: t0, TopicID: "older", From: sound.From, To: sound.To}, nil},
		"foreign-moves: t-0 is already moving":      {moveTo(1, 5, 3), moving},
		"target-cordoned":                           {sound, func(s *ops.Snapshot, _ *ops.Partition) { s.Broker(4).Cordoned = true }},
		"target-down: t-0 would be copied":          {sound, down(4)},
		"target-down: t-0 would change directory":   {ops.MoveLog{TopicPartition: t0, Broker: 3, To: "/other"}, down(3)},
		"factor-change":                             {moveTo(1, 2, 3, 4), nil},
		"offline: t-0 has no leader to copy from":   {sound, down(1, 2, 3)},
		"cancel-unsafe":                             {ops.CancelMove{TopicPartition: t0, Target: sound.To}, moving},
		"unchecked: the moves":                      {sound, func(s *ops.Snapshot, _ *ops.Partition) { s.Asked &^= ops.PartMoves }},

		"leader-not-ready": {ops.Elect{TopicPartition: t0, From: 2, To: 1}, func(_ *ops.Snapshot, p *ops.Partition) { p.Leader, p.ISR = 2, brokers{2, 3} }},
		"no-candidate":     {ops.ElectUnclean{TopicPartition: t0}, down(1, 2, 3)},

		"not-empty: broker 3 holds t-0":                {retire(3), nil},
		"not-empty: broker 2 holds t-0":                {ops.Unregister{Broker: 2}, down(2)},
		"not-empty: broker 5 does not say":             {retire(5), func(s *ops.Snapshot, _ *ops.Partition) { s.Broker(5).LogDirs = nil }},
		"not-empty: broker 5 is in no replica list":    {retire(5), func(s *ops.Snapshot, _ *ops.Partition) { s.Broker(5).LogDirs[0].Replicas = 1 }},
		"fixed-voter: broker 4 would leave":            {retire(4), nil},
		"fixed-voter: broker 4 would leave the quorum": {ops.RemoveVoter{ID: 4}, nil},
		"still-running":                                {ops.Unregister{Broker: 5}, nil},

		"broker-down: broker 5 is down, so its settings": {ops.SetConfig{Resource: ops.OfBroker(5), Key: ops.LeaderRateKey, To: new("1")}, down(5)},

		"invalid-plan: group g is a share group": {commit, func(s *ops.Snapshot, _ *ops.Partition) { s.Groups[0].Protocol = "share" }},
		"position-moved: group g in t-0 was committed again": {commit, func(s *ops.Snapshot, _ *ops.Partition) {
			s.Groups[0].Offsets[t0] = ops.Commit{Offset: 5, Metadata: "other"}
		}},
	} {
		t.Run(want, func(t *testing.T) {
			wantBlocked(t, ops.Guard(damaged(t, c.damage), []ops.Action{c.action}, ops.Job{}), want)
		})
	}
}

func TestEachFaultMakesTheClusterUnhealthy(t *testing.T) {
	if findings := ops.Health(damaged(t, nil)); len(findings) > 0 {
		t.Fatalf("the sound cluster has %+v", findings)
	}
	for want, fault := range map[string]damage{
		"under-replicated":   down(3),
		"under-min-isr":      down(2, 3),
		"offline":            down(1, 2, 3),
		"broker-down":        down(3),
		"broker-unreachable": func(s *ops.Snapshot, _ *ops.Partition) { s.Broker(1).Unreachable = "it timed out" },
		"log-dir-offline":    func(s *ops.Snapshot, _ *ops.Partition) { s.Broker(4).LogDirs[0].Offline = true },
		"no-quorum":          func(s *ops.Snapshot, _ *ops.Partition) { s.Quorum.Voters[0].Lagging = true },
	} {
		t.Run(want, func(t *testing.T) { wantBlocked(t, ops.Health(damaged(t, fault)), want) })
	}
}
