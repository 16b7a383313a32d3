package runbooks

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/nodes"
)

func (b *bench) pass(length time.Duration) {
	b.t.Helper()
	must(b.t, b.Wait(b.t.Context(), length))
}

// fence halts a node, and waits until the cluster has counted it out.
func (b *bench) fence(halt func(ops.BrokerID), id ops.BrokerID) {
	halt(id)
	b.pass(10 * time.Second)
}

func (b *bench) retirements() (count int) {
	for _, event := range b.events {
		count += len(ops.Only[ops.RetireNode](event.Actions))
	}
	return count
}

func TestAVoterThatHasJustDiedIsNotCounted(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.StopNode(103)
	b.pass(time.Second)
	glance, err := b.Observe(t.Context(), ops.Scope{Parts: ops.PartQuorum})
	if err != nil || glance.Quorum.CaughtUp() != 3 {
		t.Fatalf("a single look gave %+v and %v", glance.Quorum, err)
	}
	b.wantRefusal(b.planRestart(splitHooks, "102", false), ops.CodeNoQuorum)
}

func TestVotersThatCannotBeSeenRunningHoldBackAStop(t *testing.T) {
	b := newBench(t, parseCluster(t, strings.Replace(threeRacks, `{"id": 103}`, `{"id": 103, "unproven": true}`, 1)))
	plan := b.planRestart(splitHooks, "102", false)
	b.wantRefusal(plan, ops.CodeUnchecked)
	b.run(plan, engine.Waiver{Code: ops.CodeUnchecked, Subject: "voters"})
}

func TestAFencedVoterIsHarmlessToStopOnlyOnceItHasExited(t *testing.T) {
	combined := fiveBrokersWith(`"quorum": {"leader": 1, "voters": [{"id": 1}, {"id": 2}, {"id": 4}]}`)
	stop := []ops.Action{ops.StopNode{Hook: ops.Hook{Name: ops.HookStop, Node: &ops.Node{ID: 4, Broker: true, Controller: true}}}}
	b := newBench(t, parseCluster(t, combined))
	b.fence(b.FreezeNode, 4)
	if findings := ops.Guard(b.look(), stop, ops.Job{}); len(findings) > 0 {
		t.Errorf("with a majority of others, the repair is held back by %+v", findings)
	}
	if findings := ops.Guard(withoutPart(b.look(), ops.PartQuorum), stop, ops.Job{}); !hasCode(findings, ops.CodeUnchecked) {
		t.Errorf("an unread quorum gave %+v", findings)
	}
	b.StopNode(2)
	if findings := ops.Guard(b.look(), stop, ops.Job{}); !hasCode(findings, ops.CodeNoQuorum) {
		t.Errorf("with no majority of others, a frozen voter gave %+v", findings)
	}
	b.StopNode(4)
	if findings := ops.Guard(b.look(), stop, ops.Job{}); len(findings) > 0 {
		t.Errorf("a dead voter gave %+v", findings)
	}
}

func TestAFreezeIsNoRestart(t *testing.T) {
	for name, hooks := range map[string]engine.Hooks{
		"two hooks": splitHooks, "one hook": hooksNamed(ops.HookRestart), "a boot id": hooksNamed(ops.HookRestart, ops.HookBootID),
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, parseCluster(t, threeRacks))
			plan := b.planRestart(hooks, "1,2", false)
			b.Misbehave = func(action ops.HookAction) (ops.HookEnd, bool) {
				stops := action.Call().Name == stoppingHook(plan)
				if stops {
					b.FreezeNode(1)
					b.After(time.Minute, func() { b.ThawNode(1) })
				}
				return ops.HookEnd{Outcome: ops.HookSucceeded}, stops
			}
			ending, err := b.engine.Execute(t.Context(), b.newRun(plan), engine.Approval{})
			if err != nil || !strings.Contains(ending.Reason+ending.Question, "go down") {
				t.Errorf("the run ended %+v with error %v", ending, err)
			}
			b.wantStopped("1")
		})
	}
}

