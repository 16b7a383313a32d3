package runbooks

import (
	"context"
	"fmt"
	"slices"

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
func (Decommission) Kind() Kind { return KindDecommission }

// Brief implements Procedure.
func (d Decommission) Brief() Brief {
	brief := Brief{Title: "Decommission broker " + ops.JoinBrokers(d.Leaving()), Scope: DecommissionScope, Exclusive: true, Final: !d.DrainOnly}
	brief.Scope.Probe = d.Nodes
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
	leavingFirst := slices.DeleteFunc(slices.Clone(d.Voters), func(removal ops.RemoveVoter) bool { return slices.Contains(d.AutoJoining, removal.ID) })
	if len(leavingFirst) > 0 {
		leave := oneBatch("leave-quorum", "Leave the controller quorum", ops.Batch(leavingFirst))
		leave.size = 1 // Kafka changes one voter at a time
		steps = append(steps, leave.step())
	}
	for _, node := range d.Nodes {
		title := "Stop " + node.String()
		if slices.Contains(d.AutoJoining, node.ID) {
			title += ", then remove it from the controller quorum"
		}
		steps = append(steps, drain.probing(stopStepID(node), title, func(s *ops.Snapshot, h *History) Decision { return d.retire(s, h, node) }))
	}
	if d.ZooKeeper {
		return append(steps, drain.probing("check-again", "Check again", d.onceRetired(drain.proveEmpty)))
	}
	return append(steps, drain.probing("unregister", "Check again and unregister", d.onceRetired(d.unregister)))
}

// cordonStep passes over a broker that has died meanwhile: its configs cannot be changed.
func cordonStep(id, title string, changes []ops.SetConfig) Step {
	change := oneBatch(id, title, ops.Batch(changes))
	change.moot = func(s *ops.Snapshot, _ *History, action ops.Action) bool {
		return !s.IsUp(action.(ops.SetConfig).Resource.Broker())
	}
	return change.step()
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
	for _, node := range d.Nodes {
		stopBegun := d.Hooks.call(h, ops.HookStop, &node).last != nil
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

// Verify implements Procedure.
func (d Decommission) Verify(s *ops.Snapshot, h *History) []ops.Finding {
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
		case s.Probes[node.ID].FindsProcess() && !s.HasExited(node) && WasSeenToStop(h, node):
			findings = append(findings, ops.StopUnconfirmed(s, node))
		case s.Quorum.Voter(node.ID) != nil:
			findings = append(findings, CodeNotAsPlanned.OnBroker(node.ID, "is still a voter"))
		case stillRegistered:
			findings = append(findings, CodeNotAsPlanned.OnBroker(node.ID, "is still registered"))
		}
	}
	if len(d.Voters) > 0 {
		findings = append(findings, ops.Unchecked(s, ops.PartQuorum)...)
	}
	return findings
}
