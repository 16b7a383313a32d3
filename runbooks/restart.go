package runbooks

import (
	"fmt"
	"slices"
	"time"

	"kops/ops"
	"kops/plans"
)

// KindRestart is the kind of Restart.
var KindRestart = defineProcedure[Restart]("restart")

// DefaultSettle is how long a node must stay in its ISRs before the next one goes.
const DefaultSettle = 30 * time.Second

// RestartScope is what planning and reviewing a restart or an upgrade read.
var RestartScope = ops.Scope{Parts: ops.PartHealth | ops.PartControllers | ops.PartLock}

// Restart restarts nodes a round at a time. With an Upgrade, it is a phase of one.
type Restart struct {
	Rounds [][]ops.Node `json:"rounds"`
	// Sick lists the nodes that go first because they were in trouble at planning.
	Sick          []ops.BrokerID `json:"sick,omitempty"`
	Hooks         Hooks          `json:"hooks"`
	SettleSeconds float64        `json:"settle_seconds"`
	// OnlyBroker means that the cluster cannot be read at all while its one broker is down.
	OnlyBroker bool     `json:"only_broker,omitzero"`
	Upgrade    *Upgrade `json:"upgrade,omitzero"`
}

// PlanRestart fills in the rounds of a restart of these nodes, whose options are already set.
func PlanRestart(s *ops.Snapshot, r Restart, nodes []ops.Node, byRack bool) Restart {
	r.Rounds = plans.RestartOrder(s, nodes, plans.RestartOptions{ByRack: byRack, Canary: r.Upgrade != nil && r.Upgrade.Canary})
	r.Sick, r.OnlyBroker = plans.SickNodes(s, nodes), len(s.Brokers) == 1
	return r
}

// Nodes returns the nodes of all rounds.
func (r Restart) Nodes() []ops.Node { return slices.Concat(r.Rounds...) }

// Kind implements Procedure.
func (Restart) Kind() Kind { return KindRestart }

// Brief implements Procedure.
func (r Restart) Brief() Brief {
	brief := Brief{Title: "Restart " + ops.Count(len(r.Nodes()), "node"), Scope: RestartScope, Exclusive: true}
	if len(r.Nodes()) > 0 {
		brief.Unrehearsed = []string{"the hooks, and how long the nodes take, which is a guess"}
	}
	if r.Upgrade != nil {
		r.Upgrade.amend(&brief, len(r.Nodes()))
	}
	return brief
}

// Preflight implements Procedure. It names every outage before the first node goes.
func (r Restart) Preflight(s *ops.Snapshot) []ops.Finding {
	if len(r.Rounds) == 0 && r.Upgrade != nil {
		return slices.Concat(ops.Migrating(s), ops.ForeignController(s))
	}
	if len(r.Rounds) == 0 {
		return nil
	}
	var first []ops.Action
	for _, node := range r.Rounds[0] {
		first = append(first, ops.StopNode{Hook: ops.Hook{Name: r.stopHook(), Node: &node}})
	}
	running := slices.DeleteFunc(r.Nodes(), s.HasLeft)
	findings := slices.DeleteFunc(ops.Guard(s, first, ops.Job{}), func(f ops.Finding) bool { return f.Code == ops.CodeOutage })
	findings = append(findings, ops.Outages(s, idsOf(running))...)
	if r.Upgrade != nil {
		findings = append(findings, r.Upgrade.check(s)...)
	}
	return findings
}

// Steps implements Procedure. The rounds are one step, because the active controller can change between them.
func (r Restart) Steps() []Step { return []Step{newRoller(r).step("roll", "Restart the nodes")} }

// isSplit reports whether one hook stops a node and another starts it.
func (r Restart) isSplit() bool { return r.Hooks.Has(ops.HookStop) }

func (r Restart) stopHook() ops.HookName {
	if r.isSplit() {
		return ops.HookStop
	}
	return ops.HookRestart
}

func (r Restart) holdsNode(h *History) bool {
	state, _ := Recall[rollState](h, rollNote)
	return r.isSplit() && slices.ContainsFunc(state.Round, func(node ops.Node) bool {
		stop, start := r.Hooks.call(h, ops.HookStop, &node), r.Hooks.call(h, ops.HookStart, &node)
		return stop.last != nil && !slices.Contains(state.Back, node.ID) && (!start.follows(stop) || !start.ended(ops.HookSucceeded))
	})
}

func (r Restart) leaves(h *History) []string {
	var left []string
	state, _ := Recall[rollState](h, rollNote)
	for _, node := range state.Round {
		if slices.Contains(state.Left, node.ID) && !slices.Contains(state.Back, node.ID) {
			left = append(left, fmt.Sprintf("%s is down, as far as kops has seen", node))
		}
	}
	return left
}

// abortSteps start the node in hand on whatever is installed, and do not wait for it.
func (r Restart) abortSteps(h *History) []Step {
	if !r.holdsNode(h) {
		return nil
	}
	roller := newRoller(r)
	roller.aborting = true
	return []Step{roller.step(abortPrefix+"start", "Start the node in hand")}
}

// Verify implements Procedure. A node that came back may have died, or been given another release, while the others had their turn.
func (r Restart) Verify(s *ops.Snapshot, _ *History) []ops.Finding {
	var findings []ops.Finding
	for _, node := range r.Nodes() {
		release := s.ReleaseOf(node)
		switch {
		case !s.IsServing(node):
			findings = append(findings, CodeNotAsPlanned.On(node.ID.String(), "%s was restarted, and is not seen to serve now", node))
		case r.Upgrade == nil:
		case !release.IsKnown() && !node.Broker:
			// The step that restarted it has warned of this.
		case !r.Upgrade.isReached(s, node):
			findings = append(findings, CodeNotAsPlanned.On(node.ID.String(), "%s runs release %s, not %s", node, release, r.Upgrade.release()))
		}
	}
	return findings
}