func TestAFrozenNodeIsRestartedFirst(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.fence(b.FreezeNode, 2)
	b.run(b.planRestart(splitHooks, "1,2", false))
	b.wantStopped("2 1")
}

func TestANodeWhosePortStaysOpenIsStartedOnTheOperatorsWord(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.fence(b.FreezeNode, 1)
	b.Misbehave = func(action ops.HookAction) (ops.HookEnd, bool) {
		if action.Call().Name == ops.HookStart {
			b.ThawNode(1)
		}
		return ops.HookEnd{Outcome: ops.HookSucceeded}, true
	}
	run := b.newRun(b.planRestart(splitHooks, "1", false))
	if ending := b.drive(t.Context(), run, engine.Paused); !strings.Contains(ending.Question, "its port is open") {
		t.Fatalf("the run ended %+v", ending)
	}
	b.engine.Ask = func(string) (bool, bool) { return true, true }
	b.drive(t.Context(), b.reopen(run), engine.Done)
}

func TestOnlyTwoBootIDsThatDifferProveARestart(t *testing.T) {
	for name, ends := range map[string]map[ops.HookName]ops.HookEnd{
		"a warning":    {ops.HookBootID: {BootID: "a"}, ops.HookBootIDAfter: {BootID: "a", Output: "Warning: new host key"}},
		"none before":  {ops.HookBootIDAfter: {BootID: "a", Output: "a"}},
		"none after":   {ops.HookBootID: {BootID: "a", Output: "a"}},
		"only warning": {ops.HookBootID: {Output: "one"}, ops.HookBootIDAfter: {Output: "two"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, parseCluster(t, threeRacks))
			b.Misbehave = func(action ops.HookAction) (ops.HookEnd, bool) {
				end := ends[action.Call().Name]
				end.Outcome = ops.HookSucceeded
				return end, true
			}
			b.drive(t.Context(), b.newRun(b.planRestart(hooksNamed(ops.HookRestart, ops.HookBootID), "1,2", false)), engine.Failed)
			b.wantStopped("1")
		})
	}
}

func TestAFrozenBrokerIsStoppedBeforeItIsUnregistered(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	b.After(time.Second, func() { b.FreezeNode(4) })
	b.breakHook(ops.HookStop, 4, ops.HookSucceeded)
	run := b.newRun(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}))
	if ending := b.drive(t.Context(), run, engine.Refused); !hasCode(ending.Findings, ops.CodeStopUnconfirmed) || b.look().Broker(4) == nil {
		t.Fatalf("the run ended %+v", ending)
	}
	if findings := ops.Guard(b.look(), []ops.Action{ops.Unregister{Broker: 4}}, ops.Job{}); !hasCode(findings, ops.CodeStopUnconfirmed) {
		t.Errorf("the guard of the unregistration gave %+v", findings)
	}
	b.Misbehave = nil
	b.drive(t.Context(), b.reopen(run), engine.Done)
	if b.IsHalted(4) || b.retirements() != 2 {
		t.Errorf("the hook ran %d times, and the broker is frozen: %t", b.retirements(), b.IsHalted(4))
	}
	b.wantGone("4")
}

func TestAMachineThatIsGoneIsDrainedAndNeedsAWaiverOnlyForItsStop(t *testing.T) {
	gone := engine.Waiver{Code: ops.CodeStopUnconfirmed, Subject: "4"}
	for name, hooks := range map[string]engine.Hooks{"a hook that fails": stopHook, "no hook": {}} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, parseCluster(t, fiveBrokers))
			b.engine.Attended = false
			b.fence(b.CutOffNode, 4)
			b.breakHook(ops.HookStop, 4, ops.HookFailed)
			run := b.newRun(b.planDecommission("4", nodes.Decommission{Hooks: hooks}))
			if review := b.review(run); review.Refused || !hasCode(review.Findings, ops.CodeStopUnconfirmed) {
				t.Fatalf("the dry run gave %+v", review)
			}
			ending, err := b.engine.Execute(t.Context(), run, engine.Approval{})
			if err != nil || ending.State == engine.Done || ops.Usage(b.look())[4].Replicas > 0 {
				t.Fatalf("the run ended %+v with error %v", ending, err)
			}
			run = b.reopen(run)
			b.drive(t.Context(), run, engine.Done, gone)
			if nodes.WasSeenToStop(run.History(), ops.Node{ID: 4}) {
				t.Error("the run claims to have seen the stop")
			}
			b.wantGone("4")
		})
	}
	t.Run("waived from the start", func(t *testing.T) {
		b := newBench(t, parseCluster(t, fiveBrokers))
		b.fence(b.CutOffNode, 4)
		b.run(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}), gone)
		if b.retirements() > 0 {
			t.Error("the hook ran")
		}
	})
}

