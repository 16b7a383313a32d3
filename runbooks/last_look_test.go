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
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
)

func oneMove() replicas.Reassign {
	return replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle}, Moves: []ops.Move{move("orders-0", "1,2,3", "1,2,4")}}
}

// afterStep makes a change as soon as a step is done.
func (b *bench) afterStep(id string, change func()) {
	b.onEvent = func(event engine.Event) {
		if event.Type == engine.EventStepDone && event.Step == id {
			b.onEvent = nil
			change()
		}
	}
}

func TestARunIsNotDoneIfItsResultHasGone(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.afterStep("elect", func() { b.meddle(move("orders-0", "1,2,4", "2,1,4")) })
	run := b.newRun(oneMove())
	if ending := b.drive(t.Context(), run, engine.Failed); !blocks(ending.Findings, engine.CodeNotAsPlanned) {
		t.Errorf("it ended with %+v", ending)
	}
	b.drive(t.Context(), b.reopen(run), engine.Done, engine.Waiver{Code: engine.CodeNotAsPlanned})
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
	plan, err := replicas.PlanElections(b.look(), func(ops.TopicPartition) bool { return true }, nil)
	if err != nil {
		t.Fatal(err)
	}
	b.afterStep("elect", bounce)
	run := b.newRun(plan)
	b.drive(t.Context(), run, engine.Failed)
	b.drive(t.Context(), b.reopen(run), engine.Done)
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
	ending := b.drive(t.Context(), b.newRun(oneMove()), engine.Done, engine.Waiver{Code: ops.CodeUnderReplicated})
	if len(ending.Findings) != 1 || ending.Findings[0].Code != ops.CodeUnderMinISR || ending.Findings[0].Subject != "orders-0" || ending.Reason == "" {
		t.Errorf("it ended with %+v", ending)
	}
}

func TestARunIsNotDoneUntilItsThrottleIsOffABrokerThatDied(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	throttles := throttlesOf(b.look())
	b.After(5*time.Second, func() { b.StopBroker(3) })
	run := b.newRun(oneMove())
	ending := b.drive(t.Context(), run, engine.Paused)
	if !blocks(ending.Findings, replicas.CodeThrottleLeft) || !slices.Equal(ending.Left, []string{"a throttle of 50 MB/s on broker 3"}) {
		t.Errorf("it ended with %+v", ending)
	}
	b.wantReplicas("orders-0", "1,2,4")
	b.StartBroker(3)
	b.drive(t.Context(), b.reopen(run), engine.Done)
	if got := throttlesOf(b.look()); got != throttles {
		t.Errorf("the throttles are %s, want %s", got, throttles)
	}
}

// stallingJournal lets time pass, and the cluster change, while the first stop is being written.
type stallingJournal struct {
	engine.Journal
	stall func()
}

func (j *stallingJournal) Append(events ...engine.Event) error {
	if stall := j.stall; stall != nil && len(ops.Only[ops.StopNode](events[len(events)-1].Actions)) > 0 {
		j.stall = nil
		stall()
	}
	return j.Journal.Append(events...)
}

func TestAnActionIsGuardedAgainWhenItsSnapshotHasAged(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	run := b.newRun(b.planRestart(splitHooks, "", false))
	first := run.Procedure.(nodes.Restart).Rounds[0][0].ID
	run.Journal = &stallingJournal{run.Journal, func() {
		b.StopBroker(first + 1)
		_ = b.Wait(t.Context(), 17*time.Second)
	}}
	b.engine.StallTimeout = time.Minute
	if ending := b.drive(t.Context(), run, engine.Paused); !blocks(ending.Findings, ops.CodeUnderReplicated) || !b.look().IsUp(first) {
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
			return f.Code == engine.CodeRehearsalFailed && strings.Contains(f.Detail, "orders-0 waits for broker 2, which is down") &&
				!strings.Contains(f.Detail, "15m")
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
	if ending := b.drive(t.Context(), run, engine.Failed); !blocks(ending.Findings, engine.CodeNotAsPlanned) {
		t.Errorf("it ended with %+v", ending)
	}
	b.StartNode(2)
	if err := b.Wait(t.Context(), time.Minute); err != nil {
		t.Fatal(err)
	}
	b.drive(t.Context(), b.reopen(run), engine.Done)
	b.wantStopped("2 3")
}

func TestAResumeDrainsAReplicaThatLandedAtTheEnd(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	run := b.newRun(b.planDecommission("4", nodes.Decommission{DrainOnly: true}))
	b.afterStep("elect", func() { b.AddTopic("late", nil, 1e9, ids("4,1")) })
	b.drive(t.Context(), run, engine.Failed)
	b.drive(t.Context(), b.reopen(run), engine.Done)
	if findings := ops.ProveEmpty(b.look(), 4); findings != nil {
		t.Errorf("broker 4 is not empty: %+v", findings)
	}
}

func TestADecommissionIsNotDoneIfTheBrokerHasComeBack(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	plan := b.planDecommission("4", nodes.Decommission{Hooks: stopHook})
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
	b.run(b.planRoll(nodes.Upgrade{Version: "4.3"}, upgradeHooks, nil))
	run := b.newRun(b.planRoll(nodes.Upgrade{Version: "4.0"}, upgradeHooks, nil))
	b.events = nil
	b.onEvent = func(event engine.Event) {
		if event.Type == engine.EventStep && event.Step == "roll" {
			b.meddle(ops.Finalize{Feature: "share.version", To: 1})
		}
	}
	if ending := b.drive(t.Context(), run, engine.Refused); !blocks(ending.Findings, nodes.CodeUnsupportedJump) {
		t.Errorf("it ended with %+v", ending)
	}
	b.wantStopped("")
}
