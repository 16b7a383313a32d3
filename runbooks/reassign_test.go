package runbooks

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"kops/ops"
	"kops/ops/sim"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

// expansion takes one move at a time, so that there is always more to start.
func expansion() replicas.Reassign {
	return replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle, MaxMoves: 1}, Moves: []ops.Move{
		move("clicks-0", "1,2", "2,1"),
		move("clicks-1", "2,3", "4,2"),
		move("orders-0", "1,2,3", "4,3,2"),
		move("orders-1", "2,3,1", "2,4,1"),
	}}
}

func throttlesOf(s *ops.Snapshot) string {
	var set []string
	for _, throttle := range ops.Throttles(s) {
		set = append(set, throttle.String())
	}
	return strings.Join(set, "\n")
}

func (b *bench) wantThrottles(want string) {
	b.t.Helper()
	if got := throttlesOf(b.look()); got != want {
		b.t.Fatalf("the throttles are\n%s\nwant\n%s", got, want)
	}
}

func (b *bench) rateOn(id ops.BrokerID) ops.Rate {
	return ops.RateOf(b.look().Broker(id).Configs.Value(ops.FollowerRateKey))
}

// interruptAfter returns a context that ends after some simulated time.
func (b *bench) interruptAfter(delay time.Duration) context.Context {
	ctx, interrupt := context.WithCancel(b.t.Context())
	b.After(delay, interrupt)
	return ctx
}

func TestReassignMovesElectsAndRestoresThrottles(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	before, begin := throttlesOf(b.look()), b.Now()
	b.onEvent = func(engine.Event) {
		s := b.look()
		for _, moving := range ops.MovesInProgress(s) {
			if rate := ops.NewThrottleView(s).Of(moving); rate != replicas.DefaultThrottle {
				t.Errorf("%s runs at %s", moving, rate)
			}
		}
		if moving := len(ops.MovesInProgress(s)); moving > 1 {
			t.Errorf("%d moves to broker 4 are in flight, and the limit is 1", moving)
		}
	}
	b.run(expansion())
	for _, planned := range expansion().Moves {
		b.wantReplicas(planned.TopicPartition.String(), ops.JoinBrokers(planned.To))
		if leader := b.partition(planned.TopicPartition.String()).Leader; leader != planned.To[0] {
			t.Errorf("%s is led by %d", planned.TopicPartition, leader)
		}
	}
	b.wantThrottles(before)
	if took, limit := b.Now().Sub(begin), 110*time.Second; took < limit || took > limit*11/10 {
		t.Errorf("5.5 GB at 50 MB/s took %s", took)
	}
}

func TestUndoBringsBackTheExactCluster(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	before := b.state()
	b.drive(t.Context(), b.undo(b.run(expansion())), engine.Done)
	b.wantState(before)
}

func TestUndoRefusesAPartitionThatSomeoneHasMovedSince(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	run := b.run(expansion())
	b.meddle(move("orders-0", "4,3,2", "2,3,4"))
	b.wantRefusal(b.undo(run).Procedure, ops.CodePartitionChanged)
}

func TestReassignSurvivesACrashAnywhere(t *testing.T) {
	seed := parseCluster(t, fourBrokers)
	interrupted := func(b *bench) *engine.Run {
		run := b.newRun(expansion())
		b.drive(b.interruptAfter(30*time.Second), run, engine.Interrupted)
		return b.reopen(run)
	}
	for name, begin := range map[string]func(*bench) *engine.Run{
		"execute": func(b *bench) *engine.Run { return b.newRun(expansion()) },
		"undo":    func(b *bench) *engine.Run { return b.undo(b.run(expansion())) },
		"abort": func(b *bench) *engine.Run {
			run := interrupted(b)
			run.Abort()
			return run
		},
		"cancel": func(b *bench) *engine.Run {
			known := replicas.AttemptedMoves(interrupted(b).History())
			return b.newRun(replicas.PlanCancel(b.look(), ops.MovesInProgress(b.look()), known))
		},
		"clear": func(b *bench) *engine.Run { return b.newRun(replicas.PlanClear(b.look(), nil, nil)) },
	} {
		t.Run(name, func(t *testing.T) { sweep(t, sweepCase{seed: seed, begin: begin}) })
	}
}

