package view

import (
	"cmp"
	"slices"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
)

func decommissionPreview(plan nodes.Decommission, snapshot *ops.Snapshot) Preview {
	// Leaders are shown as they are now, and senders as they will be after the hand-off.
	effect, now := plans.EffectOf(snapshot.Reordered(plan.HandOff), plan.Moves), plans.EffectOf(snapshot, nil)
	for i := range effect.Brokers {
		effect.Brokers[i].Before = now.Brokers[i].Before
	}
	draw := func(p Page) {
		p.showMoves(replicas.Reassign{Pace: plan.Pace, Moves: plan.Moves}, effect, 0)
		needsStop := func(node ops.Node) bool {
			return snapshot.IsUp(node.ID) || (!snapshot.HasExited(node) && snapshot.AddressOf(node) != "")
		}
		if plan.DrainOnly || !slices.ContainsFunc(plan.Nodes, needsStop) {
			return
		}
		p.Linef("  Stop:      %s", cmp.Or(plan.Hooks.Commands[ops.HookStop], "by hand, when kops asks"))
		p.Linef("  Undo:      only until the stop")
	}
	return Preview{draw: draw, details: detailsOf(effect)}
}

// FinalHealth is the cluster's health at the end of a run.
type FinalHealth struct {
	Type string `json:"type"`
	HealthReport
}

// ShowDecommissioned says what became of each broker, and how the cluster stands without them.
func (p Page) ShowDecommissioned(plan nodes.Decommission, history *engine.History, report HealthReport) {
	p.Blank()
	for _, node := range plan.Nodes {
		p.Linef("%s Broker %s is %s.", screen.Tick, node.ID, finalState(plan, nodes.WasSeenToStop(history, node)))
	}
	p.ShowHealth(report)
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
