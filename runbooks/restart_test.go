package runbooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/nodes"
)

const threeRacks = `{"version": 1, "cluster_id": "test", "features": {"metadata.version": 25},
 "quorum": {"leader": 101, "voters": [{"id": 101}, {"id": 102}, {"id": 103}]},
 "brokers": [{"id": 1, "rack": "a"}, {"id": 2, "rack": "b"}, {"id": 3, "rack": "c"}, {"id": 4, "rack": "a"}, {"id": 5, "rack": "b"}, {"id": 6, "rack": "c"}],
 "topics": [{"name": "orders", "configs": {"min.insync.replicas": "2"}, "partitions": [
    {"id": 0, "replicas": [1, 2, 3]}, {"id": 1, "replicas": [5, 6, 4]}, {"id": 2, "replicas": [3, 4, 5]}]}]}`

func hooksNamed(names ...ops.HookName) engine.Hooks {
	hooks := engine.Hooks{Commands: map[ops.HookName]string{}}
	for _, name := range names {
		hooks.Commands[name] = string(name)
	}
	return hooks
}

var (
	splitHooks   = hooksNamed(ops.HookStop, ops.HookStart)
	upgradeHooks = hooksNamed(ops.HookStop, ops.HookInstall, ops.HookStart)
)

func (b *bench) planRestart(hooks engine.Hooks, only string, byRack bool) nodes.Restart {
	chosen := slices.DeleteFunc(b.look().Nodes(), func(node ops.Node) bool { return only != "" && !slices.Contains(ids(only), node.ID) })
	return nodes.PlanRestart(b.look(), nodes.Restart{Hooks: hooks, SettleSeconds: 30}, chosen, byRack)
}

func (b *bench) planRoll(upgrade nodes.Upgrade, hooks engine.Hooks, halted *nodes.Restart) nodes.Restart {
	return nodes.PlanRestart(b.look(), nodes.Restart{Hooks: hooks, Upgrade: &upgrade}, upgrade.NodesToRoll(b.look(), halted), false)
}

// stopped returns the nodes of each round, as "1,4 2,5".
func (b *bench) stopped() string {
	var rounds []string
	for _, event := range b.events {
		var nodes []ops.BrokerID
		for _, stop := range ops.Only[ops.StopNode](event.Actions) {
			nodes = append(nodes, stop.Node.ID)
		}
		if nodes != nil {
			rounds = append(rounds, ops.JoinBrokers(nodes))
		}
	}
	return strings.Join(rounds, " ")
}

func (b *bench) wantStopped(want string) {
	b.t.Helper()
	if got := b.stopped(); got != want {
		b.t.Fatalf("stopped %q, want %q", got, want)
	}
}

// breakHook makes one hook of one node end like this and do nothing.
func (b *bench) breakHook(name ops.HookName, id ops.BrokerID, outcome ops.HookOutcome) {
	b.Misbehave = func(action ops.HookAction) (ops.HookEnd, bool) {
		return ops.HookEnd{Outcome: outcome, Reason: "broken"}, action.Call().Name == name && action.Call().Node.ID == id
	}
}

// watchAvailability fails the test if writes would ever be refused.
func (b *bench) watchAvailability() {
	b.onEvent = func(engine.Event) {
		for _, finding := range ops.Health(b.look()) {
			if slices.Contains([]ops.Code{ops.CodeOffline, ops.CodeUnderMinISR, ops.CodeNoQuorum}, finding.Code) {
				b.t.Errorf("during the run: %s", finding.Detail)
			}
		}
	}
}

