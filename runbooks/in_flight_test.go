package runbooks

import (
	"context"
	"testing"
	"time"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

const twoDisks = `{"version": 1, "cluster_id": "test",
 "brokers": [{"id": 1, "log_dirs": [{"path": "/a"}, {"path": "/b"}]}, {"id": 2, "log_dirs": [{"path": "/a"}, {"path": "/b"}]}, {"id": 3}],
 "topics": [{"name": "orders", "id": "first", "partitions": [{"id": 0, "replicas": [1, 2], "size_bytes": 4000000000,
   "logs": [{"broker": 1, "dir": "/a", "size_bytes": 4000000000}, {"broker": 2, "dir": "/a", "size_bytes": 4000000000}]}]}]}`

func diskMove() replicas.Reassign {
	moved := move("orders-0", "1,2", "1,2")
	moved.LogDirs = []string{ops.AnyDir, "/b"}
	return replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle}, Moves: []ops.Move{moved}}
}

// interruptedDiskMove returns a run that has stopped with its copy under way.
func (b *bench) interruptedDiskMove() *engine.Run {
	ctx, interrupt := context.WithCancel(b.t.Context())
	b.After(10*time.Second, interrupt)
	run := b.newRun(diskMove())
	b.drive(ctx, run, engine.Interrupted)
	if !b.partition("orders-0").HasFutureReplica() {
		b.t.Fatal("no copy is under way")
	}
	return b.reopen(run)
}

func TestADiskMoveIsNotDoneWhileItsBrokerIsDown(t *testing.T) {
	b := newBench(t, parseCluster(t, twoDisks))
	if effect := plans.EffectOf(b.look(), diskMove().Moves); effect.LogDirBytes != 4e9 {
		t.Errorf("the preview has %+v", effect)
	}
	b.After(10*time.Second, func() { b.StopBroker(2) })
	run := b.newRun(diskMove())
	if ending := b.drive(t.Context(), run, engine.Paused); !blocks(ending.Findings, ops.CodeTargetDown) {
		t.Errorf("it ended with %+v", ending)
	}
	b.StartBroker(2)
	b.drive(t.Context(), b.reopen(run), engine.Done)
	if dir := b.partition("orders-0").DirOn(2); dir != "/b" {
		t.Errorf("the replica is in %s", dir)
	}
}

func TestAnAbortStopsADiskMoveAtAnyCrash(t *testing.T) {
	seed := parseCluster(t, twoDisks)
	abort := func(b *bench) *engine.Run {
		run := b.interruptedDiskMove()
		run.Abort()
		return run
	}
	b := newBench(t, seed)
	before := b.state()
	b.drive(t.Context(), abort(b), engine.Aborted)
	b.wantState(before)
	sweep(t, sweepCase{seed: seed, begin: abort})
}

func TestADiskMoveIsInFlightForEveryCommand(t *testing.T) {
	b := newBench(t, parseCluster(t, twoDisks))
	b.interruptedDiskMove()
	b.wantRefusal(replicas.PlanClear(b.look(), nil, nil), replicas.CodeThrottleInUse)
	b.wantRefusal(replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle},
		Moves: []ops.Move{move("orders-0", "1,2", "1,3")}}, ops.CodeForeignMoves)
	if advice := ops.Advice(b.look()); !hasCode(advice, ops.CodeMovesInProgress) || hasCode(advice, ops.CodeLeftoverThrottle) {
		t.Errorf("the advice is %+v", advice)
	}

	slower, err := replicas.PlanRate(b.look(), 1e6)
	if err != nil {
		t.Fatal(err)
	}
	b.run(slower)
	if rate := ops.NewThrottleView(b.look()).Of(ops.MovesInProgress(b.look())[0]); rate != 1e6 {
		t.Errorf("the rate is %s", rate)
	}

	cancel := replicas.PlanCancel(b.look(), ops.MovesInProgress(b.look()), nil)
	cordon := ops.SetConfig{Resource: ops.OfBroker(2), Key: ops.CordonKey, To: new("/a")}
	b.meddle(cordon)
	b.wantRefusal(cancel, ops.CodeTargetCordoned)
	b.meddle(cordon.Inverse())
	b.run(cancel)
	if partition := b.partition("orders-0"); partition.IsInFlight() || partition.DirOn(2) != "/a" {
		t.Errorf("the partition is %+v", partition)
	}
}

