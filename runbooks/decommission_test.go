package runbooks

import (
	"slices"
	"strings"
	"testing"
	"time"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
)

const fiveBrokers = `{"version": 1, "cluster_id": "test",
 "brokers": [{"id": 1, "configs": {"leader.replication.throttled.rate": "7000000"}}, {"id": 2}, {"id": 3},
             {"id": 4, "address": "kafka-4.invalid:9092"}, {"id": 5}],
 "topics": [{"name": "orders", "configs": {"min.insync.replicas": "2"}, "partitions": [
    {"id": 0, "replicas": [4, 1, 2], "size_bytes": 1000000000}, {"id": 1, "replicas": [5, 4, 3], "size_bytes": 1000000000},
    {"id": 2, "replicas": [1, 2, 3], "size_bytes": 1000000000}, {"id": 3, "replicas": [2, 3, 4], "size_bytes": 1000000000}]}]}`

var stopHook = engine.Hooks{Commands: map[ops.HookName]string{ops.HookStop: "stop"}}

func (b *bench) planDecommission(leaving string, options nodes.Decommission) nodes.Decommission {
	b.t.Helper()
	options.Pace = replicas.Pace{Throttle: replicas.DefaultThrottle}
	plan, refusals, err := nodes.PlanDecommission(b.look(), options, ids(leaving))
	if err != nil || len(refusals) > 0 {
		b.t.Fatalf("planning gave %v and %+v", err, refusals)
	}
	return plan
}

// watchStops fails the test if a broker is ever stopped with a replica on it.
func (b *bench) watchStops() {
	b.Misbehave = func(action ops.HookAction) (ops.HookEnd, bool) {
		if held := ops.Usage(b.look())[action.Call().Node.ID].Replicas; held > 0 {
			b.t.Errorf("%s, which holds %d replicas", action, held)
		}
		return ops.HookEnd{}, false
	}
}

func (b *bench) wantGone(leaving string) {
	b.t.Helper()
	for _, id := range ids(leaving) {
		if broker := b.look().Broker(id); broker != nil {
			b.t.Errorf("broker %d is still known: %+v", id, broker)
		}
	}
	if findings := ops.Health(b.look()); len(findings) > 0 {
		b.t.Errorf("the cluster has %+v", findings)
	}
}

func fiveBrokersWith(keys string) string {
	return strings.Replace(fiveBrokers, `"brokers"`, keys+`, "brokers"`, 1)
}

func TestDecommissionHandsOffDrainsStopsAndUnregisters(t *testing.T) {
	for _, leaving := range []string{"4", "4,5"} {
		b := newBench(t, parseCluster(t, fiveBrokers))
		b.watchStops()
		before := throttlesOf(b.look())
		b.onEvent = func(engine.Event) {
			for _, moving := range ops.MovesInProgress(b.look()) {
				if leader := moving.Lookup(b.look()).Leader; slices.Contains(ids(leaving), leader) || !b.look().Broker(4).Cordoned {
					t.Errorf("%s is copied from broker %d, or before the cordon", moving.TopicPartition, leader)
				}
			}
		}
		b.run(b.planDecommission(leaving, nodes.Decommission{Hooks: stopHook}))
		b.wantGone(leaving)
		b.wantThrottles(before)
	}
}

func TestDecommissionSurvivesACrashAnywhere(t *testing.T) {
	dynamic := fiveBrokersWith(`"features": {"metadata.version": 30, "kraft.version": 1},
	  "quorum": {"leader": 4, "voters": [{"id": 1}, {"id": 2}, {"id": 3}, {"id": 4}]}`)
	sweep(t, sweepCase{seed: parseCluster(t, dynamic), begin: func(b *bench) *engine.Run {
		b.watchStops()
		return b.newRun(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}))
	}})
}

func TestElectionsSurviveACrashAnywhere(t *testing.T) {
	sweep(t, sweepCase{seed: parseCluster(t, fiveBrokers), begin: func(b *bench) *engine.Run {
		plan, _ := replicas.PlanElections(b.look(), func(ops.TopicPartition) bool { return true }, ids("4,5"))
		return b.newRun(plan)
	}})
}

