package runbooks

import (
	"context"
	"strings"
	"testing"
	"time"

	"kops/ops"
	"kops/plans/offsets"
	"kops/runbooks/engine"
	"kops/runbooks/groups"
)

// withBilling has a group with two commits in orders, and none in orders-2.
func withBilling(t *testing.T) *ops.Snapshot {
	seed := parseCluster(t, fourBrokers)
	seed.Groups = []ops.Group{{Name: "billing", Type: "classic", State: "Empty", Offsets: map[ops.TopicPartition]ops.Commit{
		key("orders-0"): {Offset: 500, Metadata: "kept"}, key("orders-1"): {Offset: 600},
	}}}
	return seed
}

func (b *bench) resetPlanner(mode offsets.Mode, number int64) groups.ResetPlanner {
	request := offsets.Request{Groups: []string{"billing"}, Mode: mode, Number: number}
	if mode != offsets.ShiftBy {
		request.Topics = []offsets.TopicChoice{{Pattern: "orders"}}
	}
	return groups.ResetPlanner{Request: request, QuietPeriod: groups.DefaultQuietPeriod,
		Cluster: b.Cluster, Observe: func(scope ops.Scope) (*ops.Snapshot, error) {
			return b.Observe(b.t.Context(), scope)
		}}
}

func (b *bench) planReset(mode offsets.Mode, number int64) groups.ResetOffsets {
	b.t.Helper()
	planned, err := b.resetPlanner(mode, number).Plan(b.t.Context())
	if err != nil || planned.Refusals != nil {
		b.t.Fatal(err, planned.Refusals)
	}
	return planned.Reset
}

func (b *bench) consumerCommits(partition string, commit ops.Commit) {
	b.EditGroup("billing", func(g *ops.Group) { g.Offsets[key(partition)] = commit })
}

func (b *bench) setMembers(count int) {
	b.EditGroup("billing", func(g *ops.Group) { g.Members = make([]ops.Member, count) })
}

func (b *bench) wantPositions(want string) {
	b.t.Helper()
	var got []string
	for _, name := range []string{"orders-0", "orders-1", "orders-2"} {
		got = append(got, ops.ShowPosition(b.look().Group("billing").Position(key(name))))
	}
	if strings.Join(got, " ") != want {
		b.t.Fatalf("billing is at %v, want %s", got, want)
	}
}

func TestResetSurvivesCrashes(t *testing.T) {
	t.Run("shift", func(t *testing.T) {
		sweep(t, sweepCase{seed: withBilling(t), begin: func(b *bench) *engine.Run { return b.newRun(b.planReset(offsets.ShiftBy, -100)) }})
	})
	t.Run("undo", func(t *testing.T) {
		sweep(t, sweepCase{seed: withBilling(t), begin: func(b *bench) *engine.Run { return b.undo(b.run(b.planReset(offsets.ToLatest, 0))) }})
	})
}

// Each of these happens after the preview: before the run, during its quiet period, and before an undo.
var commitHazards = map[ops.Code]func(*bench){
	ops.CodeActiveGroup:   func(b *bench) { b.setMembers(1) },
	ops.CodeCommitPending: func(b *bench) { b.consumerCommits("clicks-0", ops.Commit{Offset: -1, Pending: true}) },
	ops.CodePositionMoved: func(b *bench) { b.consumerCommits("orders-1", ops.Commit{Offset: 601}) },
	ops.CodeOutsideLog:    func(b *bench) { b.SetLogRange(key("orders-0"), 700, 1000) },
	ops.CodeOffline:       func(b *bench) { b.StopBroker(1); b.StopBroker(2); b.StopBroker(3) },
}

func TestCommitsAreGuardedAtEveryMoment(t *testing.T) {
	for code, hazard := range commitHazards {
		t.Run(string(code), func(t *testing.T) {
			b := newBench(t, withBilling(t))
			reset := b.planReset(offsets.ToOffset, 100)
			hazard(b)
			b.wantRefusal(reset, code)

			b = newBench(t, withBilling(t))
			b.engine.StallTimeout = time.Minute
			b.After(groups.DefaultQuietPeriod-time.Millisecond, func() { hazard(b) })
			run := b.newRun(reset)
			if ending, _ := b.engine.Execute(t.Context(), run, engine.Approval{}); !hasCode(ending.Findings, code) || run.History().HasActed() {
				t.Fatalf("the run ended %+v", ending)
			}

			b = newBench(t, withBilling(t))
			run = b.run(reset)
			hazard(b)
			b.wantRefusal(b.undo(run).Procedure, code)
		})
	}
}