func TestARunNoticesThatItsDiskMoveWasCancelled(t *testing.T) {
	b := newBench(t, parseCluster(t, twoDisks))
	b.After(10*time.Second, func() { b.meddle(ops.CancelLogMove{TopicPartition: key("orders-0"), Broker: 2, Dir: "/a"}) })
	before := b.state()
	b.drive(t.Context(), b.newRun(diskMove()), engine.Failed)
	b.wantState(before)
}

func TestLeftoverThrottlesRefuseAllButARepair(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.meddle(ops.SetConfig{Resource: ops.OfTopic("clicks"), Key: ops.FollowerReplicasKey, To: new("0:2")})
	b.wantRefusal(oneMove(), ops.CodeLeftoverThrottle)
	b.StopBroker(3)
	b.run(oneMove())
}

func TestTheRateThatAnotherRunLeftIsNotRestoredForGood(t *testing.T) {
	b := newBench(t, parseCluster(t, twoDisks))
	operator, left := b.operator(), b.interruptedDiskMove()
	operator.Target = left.Header.Target
	left.Close()
	must(t, b.Wait(t.Context(), time.Hour))
	back := diskMove()
	back.Moves[0].LogDirs[1] = "/a"
	_, err := operator.Execute(t.Context(), b.reviewWith(operator, back), Consent{})
	wantRefused(t, err, ops.CodeLeftoverThrottle)

	resumed, err := b.store.Open(left.Header.ID)
	must(t, err)
	defer resumed.Close()
	b.drive(t.Context(), resumed, engine.Done)
	_, err = operator.Execute(t.Context(), b.reviewWith(operator, back), Consent{})
	must(t, err)
}

func TestACopyOnABrokerThatIsDownIsNotTakenForNone(t *testing.T) {
	b := newBench(t, parseCluster(t, twoDisks))
	b.interruptedDiskMove()
	b.StopBroker(3)
	if findings := ops.UnseenCopies(b.look(), []string{"orders"}); findings != nil {
		t.Errorf("broker 3 holds no replica, yet: %+v", findings)
	}
	b.StopBroker(2)
	if !hasCode(ops.UnseenCopies(b.look(), []string{"orders"}), ops.CodeUnchecked) {
		t.Error("broker 2 may be copying")
	}
}

func TestARunLeavesThrottlesAloneWhileAnotherHasTheLock(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	before, meanwhile := throttlesOf(b.look()), ""
	b.afterStep("move", func() {
		b.GiveLockTo(&ops.LockHolder{RunID: "other"})
		b.After(time.Minute, func() {
			meanwhile = throttlesOf(b.look())
			b.GiveLockTo(nil)
		})
	})
	b.run(oneMove())
	if after := throttlesOf(b.look()); meanwhile == "" || meanwhile == before || after != before {
		t.Errorf("the throttles were\n%s\nthen\n%s\nthen\n%s", before, meanwhile, after)
	}
}

func TestTheLockCreatesTheOffsetsTopicOnlyWhenThatIsSafe(t *testing.T) {
	seed := parseCluster(t, fourBrokers)
	seed.LacksOffsetsTopic = true
	for i := range seed.Brokers {
		seed.Brokers[i].Settings[ops.OffsetsFactorKey] = ops.Setting{Value: "3", Source: ops.FromStatic}
	}
	b := newBench(t, seed)
	b.StopBroker(3)
	b.wantRefusal(replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle},
		Moves: []ops.Move{move("clicks-0", "1,2", "1,4")}}, ops.CodeUnderReplicated)
	b.run(oneMove())
	if !b.look().LacksOffsetsTopic || !b.saw(engine.EventWarning, engine.CodeLockUnavailable) {
		t.Error("a repair must go ahead without the topic, and say so")
	}

	b = newBench(t, seed)
	b.run(oneMove())
	if b.look().LacksOffsetsTopic || !b.saw(engine.EventWarning, engine.CodeCreatesOffsetsTopic) {
		t.Error("a run on a healthy cluster must create the topic, and say so")
	}

	seed.BrokerDefaults = ops.Configs{ops.MinISRKey: "3"}
	b = newBench(t, seed)
	b.run(oneMove())
	if !b.look().LacksOffsetsTopic {
		t.Error("the run created a topic that no broker's restart would leave writable")
	}
}
