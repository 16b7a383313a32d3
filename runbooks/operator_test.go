package runbooks

import (
	"context"
	"errors"
	"testing"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans/deadletter"
	"kops/plans/keys"
	"kops/runbooks/engine"
	"kops/runbooks/nodes"
	"kops/runbooks/topics"
)

func (b *bench) operator() *Operator {
	return &Operator{
		Cluster: b.engine.Cluster, Target: engine.Target{Simulation: "test"}, Store: b.store, Name: "tester",
		Simulate: func(s *ops.Snapshot) ops.Simulation { return sim.New(s) },
		Hooks:    func(*engine.Run) ops.HookRunner { return b.Cluster },
	}
}

func (b *bench) reviewWith(operator *Operator, procedure engine.Procedure) *Change {
	b.t.Helper()
	change, err := operator.Review(b.t.Context(), Proposal{Procedure: procedure}, Options{Execute: true})
	must(b.t, err)
	b.t.Cleanup(change.Close)
	return change
}

func wantRefused(t *testing.T, err error, code ops.Code) {
	t.Helper()
	if refused, _ := errors.AsType[RefusedError](err); !blocks(refused.Findings, code) {
		t.Errorf("want a refusal for %s, got %v", code, err)
	}
}

func growClicks() topics.GrowTopic {
	return topics.GrowTopic{Add: ops.AddPartitions{Topic: "clicks", From: 2, To: 4}, Sample: keys.Sample{Records: 1, Fresh: true}}
}

func TestAnIrreversibleChangeNeedsItsName(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	before, operator := b.state(), b.operator()
	_, err := operator.Execute(t.Context(), b.reviewWith(operator, growClicks()), Consent{Confirmed: []string{"orders"}})
	wantRefused(t, err, engine.CodeUnconfirmed)
	if ending, err := b.engine.Execute(t.Context(), b.newRun(growClicks()), engine.Approval{}); err != nil || !blocks(ending.Findings, engine.CodeUnconfirmed) {
		t.Errorf("the engine by itself gave %+v and %v", ending, err)
	}
	b.wantState(before)
	if ending, err := operator.Execute(t.Context(), b.reviewWith(operator, growClicks()), Consent{Confirmed: []string{"clicks"}}); ending.State != engine.Done {
		t.Errorf("with its name it gave %+v and %v", ending, err)
	}
}

func TestAnOperatorGuardsItsCluster(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	before, operator := b.state(), b.operator()
	operator.ReadOnly = "the context says so"
	_, err := operator.Execute(t.Context(), b.reviewWith(operator, oneMove()), Consent{})
	wantRefused(t, err, CodeReadOnly)
	operator.Target.ClusterID = "another"
	_, err = operator.Review(t.Context(), Proposal{Procedure: oneMove()}, Options{})
	wantRefused(t, err, ops.CodeWrongCluster)
	b.wantState(before)
}

func TestAGateThatCannotBeRunIsClosed(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	operator := b.operator()
	operator.Hooks = nil
	change, err := operator.Review(t.Context(), Proposal{Procedure: oneMove()}, Options{Gate: &ops.Hook{Name: ops.HookGate, Command: "probe"}})
	must(t, err)
	_, err = operator.Execute(t.Context(), change, Consent{})
	wantRefused(t, err, engine.CodeGateClosed)
}

// unwilling is a cluster that turns down whatever it is asked about beforehand.
type unwilling struct {
	ops.Cluster
	unasked
	outcome ops.Outcome
	denied  []ops.Permission
}

func (u unwilling) Live() ops.Live { return u }

func (u unwilling) ValidateTopic(context.Context, ops.Action) ops.Result {
	return ops.Result{Outcome: u.outcome}
}

func (unwilling) ValidateFeatures(context.Context, []ops.Finalize) error { return errors.New("no") }

func (u unwilling) CheckAccess(context.Context, ops.AccessRequest) (ops.Access, error) {
	return ops.Access{Denied: u.denied}, nil
}

func TestWhatTheClusterWouldTurnDownBlocksBeforehand(t *testing.T) {
	create := topics.NewTopic{Create: ops.CreateTopic{Topic: "fresh", Partitions: 1, Factor: 3}}
	finalize := nodes.Finalize{Release: "4.0", Features: []ops.Finalize{{Feature: "group.version", To: 1}}}
	for code, c := range map[ops.Code]struct {
		cluster   unwilling
		procedure engine.Procedure
	}{
		CodeMissingACL:             {unwilling{outcome: ops.Applied, denied: []ops.Permission{{Name: "Create"}}}, create},
		topics.CodeTopicRejected:   {unwilling{outcome: ops.Rejected}, create},
		ops.CodeUnchecked:          {unwilling{outcome: ops.Unknown}, create},
		nodes.CodeFinalizeRejected: {unwilling{}, finalize},
	} {
		b := newBench(t, parseCluster(t, threeRacks))
		c.cluster.Cluster = b.Cluster
		b.engine.Cluster = c.cluster
		operator := b.operator()
		_, err := operator.Execute(t.Context(), b.reviewWith(operator, c.procedure), Consent{Confirmed: []string{"4.0"}})
		wantRefused(t, err, code)
	}
}

func TestARollThatIsRefusedLeavesTheHaltedOneOpen(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	halted := b.newRun(b.planRoll(nodes.Upgrade{Version: "4.3", Canary: true}, upgradeHooks, nil))
	b.drive(t.Context(), halted, engine.Paused)
	halted.Close()
	wantState := func(want engine.State) {
		t.Helper()
		if summary, err := b.store.Find(halted.Header.ID); err != nil || summary.State != want {
			t.Fatalf("the halted roll is %s (%v), want %s", summary.State, err, want)
		}
	}
	operator := b.operator()
	back := b.planRoll(nodes.Upgrade{Version: "4.0", TakesOver: halted.Header.ID}, upgradeHooks, nil)
	change := b.reviewWith(operator, back)

	b.GiveLockTo(&ops.LockHolder{RunID: "someone else's"})
	_, err := operator.Execute(t.Context(), change, Consent{})
	wantRefused(t, err, engine.CodeLocked)
	wantState(engine.Paused)

	b.GiveLockTo(nil)
	_, err = operator.Execute(t.Context(), b.reviewWith(operator, back), Consent{})
	must(t, err)
	wantState(engine.Aborted)
}

func TestOneReplayOfATopicAtATime(t *testing.T) {
	b, office := newPostOffice(t)
	office.unasked = unwilling{}
	operator := b.operator()
	operator.Hooks = nil
	replay := office.plan(b, deadletter.Request{})
	first, second := b.reviewWith(operator, replay), b.reviewWith(operator, replay)
	consent := Consent{Confirmed: []string{"clicks"}}
	// The second begins when the first has passed its checks, and has no journal yet.
	other := *operator
	operator.Follow = func(_ *engine.Run, work func(Follower) error) error {
		_, err := other.Execute(t.Context(), second, consent)
		wantRefused(t, err, CodeReplayRunning)
		return work(Follower{})
	}
	_, err := operator.Execute(t.Context(), first, consent)
	must(t, err)
	first.Close()
	_, err = other.Execute(t.Context(), second, consent)
	wantRefused(t, err, CodeReplayedSince)
	office.wantAllSent(t, 0)
}
