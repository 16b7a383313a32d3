package runbooks

import (
	"testing"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

const withELR = `{"version": 1, "cluster_id": "test", "features": {"metadata.version": 30, "eligible.leader.replicas.version": 1},
 "brokers": [{"id": 1}, {"id": 2}, {"id": 3}, {"id": 4}],
 "topics": [{"name": "orders", "id": "first", "configs": {"min.insync.replicas": "2"}, "partitions": [{"id": 0, "replicas": [3, 1, 2]}]},
            {"name": "solo", "id": "second", "configs": {"min.insync.replicas": "2"}, "partitions": [{"id": 0, "replicas": [4], "size_bytes": 1000000000}]}]}`

func setMinISR(resource ops.Resource, from, to ops.ConfigValue) ops.SetConfig {
	return ops.SetConfig{Resource: resource, Key: ops.MinISRKey, From: from, To: to}
}

// strand takes orders-0 offline, with broker 3 lacking its last 1,000 records.
func (b *bench) strand() {
	b.StopBroker(3)
	b.SetLogRange(key("orders-0"), 0, 1000)
	b.StopBroker(2)
	b.StopBroker(1)
}

func TestNoWriteOfMinISRReachesAnOfflinePartitionsELR(t *testing.T) {
	b := newBench(t, parseCluster(t, withELR))
	lower := setMinISR(ops.OfTopic("orders"), new("2"), new("1"))
	b.StopBroker(3)
	b.StopBroker(2)
	if findings := ops.Guard(b.look(), []ops.Action{lower}, ops.Job{}); !hasCode(findings, ops.CodeClearsELR) || ops.AnyBlocks(findings) {
		t.Errorf("with a leader, want only a warning, got %+v", findings)
	}

	b.StopBroker(1)
	defaults := ops.Resource{Type: ops.DefaultsResource}
	for _, change := range []ops.SetConfig{lower, setMinISR(ops.OfTopic("orders"), new("2"), nil), setMinISR(defaults, nil, new("1"))} {
		if findings := ops.Guard(b.look(), []ops.Action{change}, ops.Job{}); !blocks(findings, ops.CodeClearsELR) {
			t.Errorf("%s gave %+v", change, findings)
		}
	}
	if findings := ops.Guard(b.look(), []ops.Action{setMinISR(ops.OfTopic("solo"), new("2"), new("1"))}, ops.Job{}); findings != nil {
		t.Errorf("another topic gave %+v", findings)
	}

	unread := *b.look()
	unread.Gaps = []ops.Gap{{Part: ops.PartRecovery, Reason: "no answer"}}
	b.partition("orders-0").Recovery = nil
	if findings := ops.Guard(&unread, []ops.Action{lower}, ops.Job{}); !blocks(findings, ops.CodeClearsELR) {
		t.Errorf("an ELR that was not read gave %+v", findings)
	}
}

// forgotten returns orders-0 with no leader, all its brokers up, and its ELR cleared.
func forgotten(b *bench) {
	b.strand()
	b.meddle(setMinISR(ops.OfTopic("orders"), new("2"), new("1")))
	for _, id := range ids("1,2,3") {
		b.StartBroker(id)
	}
}

func TestAnUncleanElectionTakesTheLongestLog(t *testing.T) {
	seed := parseCluster(t, withELR)
	elect := func(b *bench) *engine.Run {
		forgotten(b)
		plan, err := replicas.PlanUncleanElections(b.look(), []ops.TopicPartition{key("orders-0")})
		if err != nil {
			t.Fatal(err)
		}
		return b.newRun(plan)
	}
	b := newBench(t, seed)
	b.drive(t.Context(), elect(b), engine.Done)
	if partition := b.partition("orders-0"); partition.Leader != 1 || partition.EndOffset != 1000 {
		t.Errorf("the partition is %+v", partition)
	}
	b.wantReplicas("orders-0", "3,1,2")

	b = newBench(t, seed)
	forgotten(b)
	withoutReorder := replicas.ElectLeaders{Unclean: []ops.ElectUnclean{{TopicPartition: key("orders-0")}}}
	b.wantRefusal(withoutReorder, ops.CodeShorterLog)
	b.partition("orders-0").Recovery = &ops.Recovery{LogEnds: map[ops.BrokerID]int64{3: 1000, 2: 1000}}
	b.wantRefusal(withoutReorder, ops.CodeShorterLog)

	sweep(t, sweepCase{seed: seed, begin: elect})
}

func TestEffectiveMinISRFollowsTheRelease(t *testing.T) {
	plan := replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle}, Moves: []ops.Move{move("solo-0", "4", "1")}}
	b := newBench(t, parseCluster(t, withELR))
	if health := ops.Health(b.look()); ops.AnyBlocks(health) {
		t.Errorf("from Kafka 3.7 one replica takes writes, yet: %+v", health)
	}
	b.wantRefusal(plan, ops.CodeMoveStopsWrites)
	b.meddle(plan.Moves[0])
	if health := ops.Health(b.look()); !blocks(health, ops.CodeUnderMinISR) {
		t.Errorf("during the copy, want under-min-isr, got %+v", health)
	}

	old := parseCluster(t, withELR)
	old.Broker(4).MaxMetadataVersion = ops.Release{Major: 3, Minor: 6}.Level()
	b = newBench(t, old)
	if health := ops.Health(b.look()); !blocks(health, ops.CodeUnderMinISR) {
		t.Errorf("before Kafka 3.7, want under-min-isr, got %+v", health)
	}
	b.run(plan) // it takes no writes anyway
}