func TestResetRefusesInvalidPlans(t *testing.T) {
	for _, c := range []struct {
		code ops.Code
		edit func(*offsets.Change)
	}{
		{ops.CodeInvalidPlan, func(c *offsets.Change) { c.To, c.MayLeaveLog = &ops.Commit{Offset: -1}, true }},
		{ops.CodeInvalidPlan, func(c *offsets.Change) { c.Group, c.From, c.CreatesGroup = ops.LockGroup, nil, true }},
		{ops.CodeInvalidPlan, func(c *offsets.Change) { c.Partition = 9 }},
		{ops.CodeInvalidPlan, func(c *offsets.Change) { c.Partition, c.From = 2, nil }},
		{ops.CodeUnknownGroup, func(c *offsets.Change) { c.Group, c.From = "other", nil }},
		{ops.CodePartitionChanged, func(c *offsets.Change) { c.TopicID = "earlier" }},
		{ops.CodeOutsideLog, func(c *offsets.Change) { c.To = &ops.Commit{Offset: 1001} }},
	} {
		b := newBench(t, withBilling(t))
		reset := b.planReset(offsets.ToOffset, 100)
		c.edit(&reset.Changes[0])
		b.wantRefusal(reset, c.code)
	}
}

func TestOnlyGapsInSelectedPartitionsBlock(t *testing.T) {
	seed := withBilling(t)
	reset := newBench(t, seed).planReset(offsets.ShiftBy, 1)
	seed.Gaps = []ops.Gap{{Part: ops.PartOffsets, Subject: "orders-2", Reason: "no answer"}}
	newBench(t, seed).run(reset)
	seed.Gaps[0].Subject = "orders-1"
	newBench(t, seed).wantRefusal(reset, ops.CodeUnchecked)
}

func TestQuietPeriodSeesOutsideCommits(t *testing.T) {
	stranger := func(b *bench) {
		b.After(5*time.Second, func() { b.consumerCommits("clicks-0", ops.Commit{Offset: b.Now().Unix() % 1000}) })
	}
	wantStopped := func(b *bench, run *engine.Run) {
		t.Helper()
		stranger(b)
		if ending := b.drive(t.Context(), run, engine.Refused); !hasCode(ending.Findings, groups.CodeOutsideCommits) {
			t.Fatalf("the run ended %+v", ending)
		}
	}
	b := newBench(t, withBilling(t))
	run := b.newRun(b.planReset(offsets.ToLatest, 0))
	wantStopped(b, run)

	// The quiet period ends, and the run is stopped before it commits. The resumed run must watch again.
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	b.onEvent = func(event engine.Event) {
		if event.Step == "commit" {
			stop()
		}
	}
	run = b.reopen(run)
	b.drive(ctx, run, engine.Interrupted)
	run = b.reopen(run)
	wantStopped(b, run)
	b.wantPositions("500 600 none")

	run = b.reopen(run)
	b.drive(t.Context(), run, engine.Done)
	wantStopped(b, b.undo(run))
	b.wantPositions("1000 1000 1000")
}

func TestQuietPeriodBeginsAgainAfterAMemberLeaves(t *testing.T) {
	b := newBench(t, withBilling(t))
	began := b.Now()
	b.After(3*time.Second, func() { b.setMembers(1) })
	b.After(time.Minute, func() { b.setMembers(0) })
	b.run(b.planReset(offsets.ToLatest, 0))
	if took := b.Now().Sub(began); took < time.Minute+groups.DefaultQuietPeriod || !b.saw(engine.EventPaused, ops.CodeActiveGroup) {
		t.Fatalf("the run took %s", took)
	}
}

