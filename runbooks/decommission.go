package runbooks

import (
	"context"
	"fmt"

	"kops/ops"
	"kops/plans"
)

// KindDecommission is the kind of Decommission.
var KindDecommission = defineProcedure[Decommission]("decommission")

// Decommission takes brokers from serving to empty, stopped and unregistered.
type Decommission struct {
	Nodes       []ops.Node     `json:"nodes"`
	ReplaceWith []ops.BrokerID `json:"replace_with,omitempty"`
	// DrainOnly ends the run once the brokers are proven empty.
	DrainOnly bool  `json:"drain_only,omitzero"`
	Pace      Pace  `json:"pace"`
	Hooks     Hooks `json:"hooks"`

	// HandOff holds the reorders that take leadership away. Moves start from where they end.
	HandOff []ops.Move        `json:"hand_off,omitempty"`
	Cordons []ops.SetConfig   `json:"cordons,omitempty"`
	Moves   []ops.Move        `json:"moves,omitempty"`
	Voters  []ops.RemoveVoter `json:"voters,omitempty"`
	// ZooKeeper clusters have no registration to remove.
	ZooKeeper bool `json:"zookeeper,omitzero"`
}

// Leaving returns the ids of the brokers.
func (d Decommission) Leaving() []ops.BrokerID { return idsOf(d.Nodes) }

func idsOf(nodes []ops.Node) []ops.BrokerID {
	ids := make([]ops.BrokerID, len(nodes))
	for i, node := range nodes {
		ids[i] = node.ID
	}
	return ids
}

// Kind implements Procedure.
func (Decommission) Kind() Kind { return KindDecommission }

// Brief implements Procedure.
func (d Decommission) Brief() Brief {
	brief := Brief{Title: "Decommission broker " + ops.JoinBrokers(d.Leaving()), Scope: DecommissionScope, Exclusive: true, Final: !d.DrainOnly}
	if d.DrainOnly {
		brief.Title = "Drain broker " + ops.JoinBrokers(d.Leaving())
	} else if d.Hooks.Has(ops.HookStop) {
		brief.Unrehearsed = []string{"the stop hook"}
	}
	return brief
}

// Steps implements Procedure. Leadership goes before the cordon, since Kafka
// rejects any replica list that names a cordoned broker, even a reordered one.
func (d Decommission) Steps() []Step {
	var steps []Step
	if len(d.HandOff) > 0 {
		elect := electAfter("hand-off-elect", d.HandOff)
		elect.Title = "Hand off leadership"
		steps = append(steps, reorderStep("hand-off-order", "Put the leaving replicas last", d.HandOff), elect)
	}
	if len(d.Cordons) > 0 {
		steps = append(steps, cordonStep("cordon", "Cordon against new replicas", d.Cordons))
	}
	drain := &drainer{plan: d, throttles: newThrottler(d.Pace)}
	moved := func(h *History, elect ops.Elect) bool {
		return h.Last(ops.Move{TopicPartition: elect.TopicPartition}) != nil
	}
	steps = append(steps,
		Step{ID: "drain", Title: "Drain", Scope: drain.scope, Next: drain.drain},
		drain.guarding("prove-empty", "Restore throttles and prove it empty", drain.proveEmpty),
		electPreferred("elect", ops.Scope{}, moved).step(),
	)
	if d.DrainOnly {
		return steps
	}
	if len(d.Voters) > 0 {
		leave := oneBatch("leave-quorum", "Leave the controller quorum", ops.Batch(d.Voters))
		leave.size = 1 // Kafka changes one voter at a time
		steps = append(steps, leave.step())
	}
	for _, node := range d.Nodes {
		steps = append(steps, drain.guarding(stopStepID(node), "Stop "+node.String(), func(s *ops.Snapshot, h *History) Decision { return d.stop(s, h, node) }))
	}
	if d.ZooKeeper {
		return append(steps, drain.guarding("check-again", "Check again", d.onceStopped(drain.proveEmpty)))
	}
	return append(steps, drain.guarding("unregister", "Check again and unregister", d.onceStopped(d.unregister)))
}