func TestInterruptLeavesMovesUnderTheirThrottle(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	before, run := throttlesOf(b.look()), b.newRun(expansion())
	ending := b.drive(b.interruptAfter(30*time.Second), run, engine.Interrupted)
	moving := ops.MovesInProgress(b.look())
	if len(moving) != 1 || ops.NewThrottleView(b.look()).Of(moving[0]) != replicas.DefaultThrottle || len(ending.Left) != 1 {
		t.Fatalf("moving: %v; left: %v", moving, ending.Left)
	}
	b.drive(t.Context(), b.reopen(run), engine.Done)
	b.wantThrottles(before)
}

func TestAbortCancelsItsOwnMovesAndKeepsFinishedOnes(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	before, run := throttlesOf(b.look()), b.newRun(replicas.Reassign{Pace: expansion().Pace, Moves: expansion().Moves[:3]})
	b.drive(b.interruptAfter(20*time.Second), run, engine.Interrupted)
	b.meddle(move("orders-2", "3,1,2", "3,1,4"))
	run = b.reopen(run)
	run.Abort()
	b.drive(t.Context(), run, engine.Aborted)
	b.wantReplicas("clicks-0", "2,1")
	b.wantReplicas("orders-0", "1,2,3")
	if !b.partition("orders-2").IsMoving() {
		t.Error("the abort cancelled someone else's move")
	}
	if b.look().Topic("orders").Configs[ops.FollowerReplicasKey] != "" || !strings.Contains(before, "2:3, 0:1") {
		t.Error("the abort left its entries in the throttle list")
	}
}

func TestARunNoticesItsMoveBeingCancelled(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	before, run := throttlesOf(b.look()), b.newRun(expansion())
	b.After(5*time.Second, func() { b.meddle(cancelsOf(ops.MovesInProgress(b.look()))...) })
	if ending := b.drive(t.Context(), run, engine.Failed); !strings.Contains(ending.Reason, "cancelled") {
		t.Errorf("the reason is %q", ending.Reason)
	}
	b.wantThrottles(before)
	if !slices.Contains(b.partition("orders-0").Replicas, 1) || slices.Contains(b.partition("orders-1").Replicas, 4) ||
		slices.Contains(b.partition("clicks-1").Replicas, 4) {
		t.Error("the run went on after the cancellation")
	}
	b.drive(t.Context(), b.reopen(run), engine.Done)
	b.wantReplicas("orders-0", "4,3,2")
	b.wantThrottles(before)
}

func TestARunLeavesOutATopicThatIsCreatedAgain(t *testing.T) {
	b, plan := newBench(t, parseCluster(t, fourBrokers)), expansion()
	plan.Moves[2].TopicID, plan.Moves[3].TopicID = "first", "first"
	b.After(15*time.Second, func() {
		b.DeleteTopic("orders")
		b.AddTopic("orders", nil, 1000, ids("1,2,3"), ids("2,3,1"))
	})
	b.run(plan)
	b.wantReplicas("orders-0", "1,2,3")
	b.wantReplicas("orders-1", "2,3,1")
	if configs := b.look().Topic("orders").Configs; !b.saw(engine.EventWarning, replicas.CodeTopicGone) || len(configs) > 0 {
		t.Errorf("want a warning and an untouched new topic, which has %v", configs)
	}
}

func TestTroubleHoldsNewMovesAndLowersTheRate(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.After(2*time.Second, func() { b.Lag(key("orders-2"), 1) })
	b.After(10*time.Minute, func() {
		if rate := b.rateOn(4); rate >= replicas.DefaultThrottle {
			t.Errorf("the rate is still %s", rate)
		}
		if held := ops.Usage(b.look())[4].Replicas; held != 1 {
			t.Errorf("broker 4 has %d replicas; only the move that was in flight may have ended", held)
		}
		b.CatchUp(key("orders-2"), 1)
	})
	b.After(10*time.Minute+20*time.Second, func() {
		if rate := b.rateOn(4); rate != replicas.DefaultThrottle {
			t.Errorf("after recovery the rate is %s", rate)
		}
	})
	b.run(expansion())
	if !b.saw(engine.EventPaused, ops.CodeUnderReplicated) || !b.saw(engine.EventWarning, replicas.CodeThrottleLowered) {
		t.Error("the run did not say that it paused and slowed")
	}
}