func TestReplicasThatLandAtAnyMomentAreMovedToo(t *testing.T) {
	uncordonable := fiveBrokersWith(`"features": {"metadata.version": 25}`)
	for _, step := range []string{"hand-off-elect", "drain", "prove-empty", "elect", "stop-4"} {
		b := newBench(t, parseCluster(t, uncordonable))
		b.watchStops()
		before := throttlesOf(b.look())
		b.onEvent = func(event engine.Event) {
			if event.Type == engine.EventStep && event.Step == step {
				b.AddTopic("late", nil, 1e9, ids("4,1"))
			}
		}
		b.run(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}))
		if b.wantGone("4"); !b.saw(engine.EventWarning, nodes.CodeAmended) {
			t.Errorf("at %s, no amendment was reported", step)
		}
		b.wantThrottles(before)
	}
}

func TestABrokerWithLogsThatKopsCannotSeeIsNeverStopped(t *testing.T) {
	seed := parseCluster(t, fiveBrokers)
	seed.Brokers[4].LogDirs[0].Replicas = 3
	retire := ops.RetireNode{Hook: ops.Hook{Node: &ops.Node{ID: 5, Broker: true}}}
	seed.Asked, seed.Topics = ops.PartHealth, nil
	if findings := ops.Guard(seed, []ops.Action{retire}, ops.Job{}); !hasCode(findings, ops.CodeNotEmpty) {
		t.Errorf("logs on disk gave %+v", findings)
	}
	seed.Brokers[4].LogDirs = nil
	unread := ops.Guard(seed, []ops.Action{retire, ops.Unregister{Broker: 4}}, ops.Job{})
	if !hasCode(unread, ops.CodeNotEmpty) || !hasCode(unread, ops.CodeStillRunning) {
		t.Errorf("unread disks and a running broker gave %+v", unread)
	}
}

func TestADeadBrokerIsDecommissionedWithoutItsHook(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	b.StopBroker(4)
	b.Misbehave = func(action ops.HookAction) (ops.HookEnd, bool) {
		t.Errorf("ran: %s", action)
		return ops.HookEnd{}, false
	}
	b.run(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}))
	b.wantGone("4")
}

func TestAnOnlyCopyOnADeadBrokerBlocks(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	b.AddTopic("lone", nil, 1, ids("4"))
	b.StopBroker(4)
	_, refusals, _ := nodes.PlanDecommission(b.look(), nodes.Decommission{}, ids("4"))
	if !slices.ContainsFunc(refusals, func(f ops.Finding) bool { return f.Subject == "lone-0" }) {
		t.Errorf("the refusal is %+v", refusals)
	}
}

func TestDecommissionPreflight(t *testing.T) {
	voters := func(kraft, ids string) string {
		return fiveBrokersWith(`"features": {"metadata.version": 30, "kraft.version": ` + kraft + `}, "quorum": {"leader": 1, "voters": [` + ids + `]}`)
	}
	for code, cluster := range map[ops.Code]string{
		ops.CodeFixedVoter:      voters("0", `{"id": 1}, {"id": 2}, {"id": 3}, {"id": 4}`),
		ops.CodeQuorumTolerance: voters("1", `{"id": 1}, {"id": 2}, {"id": 4}`),
		ops.CodeNoQuorum:        voters("1", `{"id": 1}, {"id": 2, "lagging": true}, {"id": 4}`),
		ops.CodeHiddenTopics:    fiveBrokersWith(`"hidden_topics": [{"name": "secret", "brokers": [4]}]`),
		nodes.CodeTooFewBrokers: fiveBrokersWith(`"broker_defaults": {"default.replication.factor": "5"}`),
		ops.CodeBrokerDown:      strings.Replace(fiveBrokers, `{"id": 5}`, `{"id": 5, "down": true}`, 1),
		ops.CodeFewerRacks:      strings.Replace(fiveBrokers, `{"id": 4,`, `{"id": 4, "rack": "last",`, 1),
	} {
		t.Run(string(code), func(t *testing.T) {
			b := newBench(t, parseCluster(t, cluster))
			b.wantRefusal(b.planDecommission("4", nodes.Decommission{}), code)
		})
	}
	t.Run("the replica ceiling", func(t *testing.T) {
		b := newBench(t, parseCluster(t, fiveBrokers))
		b.AddTopic("wide", nil, 1, slices.Repeat([][]ops.BrokerID{ids("1,2,3,4"), ids("1,2,3,5"), ids("5,4,1,2")}, 1400)...)
		b.wantRefusal(b.planDecommission("4", nodes.Decommission{}), ops.CodeTooManyReplicas)
	})
	t.Run("a static voter can be drained", func(t *testing.T) {
		b := newBench(t, parseCluster(t, voters("0", `{"id": 1}, {"id": 2}, {"id": 4}`)))
		if b.run(b.planDecommission("4", nodes.Decommission{DrainOnly: true})); ops.Usage(b.look())[4].Replicas > 0 || !b.look().IsUp(4) {
			t.Error("want broker 4 up and empty")
		}
	})
}

