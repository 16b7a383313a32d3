package runbooks

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"kops/ops"
	"kops/ops/sim"
)

func oneMove() Reassign {
	return Reassign{Pace: Pace{Throttle: DefaultThrottle}, Moves: []ops.Move{move("orders-0", "1,2,3", "1,2,4")}}
}

// afterStep makes a change as soon as a step is done.
func (b *bench) afterStep(id string, change func()) {
	b.onEvent = func(event Event) {
		if event.Type == EventStepDone && event.Step == id {
			b.onEvent = nil
			change()
		}
	}
}

func TestARunIsNotDoneIfItsResultHasGone(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.afterStep("elect", func() { b.meddle(move("orders-0", "1,2,4", "2,1,4")) })
	run := b.newRun(oneMove())
	if ending := b.drive(t.Context(), run, Failed); !blocks(ending.Findings, CodeNotAsPlanned) {
		t.Errorf("it ended with %+v", ending)
	}
	b.drive(t.Context(), b.reopen(run), Done, Waiver{Code: CodeNotAsPlanned})
}

func TestAResumeHoldsElectionsAgainThatWereLost(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	bounce := func() {
		b.StopBroker(1)
		b.StartBroker(1)
		if err := b.Wait(t.Context(), time.Minute); err != nil {
			t.Fatal(err)
		}
	}
	bounce()
	plan, err := PlanElections(b.look(), func(ops.TopicPartition) bool { return true }, nil)
	if err != nil {
		t.Fatal(err)
	}
	b.afterStep("elect", bounce)
	run := b.newRun(plan)
	b.drive(t.Context(), run, Failed)
	b.drive(t.Context(), b.reopen(run), Done)
	if leader := b.partition("orders-0").Leader; leader != 1 {
		t.Errorf("the leader is %d", leader)
	}
}

func TestARunReportsOnlyTroubleThatIsNew(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.Lag(key("clicks-0"), 2)
	b.afterStep("move", func() {
		b.Lag(key("orders-0"), 2)
		b.Lag(key("orders-0"), 4)
	})
	ending := b.drive(t.Context(), b.newRun(oneMove()), Done, Waiver{Code: ops.CodeUnderReplicated})
	if len(ending.Findings) != 1 || ending.Findings[0].Code != ops.CodeUnderMinISR || ending.Findings[0].Subject != "orders-0" || ending.Reason == "" {
		t.Errorf("it ended with %+v", ending)
	}
}

func TestARunIsNotDoneUntilItsThrottleIsOffABrokerThatDied(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	throttles := throttlesOf(b.look())
	b.After(5*time.Second, func() { b.StopBroker(3) })
	run := b.newRun(oneMove())
	ending := b.drive(t.Context(), run, Paused)
	if !blocks(ending.Findings, CodeThrottleLeft) || !slices.Equal(ending.Left, []string{"a throttle of 50 MB/s on broker 3"}) {
		t.Errorf("it ended with %+v", ending)
	}
	b.wantReplicas("orders-0", "1,2,4")
	b.StartBroker(3)
	b.drive(t.Context(), b.reopen(run), Done)
	if got := throttlesOf(b.look()); got != throttles {
		t.Errorf("the throttles are %s, want %s", got, throttles)
	}
}

// stallingJournal lets time pass, and the cluster change, while the first stop is being written.
type stallingJournal struct {
	journal
	stall func()
}

func (j *stallingJournal) append(events ...Event) error {
	if stall := j.stall; stall != nil && len(ops.Only[ops.StopNode](events[len(events)-1].Actions)) > 0 {
		j.stall = nil
		stall()
	}
	return j.journal.append(events...)
}

func TestAnActionIsGuardedAgainWhenItsSnapshotHasAged(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	run := b.newRun(b.planRestart(splitHooks, "", false))
	first := run.Procedure.(Restart).Rounds[0][0].ID
	run.journal = &stallingJournal{run.journal, func() {
		b.StopBroker(first + 1)
		_ = b.Wait(t.Context(), 17*time.Second)
	}}
	b.engine.StallTimeout = time.Minute
	if ending := b.drive(t.Context(), run, Paused); !blocks(ending.Findings, ops.CodeUnderReplicated) || !b.look().IsUp(first) {
		t.Errorf("it ended with %+v, and broker %d must still be up", ending, first)
	}
}