func TestARunThatStallsRestoresThrottlesAndCanResume(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	before, run := throttlesOf(b.look()), b.newRun(expansion())
	b.After(2*time.Second, func() { b.Lag(key("orders-2"), 1) })
	if ending := b.drive(t.Context(), run, engine.Paused); !hasCode(ending.Findings, ops.CodeUnderReplicated) {
		t.Errorf("the ending has %+v", ending.Findings)
	}
	b.wantThrottles(before)
	b.CatchUp(key("orders-2"), 1)
	b.drive(t.Context(), b.reopen(run), engine.Done)
	b.wantThrottles(before)
}

func TestARunAdoptsARateFromAnotherTerminal(t *testing.T) {
	for _, throttle := range []ops.Rate{replicas.DefaultThrottle, ops.Unlimited} {
		b, plan := newBench(t, parseCluster(t, fourBrokers)), expansion()
		before := throttlesOf(b.look())
		plan.Pace.Throttle = throttle
		b.After(time.Second, func() {
			change, err := replicas.PlanRate(b.look(), 5e6)
			if err != nil {
				t.Fatal(err)
			}
			b.meddle(ops.Batch(change.Changes)...)
		})
		checked := false
		b.After(12*time.Minute, func() {
			moving := ops.MovesInProgress(b.look())
			checked = len(moving) == 1 && ops.NewThrottleView(b.look()).Of(moving[0]) == 5e6
		})
		b.run(plan)
		if !checked {
			t.Errorf("from %s, later moves did not run at the new rate", throttle)
		}
		b.wantThrottles(before)
	}
}

func TestARunPutsBackAThrottleThatIsWiped(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.After(5*time.Second, func() { b.meddle(ops.Batch(ops.Throttles(b.look()))...) })
	checked := false
	b.After(12*time.Second, func() {
		moving := ops.MovesInProgress(b.look())
		checked = len(moving) == 1 && ops.NewThrottleView(b.look()).Of(moving[0]) == replicas.DefaultThrottle
	})
	if b.run(expansion()); !checked {
		t.Error("the move ran on with no throttle")
	}
}

func TestADeadBrokersReplicasAreReplacedUnderAThrottle(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.StopBroker(3)
	b.run(replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle}, Moves: []ops.Move{move("orders-0", "1,2,3", "1,2,4")}})
	b.wantReplicas("orders-0", "1,2,4")
}

func TestASecondOperatorIsRefusedAndALostLockPauses(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	other := &ops.LockHolder{RunID: "other", Operator: "someone@elsewhere"}
	b.GiveLockTo(other)
	b.wantRefusal(expansion(), engine.CodeLocked)
	b.GiveLockTo(nil)
	b.After(2*time.Second, func() { b.GiveLockTo(other) })
	b.After(5*time.Minute, func() {
		if held := ops.Usage(b.look())[4].Replicas; held != 1 {
			t.Errorf("broker 4 got %d replicas without the lock", held)
		}
		b.GiveLockTo(nil)
	})
	if b.run(expansion()); !b.saw(engine.EventPaused, engine.CodeLocked) {
		t.Error("the run did not pause")
	}
}

func TestAWaiverCoversOnlyTheSubjectsThatHadTheFinding(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.Lag(key("orders-2"), 1)
	b.wantRefusal(expansion(), ops.CodeUnderReplicated)
	b.After(2*time.Second, func() { b.Lag(key("clicks-0"), 2) })
	ending := b.drive(t.Context(), b.newRun(expansion()), engine.Paused, engine.Waiver{Code: ops.CodeUnderReplicated})
	if len(ending.Findings) != 1 || ending.Findings[0].Subject != "clicks-0" {
		t.Errorf("the run stopped on %+v", ending.Findings)
	}
}

func TestAThrottleThatWritesWouldOutrunIsRefused(t *testing.T) {
	seed := parseCluster(t, fourBrokers)
	seed.Topic("orders").Partitions[0].WriteRate = 20e6 // three followers make 60 MB/s
	newBench(t, seed).wantRefusal(expansion(), replicas.CodeThrottleOutrun)
}

