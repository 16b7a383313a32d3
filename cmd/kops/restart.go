package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/nodes"
)

// rollFlags belong to every command that restarts nodes.
var rollFlags = []flagSpec{
	hookFlag(ops.HookStop, "the `COMMAND` that stops a node; needs --start-cmd"),
	hookFlag(ops.HookStart, "the `COMMAND` that starts a node"),
	hookFlag(ops.HookRestart, "one `COMMAND` that restarts a node"),
	hookFlag(ops.HookBootID, "a `COMMAND` that prints something new for each process of a node"),
	hookTimeoutFlag,
	{name: "settle", usage: "a node must stay in all its ISRs for `TIME` before the next one goes", fallback: "30s"},
	{name: "parallel", usage: "with `rack`, restart a rack's brokers together where placement proves that safe"},
}

func init() {
	register(command{
		path: "restart", summary: "Restart nodes one at a time, each only when it is safe",
		about:   "Hooks get the node in KOPS_NODE_ID, KOPS_NODE_HOST, KOPS_NODE_RACK and KOPS_NODE_ROLES. With none, kops tells you which node to restart.",
		example: `restart --restart-cmd 'ssh "$KOPS_NODE_HOST" sudo systemctl restart kafka' --execute`,
		flags:   append([]flagSpec{{name: "brokers", aliases: []string{"broker", "nodes"}, kind: listFlag, usage: "only the nodes with these `IDS`"}}, rollFlags...),
		plan:    planRestart,
	})
	describe(func(s *session, plan nodes.Restart, p *proposal) {
		p.preview = func() { s.showRounds(p.snapshot, plan) }
		if plan.Upgrade != nil {
			s.describeRoll(plan, p)
		}
	})
}

// rollOptions reads rollFlags, and the flags of any further hooks.
func (s *session) rollOptions(more ...ops.HookName) (plan nodes.Restart, byRack bool) {
	plan = nodes.Restart{
		Hooks:         s.hooks(append(more, ops.HookStop, ops.HookStart, ops.HookRestart, ops.HookBootID)...),
		SettleSeconds: s.duration("settle").Seconds(),
	}
	s.exclusive("restart-cmd", "stop-cmd")
	s.exclusive("restart-cmd", "start-cmd")
	// A context may hold a stop hook for decommissions beside a restart hook. A flag beats both.
	commands := plan.Hooks.Commands
	paired := plan.Hooks.Has(ops.HookStop) && plan.Hooks.Has(ops.HookStart)
	switch {
	case paired && !s.has("restart-cmd"):
		delete(commands, ops.HookRestart)
	case s.has("stop-cmd") || s.has("start-cmd"):
		s.failf("--stop-cmd and --start-cmd go together; for one command that does both, use --restart-cmd")
	default:
		delete(commands, ops.HookStop)
		delete(commands, ops.HookStart)
	}
	if parallel := s.text("parallel"); parallel != "" && !strings.EqualFold(parallel, "rack") {
		s.failf("--parallel takes only rack, not %q", parallel)
	}
	return plan, s.has("parallel")
}

// proposeRoll refuses to run unattended a roll that would stop at its first node for want of a hook.
func (s *session) proposeRoll(snapshot *ops.Snapshot, plan nodes.Restart) (*proposal, error) {
	hooked := plan.Hooks.Has(ops.HookStop) || plan.Hooks.Has(ops.HookRestart)
	if s.has("execute") && !hooked && !s.canAsk() && !s.connection.isSimulated() && len(plan.Rounds) > 0 {
		return nil, plans.Invalid("unattended, this needs --restart-cmd, or --stop-cmd and --start-cmd")
	}
	return &proposal{procedure: plan, snapshot: snapshot}, nil
}

// observeNodes refuses to plan without the quorum, which would leave the controllers out without a word.
func (s *session) observeNodes(scope ops.Scope) (*ops.Snapshot, error) {
	snapshot, err := s.observe(scope)
	if err == nil && snapshot.Quorum == nil && snapshot.Features[ops.MetadataVersion] > 0 {
		err = refusedError{ops.Unchecked(snapshot, ops.PartQuorum)}
	}
	return snapshot, err
}

func planRestart(s *session) (*proposal, error) {
	plan, byRack := s.rollOptions()
	chosen := s.brokers("brokers")
	snapshot, err := s.observeNodes(nodes.RestartScope)
	if err != nil {
		return nil, err
	}
	selected := snapshot.Nodes()
	for _, id := range chosen {
		if !plans.HasNode(selected, id) {
			return nil, plans.Invalid("there is no node %d in the cluster", id)
		}
	}
	if len(chosen) > 0 {
		selected = slices.DeleteFunc(selected, func(node ops.Node) bool { return !slices.Contains(chosen, node.ID) })
	}
	return s.proposeRoll(snapshot, nodes.PlanRestart(snapshot, plan, selected, byRack))
}

func (s *session) showRounds(snapshot *ops.Snapshot, plan nodes.Restart) {
	if len(plan.Rounds) == 0 {
		s.out.Linef("  Every node is there already.")
		return
	}
	table, shown := screen.NewTable(">ROUND", "NODE", "RACK", "HOST", ""), s.out.Shown(len(plan.Rounds), brokersShown)
	for i, round := range plan.Rounds[:shown] {
		for _, node := range round {
			table.Row(i+1, node, orDash(node.Rack), orDash(node.Host()), strings.Join(remarksOn(snapshot, plan, node), ", "))
		}
	}
	s.out.Table(table)
	s.out.More("  ", len(plan.Rounds)-shown)
	s.out.Blank()
	for _, name := range []ops.HookName{ops.HookBootID, ops.HookStop, ops.HookInstall, ops.HookProtocol, ops.HookStart, ops.HookRestart} {
		if plan.Hooks.Has(name) {
			s.out.Linef("  %s %s", fmt.Sprintf("%-9s", name+":"), plan.Hooks.Commands[name])
		}
	}
	if !plan.Hooks.Has(ops.HookStop) && !plan.Hooks.Has(ops.HookRestart) {
		s.out.Linef("  restart:  by hand, when kops asks")
	}
	s.out.Linef("  settle:   %s in all ISRs after each round", ops.Span(time.Duration(plan.SettleSeconds*float64(time.Second))))
}

func remarksOn(snapshot *ops.Snapshot, plan nodes.Restart, node ops.Node) []string {
	var remarks []string
	if release := snapshot.ReleaseOf(node); plan.Upgrade != nil && release != (ops.Release{}) {
		remarks = append(remarks, "on "+release.String())
	}
	switch {
	case snapshot.Probes[node.ID] == ops.Hangs:
		remarks = append(remarks, "hangs")
	case snapshot.HasLeft(node):
		remarks = append(remarks, "down")
	case slices.Contains(plan.Sick, node.ID):
		remarks = append(remarks, "sick")
	}
	switch {
	case node.ID == snapshot.ActiveController():
		remarks = append(remarks, "active controller")
	case node.Broker && node.Controller:
		remarks = append(remarks, "controller")
	}
	return remarks
}