// slowReads takes this long over every read.
type slowReads struct {
	ops.Cluster
	takes time.Duration
}

func (c slowReads) Observe(ctx context.Context, scope ops.Scope) (*ops.Snapshot, error) {
	if err := c.Wait(ctx, c.takes); err != nil {
		return nil, err
	}
	return c.Cluster.Observe(ctx, scope)
}

func TestAClusterThatIsAlwaysSlowToReadCanStillBeChanged(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.LongestJump = time.Millisecond
	b.engine.Cluster = slowReads{b.Cluster, 20 * time.Second}
	b.run(oneMove())
	b.wantReplicas("orders-0", "1,2,4")
}

func TestAMoveEndsByTheRuleOfTheControllersBinaries(t *testing.T) {
	for _, c := range []struct {
		finalized, binaries int16
		hangs               bool
	}{{19, 19, false}, {19, 25, true}, {25, 30, false}, {19, 0, true}, {30, 0, false}} {
		seed := parseCluster(t, fourBrokers)
		seed.Features[ops.MetadataVersion] = c.finalized
		for i := range seed.Quorum.Voters {
			seed.Quorum.Voters[i].MaxMetadataVersion = c.binaries
		}
		b := newBench(t, seed)
		b.StopBroker(2)
		b.StopBroker(3)
		review := b.review(b.newRun(oneMove()))
		named := slices.ContainsFunc(review.Findings, func(f ops.Finding) bool {
			return f.Code == CodeRehearsalFailed && strings.Contains(f.Detail, "orders-0 waits for broker 2, which is down") && !strings.Contains(f.Detail, "15m")
		})
		if review.Refused != c.hangs || named != c.hangs {
			t.Errorf("%+v gave %+v", c, review.Findings)
		}
	}
}

func TestARestartIsNotDoneIfANodeHasDiedSinceItsTurn(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.afterStep("roll", func() { b.StopNode(2) })
	run := b.newRun(b.planRestart(splitHooks, "2,3", false))
	if ending := b.drive(t.Context(), run, Failed); !blocks(ending.Findings, CodeNotAsPlanned) {
		t.Errorf("it ended with %+v", ending)
	}
	b.StartNode(2)
	if err := b.Wait(t.Context(), time.Minute); err != nil {
		t.Fatal(err)
	}
	b.drive(t.Context(), b.reopen(run), Done)
	b.wantStopped("2 3")
}

func TestADecommissionIsNotDoneIfTheBrokerHasComeBack(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	plan := b.planDecommission("4", Decommission{Hooks: stopHook})
	before := sim.Clone(b.look())
	run := b.run(plan)
	if findings := plan.Verify(b.look(), run.History()); len(findings) > 0 {
		t.Errorf("a broker that has gone gave %+v", findings)
	}
	if findings := plan.Verify(before, run.History()); !blocks(findings, ops.CodeStillRunning) || !blocks(findings, ops.CodeNotEmpty) {
		t.Errorf("a broker that serves gave %+v", findings)
	}
}

func TestARollbackStopsOnceSomeoneFinalizesAFeatureThatItsReleaseLacks(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.run(b.planRoll(Upgrade{Version: "4.3"}, upgradeHooks, nil))
	run := b.newRun(b.planRoll(Upgrade{Version: "4.0"}, upgradeHooks, nil))
	b.events = nil
	b.onEvent = func(event Event) {
		if event.Type == EventStep && event.Step == "roll" {
			b.meddle(ops.Finalize{Feature: "share.version", To: 1})
		}
	}
	if ending := b.drive(t.Context(), run, Refused); !blocks(ending.Findings, CodeUnsupportedJump) {
		t.Errorf("it ended with %+v", ending)
	}
	b.wantStopped("")
}