func TestADiskThatFillsMidRunPausesIt(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.After(2*time.Second, func() { b.AddTopic("big", nil, 88e9, ids("4")) })
	if ending := b.drive(t.Context(), b.newRun(expansion()), engine.Paused); !hasCode(ending.Findings, ops.CodeDiskFull) {
		t.Errorf("the run stopped on %+v", ending.Findings)
	}
}

func TestLogDirsArePlacedAndUndone(t *testing.T) {
	b := newBench(t, parseCluster(t, `{"version": 1, "brokers": [
	  {"id": 1, "log_dirs": [{"path": "/a"}, {"path": "/b"}]}, {"id": 2}, {"id": 3, "log_dirs": [{"path": "/a"}, {"path": "/b"}]}],
	  "topics": [{"name": "t", "partitions": [{"id": 0, "replicas": [1, 2], "size_bytes": 1000000000}]}]}`))
	planned := move("t-0", "1,2", "1,3")
	planned.LogDirs = []string{"/b", "/b"}
	run := b.run(replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle}, Moves: []ops.Move{planned}})
	if p := b.partition("t-0"); p.DirOn(1) != "/b" || p.DirOn(3) != "/b" {
		t.Fatalf("the logs are %+v", p.Logs)
	}
	b.wantThrottles("")
	b.drive(t.Context(), b.undo(run), engine.Done)
	if b.wantReplicas("t-0", "1,2"); b.partition("t-0").DirOn(1) != "/a" {
		t.Errorf("after the undo the logs are %+v", b.partition("t-0").Logs)
	}
}

func TestThrottlesInUseAreNotCleared(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.drive(b.interruptAfter(5*time.Second), b.newRun(expansion()), engine.Interrupted)
	b.wantRefusal(replicas.PlanClear(b.look(), nil, nil), replicas.CodeThrottleInUse)
}

func TestAWideTopicStaysWithinKafkasLimitOnLists(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.AddTopic("wide", nil, 1000, slices.Repeat([][]ops.BrokerID{ids("1,2,3")}, 3000)...)
	plan := replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle, MaxMoves: 3000}}
	for i := range int32(3000) {
		plan.Moves = append(plan.Moves, ops.Move{TopicPartition: ops.TopicPartition{Topic: "wide", Partition: i}, From: ids("1,2,3"), To: ids("1,2,4")})
	}
	b.run(plan)
	b.wantReplicas("wide-2999", "1,2,4")
}

func TestAThrottleIsReportedLeftWhicheverRateItIs(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.meddle(ops.SetConfig{Resource: ops.OfBroker(3), Key: ops.FollowerRateKey, To: replicas.DefaultThrottle.Value()})
	b.After(5*time.Second, func() { b.StopBroker(3) })
	run := b.newRun(replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle}, Moves: []ops.Move{move("orders-0", "1,2,3", "1,2,4")}})
	if ending := b.drive(t.Context(), run, engine.Paused); !slices.Equal(ending.Left, []string{"a throttle of 50 MB/s on broker 3"}) {
		t.Errorf("left: %v", ending.Left)
	}
}

// lateMoves gives no answer to a move, and makes it a moment later.
type lateMoves struct {
	*sim.Cluster
	sent func()
}

func (l lateMoves) Apply(ctx context.Context, actions []ops.Action) []ops.Result {
	if len(ops.Only[ops.Move](actions)) == 0 {
		return l.Cluster.Apply(ctx, actions)
	}
	l.After(time.Second, func() { l.Cluster.Apply(ctx, actions) })
	l.sent()
	return slices.Repeat([]ops.Result{{Outcome: ops.Unknown}}, len(actions))
}

func TestAnInterruptKeepsTheThrottleOfAMoveThatWasNotAnswered(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	ctx, interrupt := context.WithCancel(t.Context())
	b.engine.Cluster = lateMoves{b.Cluster, interrupt}
	b.drive(ctx, b.newRun(replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle}, Moves: []ops.Move{move("orders-0", "1,2,3", "1,2,4")}}),
		engine.Interrupted)
	if err := b.Wait(t.Context(), time.Second); err != nil {
		t.Fatal(err)
	}
	if moving := ops.MovesInProgress(b.look()); len(moving) != 1 || ops.NewThrottleView(b.look()).Of(moving[0]) != replicas.DefaultThrottle {
		t.Errorf("want one move under its throttle, got %v with\n%s", moving, throttlesOf(b.look()))
	}
}