func TestResumeDoesNotReplayTwice(t *testing.T) {
	b := newBench(t, withBilling(t))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	b.onEvent = func(event engine.Event) {
		if event.Type == engine.EventResult {
			b.consumerCommits("orders-1", ops.Commit{Offset: 600}) // it replays all the way back
			stop()
		}
	}
	run := b.newRun(b.planReset(offsets.ShiftBy, -100))
	b.drive(ctx, run, engine.Interrupted)
	if ending := b.drive(t.Context(), b.reopen(run), engine.Failed); !strings.Contains(ending.Reason, "billing/orders-1 is at 600") {
		t.Fatalf("the run ended %+v", ending)
	}
	b.wantPositions("400 600 none")
}

func TestPartialFailureIsAFailure(t *testing.T) {
	b := newBench(t, withBilling(t))
	before, reset := b.state(), b.planReset(offsets.ToLatest, 0)
	reset.Changes[1].To.Metadata = strings.Repeat("x", 5000)
	run := b.newRun(reset)
	b.drive(t.Context(), run, engine.Failed)
	if outcomes := reset.Outcomes(b.look(), run.History()); !outcomes[0].OK || outcomes[1].OK || !strings.HasPrefix(outcomes[1].Result, "rejected") {
		t.Fatalf("the outcomes are %+v", outcomes)
	}
	b.drive(t.Context(), b.undo(run), engine.Done)
	b.wantState(before)
}

func TestUndoRestoresMetadataAbsenceAndAnExpiredOffset(t *testing.T) {
	b := newBench(t, withBilling(t))
	b.SetLogRange(key("orders-1"), 650, 1000)
	reset := b.planReset(offsets.ToEarliest, 0)
	b.SetLogRange(key("orders-1"), 700, 1000)
	before, run := b.state(), b.run(reset)
	if b.wantPositions("0 700 0"); !b.saw(engine.EventWarning, groups.CodeFollowedStart) {
		t.Fatal("the run did not say that it followed the start")
	}
	b.drive(t.Context(), b.undo(run), engine.Done)
	b.wantState(before)
}

func TestAWaivedMoveIsJournalledAsFound(t *testing.T) {
	b := newBench(t, withBilling(t))
	reset := b.planReset(offsets.ToLatest, 0)
	b.consumerCommits("orders-1", ops.Commit{Offset: 777})
	b.drive(t.Context(), b.undo(b.run(reset, engine.Waiver{Code: ops.CodePositionMoved})), engine.Done)
	b.wantPositions("500 777 none")
}

func TestWaitInactivePreviewsAfterTheWait(t *testing.T) {
	b := newBench(t, withBilling(t))
	b.setMembers(2)
	b.After(time.Minute, func() { b.setMembers(0); b.consumerCommits("orders-0", ops.Commit{Offset: 550}) })
	planner := b.resetPlanner(offsets.ShiftBy, -1)
	planner.Groups, planner.WaitInactive = nil, 5*time.Minute
	planned, err := planner.Plan(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	b.run(planned.Reset)
	b.wantPositions("549 599 none")
}

func TestQuietPeriodReadsTheCommitLog(t *testing.T) {
	for _, c := range []struct {
		later ops.CommitLog
		want  engine.State
		warns bool
	}{
		{ops.CommitLog{End: 20, Latest: 9}, engine.Done, false},
		{ops.CommitLog{End: 20, Latest: 10}, engine.Refused, false},
		{ops.CommitLog{From: 15, End: 20, Latest: -1}, engine.Done, true},
		{ops.CommitLog{Unread: "not authorised"}, engine.Done, true},
	} {
		b := newBench(t, withBilling(t))
		b.EditGroup("billing", func(g *ops.Group) { g.CommitLog = &ops.CommitLog{End: 10, Latest: 9} })
		b.After(groups.DefaultQuietPeriod-time.Millisecond, func() { b.EditGroup("billing", func(g *ops.Group) { g.CommitLog = &c.later }) })
		if b.drive(t.Context(), b.newRun(b.planReset(offsets.ToLatest, 0)), c.want); b.saw(engine.EventWarning, groups.CodeRepeatsUnseen) != c.warns {
			t.Errorf("after %+v, want a warning: %t", c.later, c.warns)
		}
	}
}
