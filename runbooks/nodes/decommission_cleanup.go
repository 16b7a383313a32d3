package nodes

import (
	"context"
	"fmt"
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

// Cleanup implements Procedure.
func (d Decommission) Cleanup() engine.Cleanup {
	var retired []ops.BrokerID
	if !d.DrainOnly {
		retired = d.Leaving()
	}
	moves := replicas.MoveCleanup(retired)
	return engine.Cleanup{
		AbortSteps: func(h *engine.History) []engine.Step { return append(d.abortSteps(h), moves.AbortSteps(h)...) },
		Restore:    moves.Restore,
		Leftovers:  func(h *engine.History) []string { return append(moves.Leftovers(h), d.leftovers(h)...) },
		Undo:       d.planUndo,
	}
}

func (d Decommission) abortSteps(h *engine.History) []engine.Step {
	var lifts []ops.SetConfig
	for _, cordon := range d.Cordons {
		if h.Last(cordon) != nil {
			lifts = append(lifts, cordon.Inverse().(ops.SetConfig))
		}
	}
	if len(lifts) == 0 {
		return nil
	}
	return []engine.Step{cordonStep(engine.AbortPrefix+"uncordon", "Lift the cordon", lifts)}
}

func (d Decommission) leftovers(h *engine.History) []string {
	var left []string
	for _, cordon := range d.Cordons {
		if _, stands := h.Unreverted(cordon.Resource, cordon.Key, cordon.From); stands && !h.Finished("unregister") {
			left = append(left, "the cordon on "+cordon.Resource.String())
		}
	}
	for _, node := range d.Nodes {
		stopBegun := d.Hooks.Call(h, ops.HookStop, &node).Last != nil
		if stopBegun && slices.Contains(d.AutoJoining, node.ID) && !h.Finished(stopStepID(node)) {
			left = append(left, fmt.Sprintf("node %d may be stopped and still a voter", node.ID))
		}
	}
	for _, id := range d.stayRegistered() {
		if h.Finished("unregister") {
			left = append(left, fmt.Sprintf("the registration of controller %d, which will block a later finalization. %s", id, registrationRemedy(id)))
		}
	}
	return left
}

func (d Decommission) planUndo(ctx context.Context, cluster ops.Cluster, h *engine.History, inverses *engine.Inverses) (engine.Procedure, error) {
	s, err := cluster.Observe(ctx, ops.Scope{Topics: []string{}})
	if err != nil {
		return nil, err
	}
	for _, node := range d.Nodes {
		if !s.IsUp(node.ID) {
			return nil, plans.Invalid("%s is not running, so its replicas cannot go back; start it, and it will register again", node)
		}
	}
	for _, removal := range d.Voters {
		if h.Last(removal) != nil {
			inverses.Kept = append(inverses.Kept, fmt.Sprintf("node %d has left the quorum; Kafka's metadata-quorum tool adds it again", removal.ID))
		}
	}
	return nil, nil
}