func TestAStopHookMayRemoveTheWholeMachine(t *testing.T) {
	for want, halt := range map[engine.State]func(*bench){
		engine.Done: func(b *bench) { b.CutOffNode(4) },
		// This is how a frozen process looks once its queue of connections is full.
		engine.Refused: func(b *bench) {
			b.FreezeNode(4)
			b.After(30*time.Second, func() { b.CutOffNode(4) })
		},
	} {
		b := newBench(t, parseCluster(t, fiveBrokers))
		b.Misbehave = func(ops.HookAction) (ops.HookEnd, bool) {
			halt(b)
			return ops.HookEnd{Outcome: ops.HookSucceeded}, true
		}
		run := b.newRun(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}))
		b.drive(t.Context(), run, want)
		if want == engine.Done && nodes.WasSeenToStop(run.History(), ops.Node{ID: 4}) {
			t.Error("the run takes silence for a stop that it saw")
		}
	}
}

// autoJoining is a cluster at this level of metadata.version, whose brokers 4 and 5 join the quorum by themselves.
func autoJoining(t *testing.T, level int16, voters string) *ops.Snapshot {
	s := parseCluster(t, fiveBrokers)
	s.Features = map[string]int16{ops.MetadataVersion: level, ops.KRaftVersion: 1}
	s.Quorum = &ops.Quorum{Leader: 4}
	for _, id := range ids(voters) {
		s.Quorum.Voters = append(s.Quorum.Voters, ops.Voter{ID: id})
	}
	for _, id := range ids("4,5") {
		s.Broker(id).Settings = ops.Settings{ops.AutoJoinKey: {Value: "true", Source: ops.FromStatic}}
	}
	return s
}

func (b *bench) wantVoters(want string) {
	b.t.Helper()
	b.pass(time.Minute)
	var voters []ops.BrokerID
	for _, voter := range b.look().Quorum.Voters {
		voters = append(voters, voter.ID)
	}
	if ops.JoinBrokers(voters) != want {
		b.t.Errorf("the voters are %v, want %s", voters, want)
	}
}

func TestVotersThatAutoJoinLeaveOneAtATimeAfterTheirStop(t *testing.T) {
	b := newBench(t, autoJoining(t, 30, "1-5"))
	b.onEvent = func(engine.Event) {
		if quorum := b.look().Quorum; len(quorum.Voters)-quorum.CaughtUp() > 1 {
			t.Errorf("the quorum is %+v", quorum)
		}
	}
	b.run(b.planDecommission("4,5", nodes.Decommission{Hooks: stopHook}), engine.Waiver{Code: ops.CodeQuorumTolerance})
	b.wantVoters("1,2,3")
}

func TestAnOlderPlanRemovesAVoterThatJoinedAgain(t *testing.T) {
	b := newBench(t, autoJoining(t, 30, "1-4"))
	plan := b.planDecommission("4", nodes.Decommission{Hooks: stopHook})
	plan.AutoJoining, plan.Controllers = nil, nil
	b.run(plan)
	b.wantVoters("1,2,3")
}

func TestAnInterruptDoesNotLeaveADeadVoter(t *testing.T) {
	b := newBench(t, autoJoining(t, 30, "1-4"))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	b.onEvent = func(engine.Event) {
		if b.retirements() > 0 {
			interrupt()
		}
	}
	b.drive(ctx, b.newRun(b.planDecommission("4", nodes.Decommission{Hooks: stopHook})), engine.Interrupted)
	b.wantVoters("1,2,3")
}

