package main

import (
	"slices"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
)

func init() {
	register(command{
		path: "decommission", summary: "Drain brokers, stop them and unregister them",
		about:   "A broker that holds a replica is never stopped. Without --stop-cmd, kops asks you to stop it.",
		example: `decommission --broker 4 --stop-cmd 'ssh "$KOPS_NODE_HOST" sudo systemctl stop kafka' --execute`,
		flags: slices.Concat([]flagSpec{
			{name: "broker", aliases: []string{"brokers"}, kind: listFlag, usage: "the broker `IDS` to take out"},
			{name: "replace-with", kind: listFlag, usage: "give each one's replicas to the broker at the same place in `IDS`"},
			{name: "drain-only", kind: switchFlag, usage: "leave the brokers running, empty and cordoned"},
			hookFlag(ops.HookStop, "the `COMMAND` that stops a broker"), hookTimeoutFlag,
		}, paceFlags),
		plan: planDecommission,
	})
	describe(describeDecommission)
}

func planDecommission(s *session) (*proposal, error) {
	s.require("broker")
	leaving := s.brokers("broker")
	plan := nodes.Decommission{
		ReplaceWith: s.brokers("replace-with"), DrainOnly: s.has("drain-only"), Pace: s.pace(replicas.DefaultThrottle), Hooks: s.hooks(ops.HookStop),
	}
	// The dry run must know of a broker that the cluster no longer lists.
	scope := nodes.DecommissionScope
	for _, id := range leaving {
		scope.Probe = append(scope.Probe, ops.Node{ID: id, Broker: true})
	}
	snapshot, err := s.observe(scope)
	if err != nil {
		return nil, err
	}
	plan, refusals, err := nodes.PlanDecommission(snapshot, plan, leaving)
	if len(refusals) > 0 {
		err = refusedError{refusals}
	}
	return &proposal{procedure: plan, snapshot: snapshot}, err
}

func describeDecommission(s *session, plan nodes.Decommission, p *proposal) {
	// Leaders are shown as they are now, and senders as they will be after the hand-off.
	effect, now := plans.EffectOf(p.snapshot.Reordered(plan.HandOff), plan.Moves), plans.EffectOf(p.snapshot, nil)
	for i := range effect.Brokers {
		effect.Brokers[i].Before = now.Brokers[i].Before
	}
	p.details = func() document { return documentOf(effect) }
	p.preview = func() {
		s.showMoves(replicas.Reassign{Pace: plan.Pace, Moves: plan.Moves}, effect, 0)
		mayRun := func(node ops.Node) bool { return p.snapshot.IsUp(node.ID) || !p.snapshot.HasExited(node) }
		if plan.DrainOnly || !slices.ContainsFunc(plan.Nodes, mayRun) {
			return
		}
		if command := plan.Hooks.Commands[ops.HookStop]; command != "" {
			s.out.Linef("  Stop:      %s", command)
		} else {
			s.out.Linef("  Stop:      by hand, when kops asks")
		}
		s.out.Linef("  Undo:      only until the stop")
	}
	p.after = func(run *engine.Run, ending engine.Ending) error {
		if ending.State != engine.Done {
			return nil
		}
		return s.showDecommissioned(plan, run.History())
	}
}

type finalHealth struct {
	Type string `json:"type"`
	healthReport
}

func (s *session) showDecommissioned(plan nodes.Decommission, history *engine.History) error {
	// The run is done whatever this read says, so its failure is no failure of the command.
	report, err := s.awaitHealth(0)
	if err != nil {
		s.log.Wrapf("The cluster's health could not be read: %s", err)
		return nil
	}
	return show(s, finalHealth{"health", report}, func() {
		s.out.Blank()
		for _, node := range plan.Nodes {
			s.out.Linef("%s Broker %s is %s.", screen.Tick, node.ID, finalState(plan, nodes.WasSeenToStop(history, node)))
		}
		s.showHealth(report)
	})
}

func finalState(plan nodes.Decommission, seenToStop bool) string {
	switch {
	case plan.DrainOnly:
		return "empty"
	case plan.ZooKeeper && seenToStop:
		return "empty and stopped"
	case plan.ZooKeeper:
		return "empty. kops did not see it stop"
	case seenToStop:
		return "empty, stopped and unregistered"
	}
	return "empty and unregistered. kops did not see it stop"
}