func TestRestartOrder(t *testing.T) {
	for name, hooks := range map[string]engine.Hooks{"two hooks": splitHooks, "one hook": hooksNamed(ops.HookRestart), "by hand": {}} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, parseCluster(t, threeRacks))
			b.watchAvailability()
			b.run(b.planRestart(hooks, "", false))
			b.wantStopped("1 2 3 4 5 6 102 103 101")
			if advice := ops.Advice(b.look()); hasCode(advice, ops.CodeLeaderNotPreferred) {
				t.Errorf("leaders were not restored: %+v", advice)
			}
		})
	}
	t.Run("by rack", func(t *testing.T) {
		b := newBench(t, parseCluster(t, threeRacks))
		b.watchAvailability()
		b.run(b.planRestart(splitHooks, "1-6", true))
		b.wantStopped("1,4 2,5 3,6")
	})
	t.Run("a topic that ignores racks splits its rack, even if it comes mid-run", func(t *testing.T) {
		b := newBench(t, parseCluster(t, threeRacks))
		b.watchAvailability()
		b.After(time.Second, func() { b.AddTopic("old", ops.Configs{ops.MinISRKey: "2"}, 0, ids("2,5,3")) })
		b.run(b.planRestart(splitHooks, "1-6", true))
		b.wantStopped("1,4 2 5 3,6")
	})
	t.Run("a sick node goes first", func(t *testing.T) {
		b := newBench(t, parseCluster(t, threeRacks))
		b.Lag(key("orders-2"), 5)
		b.run(b.planRestart(splitHooks, "1-6", false))
		b.wantStopped("5 1 2 3 4 6")
	})
	t.Run("the controller that is active by then goes last", func(t *testing.T) {
		b := newBench(t, parseCluster(t, threeRacks))
		b.After(time.Second, func() { b.StopNode(101); b.StartNode(101) })
		b.run(b.planRestart(splitHooks, "1,101-103", false))
		b.wantStopped("1 103 101 102")
	})
}

func TestRestartSurvivesACrashAnywhere(t *testing.T) {
	seed := parseCluster(t, threeRacks)
	readsOnly := func(action ops.Action) bool { return strings.Contains(action.String(), "boot-id") }
	for name, plan := range map[string]func(*bench) engine.Procedure{
		"two hooks, by rack": func(b *bench) engine.Procedure {
			plan := b.planRestart(upgradeHooks, "1,4,101", true)
			plan.Upgrade = &nodes.Upgrade{Version: "4.3"}
			return plan
		},
		"one hook": func(b *bench) engine.Procedure {
			plan := b.planRestart(hooksNamed(ops.HookRestart, ops.HookInstall, ops.HookBootID), "1,2", false)
			plan.Upgrade = &nodes.Upgrade{Version: "4.3"}
			return plan
		},
		"finalize": func(b *bench) engine.Procedure {
			b.run(b.planRoll(nodes.Upgrade{Version: "4.3"}, upgradeHooks, nil))
			plan, _ := nodes.PlanFinalize(b.look(), ops.Release{Major: 4, Minor: 3}, map[string]int16{"group.version": 1})
			return plan
		},
	} {
		t.Run(name, func(t *testing.T) {
			sweep(t, sweepCase{seed: seed, mayRepeat: readsOnly, begin: func(b *bench) *engine.Run { return b.newRun(plan(b)) }})
		})
	}
}

func TestRestartPreflight(t *testing.T) {
	for code, stage := range map[ops.Code]func(*bench){
		ops.CodeUnderReplicated: func(b *bench) { b.Lag(key("orders-1"), 6) },
		ops.CodeForeignMoves:    func(b *bench) { b.AddTopic("t", nil, 1e12, ids("2,3")); b.meddle(move("t-0", "2,3", "2,4")) },
		ops.CodeOutage:          func(b *bench) { b.AddTopic("lone", nil, 0, ids("2")) },
		ops.CodeNoQuorum:        func(b *bench) { b.StopNode(102); b.StopNode(103) },
		ops.CodeHardShutdown: func(b *bench) {
			b.meddle(ops.SetConfig{Resource: ops.OfBroker(1), Key: ops.ControlledShutdownKey, To: new("false")})
		},
	} {
		t.Run(string(code), func(t *testing.T) {
			b := newBench(t, parseCluster(t, threeRacks))
			stage(b)
			b.wantRefusal(b.planRestart(splitHooks, "1,2", false), code)
		})
	}
	t.Run("waiving under-replication does not allow going below min ISR", func(t *testing.T) {
		b := newBench(t, parseCluster(t, threeRacks))
		b.Lag(key("orders-0"), 3)
		review := b.review(b.newRun(b.planRestart(splitHooks, "1", false)), engine.Waiver{Code: ops.CodeUnderReplicated})
		if !review.Refused || !hasCode(review.Findings, ops.CodeStopUnsafe) {
			t.Errorf("the review has %+v", review.Findings)
		}
	})
	t.Run("a controller waits for the others", func(t *testing.T) {
		b := newBench(t, parseCluster(t, threeRacks))
		b.StopNode(103)
		b.wantRefusal(b.planRestart(splitHooks, "102", false), ops.CodeNoQuorum)
	})
	t.Run("outages are waived by name", func(t *testing.T) {
		b := newBench(t, parseCluster(t, strings.Replace(threeRacks, `, {"id": 102}, {"id": 103}`, "", 1)))
		b.AddTopic("lone", nil, 0, ids("2"))
		plan := b.planRestart(splitHooks, "", false)
		if !b.review(b.newRun(plan), engine.Waiver{Code: ops.CodeOutage, Subject: "lone"}).Refused {
			t.Error("a quorum of one was not named")
		}
		b.run(plan, engine.Waiver{Code: ops.CodeOutage, Subject: "lone"}, engine.Waiver{Code: ops.CodeOutage, Subject: ops.QuorumSubject})
	})
}