func TestAVoterThatAutoJoinsIsNotStoppedAtTheCostOfTheMajority(t *testing.T) {
	b := newBench(t, autoJoining(t, 30, "1,4"))
	plan := b.planDecommission("4", nodes.Decommission{Hooks: stopHook})
	b.wantRefusal(plan, ops.CodeNoQuorum)

	// An older plan removes it first, and it would be back before it had stopped.
	b.meddle(ops.RemoveVoter{ID: 4})
	if findings := ops.JudgeVoterStop(b.look(), 4); !hasCode(findings, ops.CodeNoQuorum) {
		t.Errorf("a node that is about to join gave %+v", findings)
	}
}

func TestANodeThatBecameAVoterSincePlanningIsNotStopped(t *testing.T) {
	b := newBench(t, autoJoining(t, 30, "1-4"))
	plan := b.planDecommission("4", nodes.Decommission{Hooks: stopHook})
	plan.Voters, plan.AutoJoining = nil, nil
	if ending := b.drive(t.Context(), b.newRun(plan), engine.Refused); !hasCode(ending.Findings, ops.CodeFixedVoter) || b.retirements() > 0 {
		t.Errorf("the run ended %+v", ending)
	}
}

func TestTheControllerIsUnregisteredOrSaidToStay(t *testing.T) {
	for level, stays := range map[int16]bool{30: true, 33: false} {
		b := newBench(t, autoJoining(t, level, "1-4"))
		run := b.newRun(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}))
		warned := hasCode(b.review(run).Findings, nodes.CodeControllerStaysRegistered)
		ending := b.drive(t.Context(), run, engine.Done)
		told := slices.ContainsFunc(ending.Left, func(left string) bool { return strings.Contains(left, "registration of controller 4") })
		unregistered := run.History().WasApplied(ops.UnregisterController{Controller: 4})
		if warned != stays || told != stays || unregistered == stays {
			t.Errorf("at level %d: warned %t, told %t, unregistered %t", level, warned, told, unregistered)
		}
	}
}

func TestARunningVoterIsNotUnregisteredAsAController(t *testing.T) {
	b := newBench(t, autoJoining(t, 33, "1-4"))
	findings := ops.Guard(b.look(), []ops.Action{ops.UnregisterController{Controller: 4}}, ops.Job{})
	if !hasCode(findings, ops.CodeFixedVoter) || !hasCode(findings, ops.CodeStillRunning) {
		t.Errorf("the guard gave %+v", findings)
	}
}

func TestLeavingAfterTheStopSurvivesACrashAnywhere(t *testing.T) {
	sweep(t, sweepCase{
		seed: autoJoining(t, 33, "1-4"),
		begin: func(b *bench) *engine.Run {
			return b.newRun(b.planDecommission("4", nodes.Decommission{Hooks: stopHook}))
		},
		// No read shows it, so after a crash it is sent again.
		mayRepeat: func(action ops.Action) bool { return action.Kind() == ops.KindUnregisterController },
	})
}

func TestHealthTellsAFrozenBrokerFromADeadOne(t *testing.T) {
	b := newBench(t, parseCluster(t, fiveBrokers))
	callsItFrozen := func(code ops.Code) bool {
		return slices.ContainsFunc(ops.Health(b.look()), func(f ops.Finding) bool { return f.Code == code && strings.Contains(f.Remedy, "frozen") })
	}
	b.FreezeNode(4)
	if !callsItFrozen(ops.CodeBrokerUnreachable) {
		t.Errorf("before it is fenced: %+v", ops.Health(b.look()))
	}
	b.pass(10 * time.Second)
	if !callsItFrozen(ops.CodeBrokerDown) {
		t.Errorf("once it is fenced: %+v", ops.Health(b.look()))
	}
	b.StopNode(4)
	if callsItFrozen(ops.CodeBrokerDown) {
		t.Errorf("once it is dead: %+v", ops.Health(b.look()))
	}
}

