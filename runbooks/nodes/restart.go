// Package nodes holds the procedures that stop and start nodes: restarts, upgrades and decommissions.
package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

// KindRestart is the kind of Restart.
const KindRestart engine.Kind = "restart"

// RestartScope is what planning and reviewing a restart or an upgrade read.
var RestartScope = ops.Scope{Parts: ops.PartHealth | ops.PartControllers | ops.PartLock}

// Restart restarts nodes a round at a time. With an Upgrade, it is a phase of one.
type Restart struct {
	Rounds [][]ops.Node `json:"rounds"`
	// Sick lists the nodes that go first because they were in trouble at planning.
	Sick          []ops.BrokerID `json:"sick,omitempty"`
	Hooks         engine.Hooks   `json:"hooks"`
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

// UnreadQuorum finds a KRaft quorum that cannot be read. The controllers are then not even listed, so the way through is outside kops.
func UnreadQuorum(s *ops.Snapshot) []ops.Finding {
	if s.Quorum != nil || s.Features[ops.MetadataVersion] == 0 {
		return nil
	}
	findings := ops.Unchecked(s, ops.PartQuorum)
	for i := range findings {
		findings[i].Remedy = "kops cannot list the controllers until the quorum answers. If it has lost its majority, start the dead controllers yourself, " +
			"and stop none that runs. Then wait with kops check --wait 10m, and try again."
	}
	return findings
}

// Nodes returns the nodes of all rounds.
func (r Restart) Nodes() []ops.Node { return slices.Concat(r.Rounds...) }

// Kind implements Procedure.
func (Restart) Kind() engine.Kind { return KindRestart }

// Brief implements Procedure.
func (r Restart) Brief() engine.Brief {
	brief := engine.Brief{Title: "Restart " + ops.Count(len(r.Nodes()), "node"), Scope: RestartScope, Exclusive: true}
	if r.Upgrade != nil {
		r.Upgrade.amend(&brief, len(r.Nodes()))
	}
	if len(r.Nodes()) > 0 {
		// Only a probe shows that a voter has exited, so that its restart cannot cost the quorum a vote.
		brief.Scope.Probe = r.Rounds[0]
		brief.Unrehearsed = []string{"the hooks, and how long the nodes take, which is a guess"}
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
func (r Restart) Steps() []engine.Step {
	return []engine.Step{newRoller(r).step("roll", "Restart the nodes")}
}

// isSplit reports whether one hook stops a node and another starts it.
func (r Restart) isSplit() bool { return r.Hooks.Has(ops.HookStop) }

func (r Restart) stopHook() ops.HookName {
	if r.isSplit() {
		return ops.HookStop
	}
	return ops.HookRestart
}

func (r Restart) hasNodeDown(h *engine.History) bool {
	state, _ := rollNote.Latest(h)
	return r.isSplit() && slices.ContainsFunc(state.Round, func(node ops.Node) bool {
		stop, start := r.Hooks.Call(h, ops.HookStop, &node), r.Hooks.Call(h, ops.HookStart, &node)
		return stop.Last != nil && !slices.Contains(state.Back, node.ID) && (!start.Follows(stop) || !start.Ended(ops.HookSucceeded))
	})
}

func (r Restart) leftovers(h *engine.History) []string {
	var left []string
	state, _ := rollNote.Latest(h)
	for _, node := range state.Round {
		if slices.Contains(state.Left, node.ID) && !slices.Contains(state.Back, node.ID) {
			left = append(left, fmt.Sprintf("%s is down, as far as kops has seen", node))
		}
	}
	return left
}

// abortSteps start the node that is down on whatever is installed, and do not wait for it.
func (r Restart) abortSteps(h *engine.History) []engine.Step {
	if !r.hasNodeDown(h) {
		return nil
	}
	roller := newRoller(r)
	roller.aborting = true
	return []engine.Step{roller.step(engine.AbortPrefix+"start", "Start the node that is down")}
}

// Verify implements Procedure. A node that came back may have died, or been given another release, while the others had their turn.
func (r Restart) Verify(s *ops.Snapshot, _ *engine.History) []ops.Finding {
	var findings []ops.Finding
	for _, node := range r.Nodes() {
		release, broker := s.ReleaseOf(node), s.Broker(node.ID)
		switch {
		case !s.IsServing(node):
			findings = append(findings, engine.CodeNotAsPlanned.On(node.ID.String(), "%s was restarted, and is not seen to serve now", node))
		case node.Broker && broker.Unreachable != "":
			findings = append(findings, engine.CodeNotAsPlanned.OnBroker(node.ID, "was restarted, and is not fenced, but %s", broker.Unreachable))
		case r.Upgrade == nil:
		case !release.IsKnown() && !node.Broker:
			findings = append(findings, r.Upgrade.unverified(s, node))
		case !r.Upgrade.isReached(s, node):
			findings = append(findings, engine.CodeNotAsPlanned.On(node.ID.String(), "%s runs release %s, not %s", node, release, r.Upgrade.release()))
		}
	}
	return findings
}

// Reach implements Procedure.
func (Restart) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (r Restart) CheckPlan() error {
	var ids []ops.BrokerID
	for _, node := range slices.Concat(r.Rounds...) {
		ids = append(ids, node.ID)
	}
	checkRound := func(round []ops.Node) error {
		return cmp.Or(engine.Require(len(round) > 0, "it has no node"), engine.CheckEach("its nodes", round, checkNode))
	}
	err := cmp.Or(engine.CheckEach("rounds", r.Rounds, checkRound), r.Hooks.Check(), engine.CheckSeconds("settle_seconds", r.SettleSeconds),
		engine.Require(r.Hooks.Has(ops.HookStop) == r.Hooks.Has(ops.HookStart), "the stop and start hooks go together"))
	if len(ids) > 0 {
		err = cmp.Or(err, engine.CheckBrokers("rounds", ids))
	}
	if r.Upgrade != nil {
		err = cmp.Or(err, checkRelease(r.Upgrade.Version))
	}
	return err
}

// CheckLive implements Procedure. The simulator takes a dedicated controller that is behind for dead, though it may only be frozen.
func (r Restart) CheckLive(ctx context.Context, cluster ops.Cluster, dryRun engine.Review) ([]ops.Finding, error) {
	stops := ops.Only[ops.StopNode](dryRun.Taken)
	if dryRun.Refused || len(stops) == 0 {
		return nil, nil
	}
	first := *stops[0].Node
	if first.Broker || first.ID != r.Rounds[0][0].ID || !slices.Contains(r.Sick, first.ID) {
		return nil, nil
	}
	s, err := cluster.Observe(ctx, r.Brief().Scope)
	if err != nil {
		return nil, err
	}
	findings := ops.Guard(s, ops.Batch(stops[:1]), ops.Job{})
	return slices.DeleteFunc(findings, func(f ops.Finding) bool { return f.Code != ops.CodeNoQuorum }), nil
}

// Cleanup implements Procedure.
func (r Restart) Cleanup() engine.Cleanup {
	return engine.Cleanup{AbortSteps: r.abortSteps, Leftovers: r.leftovers, HasNodeDown: r.hasNodeDown}
}

func checkNode(node ops.Node) error {
	return engine.Require(node.Broker || node.Controller, "node %d must be a broker or a controller", node.ID)
}

func checkRelease(text string) error {
	_, ok := ops.ParseRelease(text)
	return engine.Require(ok, "%q is not a Kafka release", text)
}