func TestAHookThatDoesNothingIsCaught(t *testing.T) {
	for name, hooks := range map[ops.HookName]engine.Hooks{ops.HookStop: splitHooks, ops.HookRestart: hooksNamed(ops.HookRestart, ops.HookBootID)} {
		b := newBench(t, parseCluster(t, threeRacks))
		b.breakHook(name, 1, ops.HookSucceeded)
		run := b.newRun(b.planRestart(hooks, "1,2", false))
		if ending := b.drive(t.Context(), run, engine.Failed); !strings.Contains(ending.Reason, "broker 1 did not go down") {
			t.Errorf("the reason is %q", ending.Reason)
		}
		b.wantStopped("1")
		b.Misbehave = nil
		b.drive(t.Context(), b.reopen(run), engine.Done)
		b.wantStopped("1 1 2")
	}
}

func TestABootIDProvesARestartThatWasTooQuickToSee(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.Misbehave = func(action ops.HookAction) (ops.HookEnd, bool) {
		if action.Call().Name == ops.HookRestart {
			b.StopNode(1)
			b.StartNode(1)
		}
		return ops.HookEnd{Outcome: ops.HookSucceeded}, action.Call().Name == ops.HookRestart
	}
	b.run(b.planRestart(hooksNamed(ops.HookRestart, ops.HookBootID), "1", false))
	b.wantStopped("1")
}

func TestWhereTheClusterCannotShowARestartTheOperatorIsAsked(t *testing.T) {
	for answer, want := range map[bool]string{true: "1 2", false: "1 1 2"} {
		b := newBench(t, parseCluster(t, threeRacks))
		b.breakHook(ops.HookRestart, 1, ops.HookSucceeded)
		run := b.newRun(b.planRestart(hooksNamed(ops.HookRestart), "1,2", false))
		b.drive(t.Context(), run, engine.Failed)
		b.Misbehave, run = nil, b.reopen(run)
		if ending := b.drive(t.Context(), run, engine.Paused); ending.Question == "" {
			t.Fatalf("the run ended %+v", ending)
		}
		b.engine.Ask = func(string) (bool, bool) { return answer, true }
		b.drive(t.Context(), b.reopen(run), engine.Done)
		b.wantStopped(want)
	}
}

func TestANodeThatDoesNotComeBackHaltsTheRun(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.breakHook(ops.HookStart, 1, ops.HookSucceeded)
	run := b.newRun(b.planRestart(splitHooks, "1,2", false))
	for range 2 {
		if ending := b.drive(t.Context(), run, engine.Paused); !slices.Equal(ending.Left, []string{"broker 1 is down, as far as kops has seen"}) {
			t.Fatalf("the run ended %+v", ending)
		}
		run = b.reopen(run)
	}
	b.StartNode(1)
	b.drive(t.Context(), run, engine.Done)
	b.wantStopped("1 2")
}

func TestASecondBrokerThatDiesPausesTheRun(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.After(50*time.Second, func() { b.StopNode(6) })
	b.After(10*time.Minute, func() { b.wantStopped("1"); b.StartNode(6) })
	if b.run(b.planRestart(splitHooks, "1-6", false)); !b.saw(engine.EventPaused, ops.CodeUnderReplicated) {
		t.Error("the run did not pause")
	}
}

func TestANodeMustStayInSyncForTheWholeWait(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	begin := b.Now()
	b.After(50*time.Second, func() { b.Lag(key("orders-0"), 1) })
	b.After(100*time.Second, func() { b.CatchUp(key("orders-0"), 1) })
	if b.run(b.planRestart(splitHooks, "1", false)); b.Now().Sub(begin) < 130*time.Second {
		t.Errorf("the run ended after %s", b.Now().Sub(begin))
	}
}