func TestHealthSaysWhatWasSeenOfABrokerThatDoesNotAnswer(t *testing.T) {
	for probe, want := range map[ops.Probe]string{ops.Refuses: "is not fenced, but it timed out", ops.Silent: "is not fenced, but it timed out"} {
		s := newBench(t, parseCluster(t, fiveBrokers)).look()
		s.Broker(4).Unreachable, s.Probes[4] = "it timed out", probe
		if findings := ops.Health(s); len(findings) != 1 || !strings.Contains(findings[0].Detail, want) {
			t.Errorf("an address that %s gave %+v", probe, findings)
		}
	}
}

func TestARestartSaysWhenItSawOnlySilence(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.run(b.planRestart(hooksNamed(ops.HookRestart), "1", false))
	if b.saw(engine.EventWarning, ops.CodeStopUnconfirmed) {
		t.Error("it doubts a stop that it saw")
	}
	b.Misbehave = func(ops.HookAction) (ops.HookEnd, bool) {
		b.CutOffNode(2)
		b.After(time.Minute, func() { b.ThawNode(2) })
		return ops.HookEnd{Outcome: ops.HookSucceeded}, true
	}
	b.run(b.planRestart(hooksNamed(ops.HookRestart), "2", false))
	if !b.saw(engine.EventWarning, ops.CodeStopUnconfirmed) {
		t.Error("it takes silence for a stop that it saw")
	}
}

func TestABrokerWithNoKnownAddressGetsNoHookAndNeedsAWaiver(t *testing.T) {
	for name, leaving := range map[string]string{"only replica lists name it": "5", "nothing names it": "9"} {
		t.Run(name, func(t *testing.T) {
			seed, id := parseCluster(t, fiveBrokers), ids(leaving)[0]
			seed.ListsDownBrokers = false
			b := newBench(t, seed)
			b.fence(b.CutOffNode, id)
			plan := b.planDecommission(leaving, nodes.Decommission{Hooks: stopHook})
			b.wantRefusal(plan, ops.CodeStopUnconfirmed)
			findings := b.review(b.newRun(plan)).Findings
			if remedy := findings[0].Remedy; !strings.Contains(remedy, "--waive stop-unconfirmed:"+leaving) || strings.Contains(remedy, "resume") {
				t.Errorf("the dry run gave %+v", findings)
			}
			run := b.run(plan, engine.Waiver{Code: ops.CodeStopUnconfirmed, Subject: leaving})
			if b.retirements() > 0 || nodes.WasSeenToStop(run.History(), ops.Node{ID: id}) {
				t.Errorf("the hook ran %d times, or the run claims to have seen the stop", b.retirements())
			}
		})
	}
}

func TestADeadVoterIsRestartedThoughTheMajorityIsLost(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.fence(b.StopNode, 102)
	b.fence(b.StopNode, 103)
	plan := b.planRestart(splitHooks, "102,103", false)
	if review := b.review(b.newRun(plan)); review.Refused {
		t.Fatalf("the dry run gave %+v", review.Findings)
	}
	b.run(plan)
	b.wantStopped("102 103")
}

func TestAFrozenVoterIsNotTakenForDeadWhenTheMajorityIsLost(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	b.fence(b.FreezeNode, 102)
	b.fence(b.StopNode, 103)
	plan := b.planRestart(splitHooks, "102", false)
	findings, err := plan.CheckLive(t.Context(), b.Cluster, b.review(b.newRun(plan)))
	if err != nil || !blocks(findings, ops.CodeNoQuorum) {
		t.Errorf("the live check gave %+v and %v", findings, err)
	}
	b.drive(t.Context(), b.newRun(plan), engine.Refused)
}

func TestAQuorumThatDoesNotAnswerIsRefusedWithAWayThrough(t *testing.T) {
	s := newBench(t, parseCluster(t, threeRacks)).look()
	s.Quorum, s.Gaps = nil, []ops.Gap{{Part: ops.PartQuorum, Reason: "no controller answers"}}
	if findings := nodes.UnreadQuorum(s); len(findings) != 1 || !strings.Contains(findings[0].Remedy, "start the dead controllers") {
		t.Errorf("it gave %+v", findings)
	}
}