// cordonStep passes over a broker that has died meanwhile: its configs cannot be changed.
func cordonStep(id, title string, changes []ops.SetConfig) Step {
	change := oneBatch(id, title, ops.Batch(changes))
	change.moot = func(s *ops.Snapshot, _ *History, action ops.Action) bool {
		return !s.IsUp(action.(ops.SetConfig).Resource.Broker())
	}
	return change.step()
}

func (d Decommission) stop(s *ops.Snapshot, h *History, node ops.Node) Decision {
	stop := d.Hooks.call(h, ops.HookStop, &node)
	decision := Decision{Progress: Progress{Doing: fmt.Sprintf("waiting for %s to go down", node)}}
	switch {
	case stop.isRunning():
	case !s.IsUp(node.ID):
		decision.Done = true
	case stop.due || (!h.IsRecent(stop.last) && (stop.next.IsManual() || stop.didNothing(s, h))) || (stop.ended(ops.HookCutShort) && stop.didNothing(s, h)):
		decision.Start = []ops.Action{ops.RetireNode{Hook: stop.next}}
	case stop.ended(ops.HookFailed):
		decision.Failure = stop.failure()
	case stop.didNothing(s, h):
		decision.Failure = stop.didNothingFailure(h)
	default:
		decision.Patient = stop.next.IsManual()
	}
	return decision
}

// onceStopped first stops a broker that is up again. One that was down when its
// turn came has had no hook, so nothing has kept its supervisor from starting it.
func (d Decommission) onceStopped(decide func(*ops.Snapshot, *History) Decision) func(*ops.Snapshot, *History) Decision {
	return func(s *ops.Snapshot, h *History) Decision {
		for _, node := range d.Nodes {
			stop := d.Hooks.call(h, ops.HookStop, &node)
			// A broker that returns from the stop of this very sitting is for the operator to look into.
			if seenThrough := stop.watched && stop.last.Step == stopStepID(node); s.IsUp(node.ID) && !seenThrough {
				return d.stop(s, h, node)
			}
		}
		return decide(s, h)
	}
}

func stopStepID(node ops.Node) string { return "stop-" + node.ID.String() }

func (d Decommission) unregister(s *ops.Snapshot, h *History) Decision {
	var decision Decision
	for _, node := range d.Nodes {
		action := ops.Unregister{Broker: node.ID}
		last := h.Last(action)
		if confirmed := !s.ListsDownBrokers && !s.IsUp(node.ID) && last != nil && last.Outcome == ops.Applied; !confirmed && !action.Holds(s) {
			decision.Start = append(decision.Start, action)
		}
	}
	decision.Done = len(decision.Start) == 0
	return decision
}

func (d Decommission) abortSteps(h *History) []Step {
	var lifts []ops.SetConfig
	for _, cordon := range d.Cordons {
		if h.Last(cordon) != nil {
			lifts = append(lifts, cordon.Inverse().(ops.SetConfig))
		}
	}
	if len(lifts) == 0 {
		return nil
	}
	return []Step{cordonStep(abortPrefix+"uncordon", "Lift the cordon", lifts)}
}

func (d Decommission) leaves(h *History) []string {
	var left []string
	for _, cordon := range d.Cordons {
		if _, stands := h.unreverted(cordon.Resource, cordon.Key, cordon.From); stands && !h.Finished("unregister") {
			left = append(left, "the cordon on "+cordon.Resource.String())
		}
	}
	return left
}

func (d Decommission) planUndo(ctx context.Context, cluster ops.Cluster, h *History, plain Undo) (Procedure, error) {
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
			plain.Kept = append(plain.Kept, fmt.Sprintf("node %d has left the quorum; Kafka's metadata-quorum tool adds it again", removal.ID))
		}
	}
	return plain, nil
}