func TestAnInterruptBringsTheNodeBack(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	if b.drive(b.interruptAfter(time.Second), b.newRun(b.planRestart(splitHooks, "", false)), engine.Interrupted); !b.look().IsUp(1) {
		t.Error("broker 1 was left down")
	}
	b.wantStopped("1")
}

type unreachable struct{ ops.Cluster }

func (unreachable) Observe(context.Context, ops.Scope) (*ops.Snapshot, error) {
	return nil, errors.New("unreachable")
}

func TestBringingANodeBackNeedsNoSnapshotOrLock(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.breakHook(ops.HookStart, 1, ops.HookFailed)
	run := b.newRun(b.planRestart(splitHooks, "", false))
	b.drive(t.Context(), run, engine.Failed)
	b.Misbehave, b.engine.Cluster, run = nil, unreachable{b.Cluster}, b.reopen(run)
	b.GiveLockTo(&ops.LockHolder{RunID: "other"})
	if !run.HasHalfDoneWork() {
		t.Fatal("the run does not know that it left a node down")
	}
	if _, _, err := b.engine.FinishHalfDone(t.Context(), run, engine.Approval{}); err != nil || !b.look().IsUp(1) {
		t.Errorf("broker 1 is still down (%v)", err)
	}
	b.wantStopped("1")
}

func TestTheGateHoldsBackNewDisruption(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	open, gated := false, engine.Approval{Gate: &ops.Hook{Name: ops.HookGate, Command: "probe"}}
	b.engine.Hooks = withGate{b.Cluster, func(context.Context, ops.Hook) error {
		if open {
			return nil
		}
		return errors.New("lag is high")
	}}
	plan := b.planRestart(splitHooks, "1,2", false)
	if ending, _ := b.engine.Execute(t.Context(), b.newRun(plan), gated); !hasCode(ending.Findings, engine.CodeGateClosed) {
		t.Fatalf("a closed gate gave %+v", ending)
	}
	open = true
	b.After(time.Second, func() { open = false })
	run := b.newRun(plan)
	if ending, _ := b.engine.Execute(t.Context(), run, gated); ending.State != engine.Paused || !b.look().IsUp(1) {
		t.Fatalf("the run ended %+v", ending)
	}
	b.drive(t.Context(), b.reopen(run), engine.Paused) // the gate stays with the run
	b.wantStopped("1")
}

