package nodes

import (
	"cmp"
	"context"
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

// KindDecommission is the kind of Decommission.
const KindDecommission engine.Kind = "decommission"

// Decommission takes brokers from serving to empty, stopped and unregistered.
type Decommission struct {
	Nodes       []ops.Node     `json:"nodes"`
	ReplaceWith []ops.BrokerID `json:"replace_with,omitempty"`
	// DrainOnly ends the run once the brokers are proven empty.
	DrainOnly bool          `json:"drain_only,omitzero"`
	Pace      replicas.Pace `json:"pace"`
	Hooks     engine.Hooks  `json:"hooks"`

	// HandOff holds the reorders that take leadership away. Moves start from where they end.
	HandOff []ops.Move        `json:"hand_off,omitempty"`
	Cordons []ops.SetConfig   `json:"cordons,omitempty"`
	Moves   []ops.Move        `json:"moves,omitempty"`
	Voters  []ops.RemoveVoter `json:"voters,omitempty"`
	// AutoJoining holds the voters that would join again if they were removed while running. They are stopped first.
	AutoJoining []ops.BrokerID `json:"auto_joining,omitempty"`
	// Controllers holds the nodes that are also registered as controllers. Only with UnregistersControllers can Kafka forget them.
	Controllers            []ops.BrokerID `json:"controllers,omitempty"`
	UnregistersControllers bool           `json:"unregisters_controllers,omitzero"`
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
func (Decommission) Kind() engine.Kind { return KindDecommission }

// Brief implements Procedure.
func (d Decommission) Brief() engine.Brief {
	brief := engine.Brief{Title: "Decommission broker " + ops.JoinBrokers(d.Leaving()), Scope: DecommissionScope, Exclusive: true, Final: !d.DrainOnly}
	brief.Scope.Probe = d.Nodes
	brief.Repeatable = true // before the last look, a replica can land on a drained broker, and a broker that had died can return
	brief.Empties = func(*ops.Snapshot) []ops.BrokerID { return d.Leaving() }
	if d.DrainOnly {
		brief.Title = "Drain broker " + ops.JoinBrokers(d.Leaving())
	} else if d.Hooks.Has(ops.HookStop) {
		brief.Unrehearsed = []string{"the stop hook"}
	}
	return brief
}

// Steps implements Procedure. Leadership goes before the cordon, since Kafka
// rejects any replica list that names a cordoned broker, even a reordered one.
func (d Decommission) Steps() []engine.Step {
	var steps []engine.Step
	if len(d.HandOff) > 0 {
		elect := replicas.ElectAfter("hand-off-elect", d.HandOff)
		elect.Title = "Hand off leadership"
		reorder := replicas.ReorderStep("hand-off-order", "Put the leaving replicas last", d.HandOff)
		steps = append(steps, neverRepeated(reorder), neverRepeated(elect))
	}
	if len(d.Cordons) > 0 {
		steps = append(steps, cordonStep("cordon", "Cordon against new replicas", d.Cordons))
	}
	drain := &drainer{plan: d, throttles: replicas.NewThrottler(d.Pace)}
	moved := func(h *engine.History, elect ops.Elect) bool {
		return h.Last(ops.Move{TopicPartition: elect.TopicPartition}) != nil
	}
	steps = append(steps,
		engine.Step{ID: "drain", Title: "Drain", Scope: drain.scope, Next: drain.drain},
		drain.guarding("prove-empty", "Restore throttles and prove it empty", drain.proveEmpty),
		replicas.ElectPreferred("elect", ops.Scope{}, moved).Step(),
	)
	if d.DrainOnly {
		return steps
	}
	leavingFirst := slices.DeleteFunc(slices.Clone(d.Voters), func(removal ops.RemoveVoter) bool { return slices.Contains(d.AutoJoining, removal.ID) })
	if len(leavingFirst) > 0 {
		leave := engine.OneBatch("leave-quorum", "Leave the controller quorum", ops.Batch(leavingFirst))
		leave.Size = 1 // Kafka changes one voter at a time
		steps = append(steps, leave.Step())
	}
	for _, node := range d.Nodes {
		title := "Stop " + node.String()
		if slices.Contains(d.AutoJoining, node.ID) {
			title += ", then remove it from the controller quorum"
		}
		steps = append(steps, drain.probing(stopStepID(node), title, func(s *ops.Snapshot, h *engine.History) engine.Decision { return d.retire(s, h, node) }))
	}
	if d.ZooKeeper {
		return append(steps, drain.probing("check-again", "Check again", d.onceRetired(drain.proveEmpty)))
	}
	return append(steps, drain.probing("unregister", "Check again and unregister", d.onceRetired(d.unregister)))
}

// neverRepeated is for a step whose plan no longer applies once the replicas have moved.
func neverRepeated(step engine.Step) engine.Step {
	next := step.Next
	step.Next = func(s *ops.Snapshot, h *engine.History) engine.Decision {
		if h.Finished(step.ID) {
			return engine.Decision{Done: true}
		}
		return next(s, h)
	}
	return step
}

// cordonStep passes over a broker that has died meanwhile: its configs cannot be changed.
func cordonStep(id, title string, changes []ops.SetConfig) engine.Step {
	change := engine.OneBatch(id, title, ops.Batch(changes))
	change.Skip = func(s *ops.Snapshot, _ *engine.History, action ops.Action) bool {
		return !s.IsUp(action.(ops.SetConfig).Resource.Broker())
	}
	return change.Step()
}

// Verify implements Procedure.
func (d Decommission) Verify(s *ops.Snapshot, h *engine.History) []ops.Finding {
	var findings []ops.Finding
	for _, node := range d.Nodes {
		findings = append(findings, ops.ProveEmpty(s, node.ID)...)
		if d.DrainOnly {
			continue
		}
		stillRegistered := !d.ZooKeeper && s.ListsDownBrokers && !ops.Unregister{Broker: node.ID}.Holds(s)
		switch {
		case s.IsUp(node.ID):
			findings = append(findings, ops.CodeStillRunning.OnBroker(node.ID, "is up"))
		case s.Probes[node.ID].FindsProcess() && !s.HasExited(node) && !h.Waived(ops.StopUnconfirmed(s, node)):
			findings = append(findings, ops.StopUnconfirmed(s, node))
		case s.Quorum.Voter(node.ID) != nil:
			findings = append(findings, engine.CodeNotAsPlanned.OnBroker(node.ID, "is still a voter"))
		case stillRegistered:
			findings = append(findings, engine.CodeNotAsPlanned.OnBroker(node.ID, "is still registered"))
		}
	}
	if len(d.Voters) > 0 {
		findings = append(findings, ops.Unchecked(s, ops.PartQuorum)...)
	}
	return findings
}

// Reach implements Procedure.
func (Decommission) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (d Decommission) CheckPlan() error {
	return cmp.Or(
		engine.CheckBrokers("nodes", d.Leaving()),
		engine.CheckEach("nodes", d.Nodes, checkNode),
		d.Hooks.Check(),
		replicas.Reassign{Pace: d.Pace, Moves: d.Moves}.CheckPlan(),
		engine.CheckEach("hand_off", d.HandOff, replicas.CheckReorder),
		engine.CheckEach("cordons", d.Cordons, engine.OnlyKeys(func(key string) bool { return key == ops.CordonKey })),
	)
}

// CheckLive implements Procedure.
func (Decommission) CheckLive(context.Context, ops.Cluster, engine.Review) ([]ops.Finding, error) {
	return nil, nil
}