func TestUnattendedItWaitsForTheOperatorToStopTheBroker(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	b.engine.Attended = false
	run := b.newRun(b.planDecommission("4", nodes.Decommission{}))
	if ending := b.drive(t.Context(), run, engine.Paused); !strings.Contains(ending.Reason, "stop broker 4") || !b.look().IsUp(4) {
		t.Fatalf("the reason is %q", ending.Reason)
	}
	b.StopBroker(4)
	b.drive(t.Context(), b.reopen(run), engine.Done)
	b.wantGone("4")
}

func TestAStopHookThatDoesNothingIsCaught(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	b.Misbehave = func(ops.HookAction) (ops.HookEnd, bool) { return ops.HookEnd{Outcome: ops.HookSucceeded}, true }
	run := b.newRun(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}))
	if ending := b.drive(t.Context(), run, engine.Failed); !strings.Contains(ending.Reason, "did not go down") || b.look().Broker(4) == nil {
		t.Fatalf("the reason is %q", ending.Reason)
	}
	b.Misbehave = nil
	b.drive(t.Context(), b.reopen(run), engine.Done)
	b.wantGone("4")
}

func TestUndoBeforeTheStopUncordonsAndMovesBack(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	before := b.state()
	b.drive(t.Context(), b.undo(b.run(b.planDecommission("4,5", nodes.Decommission{DrainOnly: true}))), engine.Done)
	b.wantState(before)

	run := b.newRun(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}))
	b.drive(b.interruptAfter(5*time.Second), run, engine.Interrupted)
	run = b.reopen(run)
	run.Abort()
	if b.drive(t.Context(), run, engine.Aborted); b.look().Broker(4).Cordoned {
		t.Error("the abort left the cordon")
	}
	b.drive(t.Context(), b.undo(run), engine.Done)
	b.wantState(before)

	if _, err := PlanUndo(t.Context(), b.Cluster, b.reopen(b.run(b.planDecommission("4", nodes.Decommission{}))), replicas.Pace{}); err == nil {
		t.Error("an undo was planned onto a broker that is gone")
	}
}

func TestAReplacementTakesTheReplicas(t *testing.T) {
	b := newBench(t, parseCluster(t, strings.Replace(fiveBrokers, `{"id": 5}`, `{"id": 5}, {"id": 7}`, 1)))
	if b.run(b.planDecommission("4", nodes.Decommission{ReplaceWith: ids("7")})); ops.Usage(b.look())[7].Replicas != 3 {
		t.Errorf("the brokers hold %v", ops.Usage(b.look()))
	}
}