func TestUpgradeInTwoPhases(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	finalize := func() engine.Procedure {
		plan, err := nodes.PlanFinalize(b.look(), ops.Release{Major: 4, Minor: 3}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return plan
	}
	run := b.newRun(b.planRoll(nodes.Upgrade{Version: "4.3", Canary: true}, upgradeHooks, nil))
	b.drive(t.Context(), run, engine.Paused)
	b.wantStopped("1")
	b.wantRefusal(finalize(), ops.CodeNodeBehind)
	b.drive(t.Context(), b.reopen(run), engine.Done)
	status := plans.StatusOf(b.look())
	if status.Phase != plans.Rolled || !status.CanGoBack || len(b.planRoll(nodes.Upgrade{Version: "4.3"}, upgradeHooks, nil).Rounds) > 0 {
		t.Fatalf("after phase 1: %+v", status)
	}
	if patch := b.planRoll(nodes.Upgrade{Version: "4.3.2"}, upgradeHooks, nil); len(patch.Nodes()) != 9 {
		t.Errorf("a patch upgrade rolls %v", patch.Nodes())
	}
	b.run(finalize())
	if features := fmt.Sprint(b.look().Features); features != "map[metadata.version:30]" {
		t.Errorf("the features are %s", features)
	}
	b.wantRefusal(b.planRoll(nodes.Upgrade{Version: "4.0"}, upgradeHooks, nil), nodes.CodeUnsupportedJump)
}

func TestANodeOnTheWrongReleaseFailsTheRoll(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.breakHook(ops.HookInstall, 1, ops.HookSucceeded)
	ending := b.drive(t.Context(), b.newRun(b.planRoll(nodes.Upgrade{Version: "4.3"}, upgradeHooks, nil)), engine.Failed)
	if !strings.Contains(ending.Reason, "came back on release 4.0") {
		t.Errorf("the reason is %q", ending.Reason)
	}
	b.wantStopped("1")
}

func TestGoingBackAfterAFailedCanaryRollsOnlyIt(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.breakHook(ops.HookStart, 1, ops.HookFailed)
	halted := b.planRoll(nodes.Upgrade{Version: "4.3.1", Canary: true}, upgradeHooks, nil)
	b.drive(t.Context(), b.newRun(halted), engine.Failed)
	b.Misbehave = nil
	b.run(b.planRoll(nodes.Upgrade{Version: "4.0.2"}, upgradeHooks, &halted))
	if b.wantStopped("1 1"); plans.StatusOf(b.look()).Phase != plans.NoUpgrade {
		t.Errorf("the cluster is %+v", plans.StatusOf(b.look()))
	}
}

func TestAStaleRegistrationRefusesARoll(t *testing.T) {
	b := newBench(t, parseCluster(t, strings.Replace(threeRacks, `{"id": 6, "rack": "c"}`, `{"id": 6, "rack": "c"}, {"id": 9, "down": true}`, 1)))
	b.wantRefusal(b.planRoll(nodes.Upgrade{Version: "4.3"}, upgradeHooks, nil), ops.CodeStaleRegistration)
}

func TestZooKeeperUpgradesByTwoRolls(t *testing.T) {
	cluster := func(pin string) *bench {
		broker := `, "release": "3.8", "static_configs": {` + pin + `}}`
		return newBench(t, parseCluster(t, `{"version": 1, "zookeeper": true, "brokers": [{"id": 1`+broker+`, {"id": 2`+broker+`]}`))
	}
	unpinned := cluster("")
	unpinned.wantRefusal(unpinned.planRoll(nodes.Upgrade{Version: "3.9"}, upgradeHooks, nil), nodes.CodeProtocolUnpinned)

	b := cluster(`"inter.broker.protocol.version": "3.8"`)
	second := func() nodes.Restart {
		return b.planRoll(nodes.Upgrade{Version: "3.9", RaisesProtocol: true}, hooksNamed(ops.HookRestart, ops.HookProtocol), nil)
	}
	b.wantRefusal(b.planRoll(nodes.Upgrade{Version: "4.0"}, upgradeHooks, nil), nodes.CodeUnsupportedJump)
	b.wantRefusal(second(), ops.CodeNodeBehind)
	b.run(b.planRoll(nodes.Upgrade{Version: "3.9"}, upgradeHooks, nil))
	b.breakHook(ops.HookProtocol, second().Rounds[0][0].ID, ops.HookSucceeded)
	if ending := b.drive(t.Context(), b.newRun(second()), engine.Failed); !strings.Contains(ending.Reason, "at 3.8, not 3.9") {
		t.Errorf("the reason is %q", ending.Reason)
	}
	b.Misbehave = nil
	if b.run(second()); plans.StatusOf(b.look()).Phase != plans.NoUpgrade {
		t.Errorf("the cluster is %+v", plans.StatusOf(b.look()))
	}
}

func TestAResumeAsksBeforeRestartingANodeThatMayBeRecovering(t *testing.T) {
	for recovering, want := range map[bool]string{true: "1", false: "1 1"} {
		b := newBench(t, parseCluster(t, threeRacks))
		b.Misbehave = func(ops.HookAction) (ops.HookEnd, bool) {
			b.StopNode(1)
			return ops.HookEnd{Outcome: ops.HookFailed, Reason: "it was ended after 10m"}, true
		}
		run := b.newRun(b.planRestart(hooksNamed(ops.HookRestart), "1", false))
		b.drive(t.Context(), run, engine.Failed)
		b.Misbehave, run = nil, b.reopen(run)
		if ending := b.drive(t.Context(), run, engine.Paused); ending.Question == "" {
			t.Fatalf("the run ended %+v", ending)
		}
		b.After(time.Minute, func() { b.StartNode(1) })
		b.engine.Ask = func(string) (bool, bool) { return recovering, true }
		b.drive(t.Context(), b.reopen(run), engine.Done)
		b.wantStopped(want)
	}
}

// hiding is a cluster that cannot be read at all, or not in one part, when hides says so.
type hiding struct {
	*sim.Cluster
	part  ops.Part
	hides func() bool
}

func (h hiding) Observe(ctx context.Context, scope ops.Scope) (*ops.Snapshot, error) {
	s, err := h.Cluster.Observe(ctx, scope)
	switch {
	case err != nil || !h.hides():
	case h.part == 0:
		return nil, errors.New("unreachable")
	case scope.Parts&h.part != 0:
		s = withoutPart(s, h.part)
	}
	return s, err
}

func TestANodeIsStartedEvenIfItsStopSilencesTheController(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.engine.Cluster = hiding{b.Cluster, ops.PartMoves, func() bool { return b.stopped() != "" }}
	if b.drive(t.Context(), b.newRun(b.planRestart(splitHooks, "1", false)), engine.Paused); !b.look().IsUp(1) {
		t.Error("broker 1 was left down")
	}
}

func TestTheOnlyBrokerIsGivenTimeToExit(t *testing.T) {
	b := newBench(t, parseCluster(t, `{"version": 1, "brokers": [{"id": 1}]}`))
	b.engine.Cluster = hiding{b.Cluster, 0, func() bool { return !b.look().IsUp(1) }}
	var exitsAt time.Time
	b.Misbehave = func(action ops.HookAction) (ops.HookEnd, bool) {
		stops := action.Call().Name == ops.HookStop
		if stops {
			exitsAt = b.Now().Add(4 * time.Second)
			b.After(time.Second, func() { b.StopNode(1) })
		} else if b.Now().Before(exitsAt) {
			t.Error("the start would meet the old process")
		}
		return ops.HookEnd{Outcome: ops.HookSucceeded}, stops
	}
	b.run(b.planRestart(splitHooks, "1", false))
}

func TestARestartByHandThatKopsWasBlindToIsAskedAbout(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	begin := b.Now()
	b.engine.Cluster = hiding{b.Cluster, 0, func() bool { return b.stopped() != "" && b.Now().Sub(begin) < time.Minute }}
	if ending := b.drive(b.interruptAfter(time.Hour), b.newRun(b.planRestart(engine.Hooks{}, "1", false)), engine.Paused); ending.Question == "" {
		t.Errorf("the run ended %+v", ending)
	}
}

// crashAt crashes a run at the first event that matches, and returns it reopened.
func (b *bench) crashAt(run *engine.Run, matches func(engine.Event) bool) *engine.Run {
	b.t.Helper()
	b.onEvent = func(event engine.Event) {
		if matches(event) {
			panic(crash{})
		}
	}
	if !crashes(func() { b.drive(b.t.Context(), run, engine.Done) }) {
		b.t.Fatal("the run did not get that far")
	}
	b.onEvent = nil
	return b.reopen(run)
}

func TestTheDryRunOfAResumeDoesNotWaitForAPerson(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	run := b.crashAt(b.newRun(b.planRestart(engine.Hooks{}, "1", false)), func(event engine.Event) bool { return event.Type == engine.EventHookEnded })
	rehearsal := sim.New(b.look())
	rehearsal.After(24*time.Hour, func() { t.Fatal("the dry run is still waiting after a day") })
	if review, err := engine.Rehearse(t.Context(), run, rehearsal, nil); err != nil || review.Refused {
		t.Errorf("the dry run gave %v and %+v", err, review.Findings)
	}
}

func TestAnAbortStartsANodeThatWasStoppedASecondTime(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	// The first stop does nothing, and kops, which cannot see that, runs the start hook.
	b.breakHook(ops.HookStop, 1, ops.HookSucceeded)
	begin := b.Now()
	b.engine.Cluster = hiding{b.Cluster, 0, func() bool { return b.stopped() != "" && b.Now().Sub(begin) < time.Minute }}
	b.engine.Ask = func(string) (bool, bool) { b.Misbehave = nil; return false, true }
	run := b.crashAt(b.newRun(b.planRestart(splitHooks, "1", false)), func(engine.Event) bool { return !b.look().IsUp(1) })
	run.Abort()
	b.drive(t.Context(), run, engine.Aborted)
	if err := b.Wait(t.Context(), time.Minute); err != nil || !b.look().IsUp(1) {
		t.Errorf("broker 1 was left down (%v)", err)
	}
}

func TestARackIsSplitEvenAfterItsFirstHooksHaveRun(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.onEvent = func(event engine.Event) {
		if event.Type == engine.EventHookEnded && b.look().Topic("old") == nil {
			b.AddTopic("old", ops.Configs{ops.MinISRKey: "2"}, 0, ids("1,4,3"))
		}
	}
	b.run(b.planRestart(hooksNamed(ops.HookRestart, ops.HookBootID), "1,4", true))
	b.wantStopped("1 4")
}

type withGate struct {
	ops.HookRunner
	gate func(context.Context, ops.Hook) error
}

func (g withGate) CallGate(ctx context.Context, hook ops.Hook) error { return g.gate(ctx, hook) }

func stoppingHook(plan nodes.Restart) ops.HookName {
	if plan.Hooks.Has(ops.HookStop) {
		return ops.HookStop
	}
	return ops.HookRestart
}

func TestAnOpenGateClearsNoPause(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.engine.StallTimeout = time.Minute
	b.onEvent = func(event engine.Event) {
		if event.Type == engine.EventStep {
			b.StopBroker(6)
		}
	}
	gated := engine.Approval{Gate: &ops.Hook{Name: ops.HookGate, Command: "probe"}}
	ending, err := b.engine.Execute(t.Context(), b.newRun(b.planRestart(splitHooks, "1", false)), gated)
	continued := slices.ContainsFunc(b.events, func(event engine.Event) bool { return event.Type == engine.EventContinued })
	if err != nil || ending.State != engine.Paused || continued {
		t.Errorf("it ended with %+v and %v; it said that it went on: %v", ending, err, continued)
	}
}

func TestARollIsRefusedIfItCouldNotReadAControllersRelease(t *testing.T) {
	b := newBench(t, parseCluster(t, strings.Replace(threeRacks, `"quorum"`, `"unread_controllers": {"102": "no route"}, "quorum"`, 1)))
	plan := b.planRoll(nodes.Upgrade{Version: "4.3"}, upgradeHooks, nil)
	b.wantRefusal(plan, nodes.CodeReleaseUnverified)
	b.run(plan, engine.Waiver{Code: nodes.CodeReleaseUnverified})
	if phase := plans.StatusOf(b.look()).Phase; phase != plans.Unclear {
		t.Errorf("the phase is %s", phase)
	}
}

func TestARollIsNotDoneWhileAControllersReleaseIsUnknown(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	run := b.run(b.planRoll(nodes.Upgrade{Version: "4.3"}, upgradeHooks, nil))
	s := b.look()
	s.UnreadControllers = map[ops.BrokerID]string{102: "no route"}
	findings := run.Procedure.Verify(s, run.History())
	if len(findings) != 1 || !findings[0].Blocks() || !strings.Contains(findings[0].Remedy, "--bootstrap-controller") {
		t.Errorf("the last look gave %+v", findings)
	}
}

func TestARestartIsNotDoneIfABrokerNoLongerAnswers(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.afterStep("roll", func() { b.CutOffNode(2) })
	ending := b.drive(t.Context(), b.newRun(b.planRestart(splitHooks, "2,3", false)), engine.Failed)
	if !blocks(ending.Findings, engine.CodeNotAsPlanned) || !b.look().IsUp(2) {
		t.Errorf("it ended with %+v, and must do so before broker 2 is fenced", ending)
	}
}

func TestAFeatureIsToBeLoweredNoFurtherThanTheReleaseNeeds(t *testing.T) {
	for version, want := range map[string]string{"4.3": "--feature share.version=1.", "4.0": "--feature share.version=0."} {
		b := newBench(t, parseCluster(t, `{"version": 1, "features": {"metadata.version": 25, "share.version": 2},
			"brokers": [{"id": 1, "max_metadata_version": 33}]}`))
		findings := b.review(b.newRun(b.planRoll(nodes.Upgrade{Version: version}, upgradeHooks, nil))).Findings
		if !slices.ContainsFunc(findings, func(f ops.Finding) bool { return strings.Contains(f.Remedy, want) }) {
			t.Errorf("going back to %s gave %+v", version, findings)
		}
	}
}

func TestARollMayRepairAControllerThatIsTooDeadToTellItsRelease(t *testing.T) {
	seed := parseCluster(t, threeRacks)
	seed.Quorum.Voter(102).Lagging, seed.UnreadControllers = true, map[ops.BrokerID]string{102: "connection refused"}
	b := newBench(t, seed)
	if review := b.review(b.newRun(b.planRoll(nodes.Upgrade{Version: "4.0"}, upgradeHooks, nil))); review.Refused {
		t.Errorf("the dry run gave %+v", review.Findings)
	}
}