func TestADrainDoesNotFillOneDiskToSaveTime(t *testing.T) {
	b := newBench(t, parseCluster(t, `{"version": 1, "brokers": [{"id": 1}, {"id": 2}, {"id": 3}]}`))
	b.AddTopic("t", nil, 1e9, slices.Repeat([][]ops.BrokerID{ids("1"), ids("2")}, 20)...)
	if b.run(b.planDecommission("1", nodes.Decommission{})); ops.Usage(b.look())[2].Replicas != 20 {
		t.Errorf("the brokers hold %v", ops.Usage(b.look()))
	}
}

func TestABrokerThatWasDownAtItsStopAndReturnsIsStopped(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	b.onEvent = func(event engine.Event) {
		switch {
		case event.Type != engine.EventStep:
		case event.Step == "stop-4":
			b.StopBroker(4)
		case event.Step == "unregister":
			b.StartBroker(4)
		}
	}
	b.run(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}))
	b.wantGone("4")
}

func TestAnAbortWaitsForAStopThatOutlivedACrash(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	run := b.crashAt(b.newRun(b.planDecommission("4", nodes.Decommission{Hooks: stopHook})), func(event engine.Event) bool {
		return event.Type == engine.EventResult && event.Step == "stop-4"
	})
	run.Abort()
	b.drive(t.Context(), run, engine.Aborted)
	if _, err := PlanUndo(t.Context(), b.Cluster, b.reopen(run), replicas.Pace{}); err == nil {
		t.Error("an undo was planned onto a broker that is being stopped")
	}
}

func TestATopicThatIsCreatedAgainMidDrainHasAPastOfItsOwn(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokersWith(`"features": {"metadata.version": 25}`)))
	b.AddTopic("again", ops.Configs{ops.LeaderReplicasKey: "*"}, 1e9, ids("1,2,4"))
	b.onEvent = func(event engine.Event) {
		if event.Type == engine.EventStep && event.Step == "prove-empty" {
			b.DeleteTopic("again")
			b.AddTopic("again", ops.Configs{ops.FollowerReplicasKey: "0:9"}, 1e9, ids("3,4"))
		}
	}
	run := b.run(b.planDecommission("4", nodes.Decommission{DrainOnly: true}))
	b.onEvent = nil
	b.drive(t.Context(), b.undo(run), engine.Done, engine.Waiver{Code: ops.CodeLeftoverThrottle, Subject: "again"})
	b.wantReplicas("again-0", "3,4")
	if configs := b.look().Topic("again").Configs; len(configs) != 1 || configs[ops.FollowerReplicasKey] != "0:9" {
		t.Errorf("the new topic has %v", configs)
	}
}

func TestAnAmendmentWaitsForARackThatIsDown(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.onEvent = func(event engine.Event) {
		if event.Type == engine.EventStep && event.Step == "prove-empty" {
			b.AddTopic("late", nil, 1e9, ids("4,5,6"))
			b.StopBroker(3)
			b.After(time.Minute, func() { b.StartBroker(3) })
		}
	}
	if b.run(b.planDecommission("6", nodes.Decommission{DrainOnly: true})); !slices.Contains(b.partition("late-0").Replicas, 3) {
		t.Errorf("late-0 is on %v", b.partition("late-0").Replicas)
	}
}

func TestAnOfflinePartitionIsNeverSaidToBeOnNoBroker(t *testing.T) {
	if nodes.DecommissionScope.Parts&ops.PartRecovery == 0 {
		t.Error("a decommission does not read the eligible leader replicas")
	}
	for want, recovery := range map[string]*ops.Recovery{"only current copy is on broker 4": {ELR: ids("4")}, "none of its replicas on 4": {}} {
		b := newBench(t, parseCluster(t, fiveBrokers))
		b.AddTopic("lone", nil, 1, ids("4"))
		b.StopBroker(4)
		s := b.look()
		_, partition := s.Partition(key("lone-0"))
		partition.ISR, partition.Recovery = nil, recovery
		_, refusals, _ := nodes.PlanDecommission(s, nodes.Decommission{}, ids("4"))
		if !slices.ContainsFunc(refusals, func(f ops.Finding) bool { return strings.Contains(f.Detail, want) }) {
			t.Errorf("want %q, got %+v", want, refusals)
		}
	}
}
