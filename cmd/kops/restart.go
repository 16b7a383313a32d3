package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/nodes"
)

// rollingOptions belong to every command that restarts nodes.
type rollingOptions struct {
	stop, start, restart, bootID hookOption
	hookTimeout, settle          *cmdline.Value[time.Duration]
	byRack                       *cmdline.Value[bool]
}

func declareRollingOptions(flags *cmdline.Set) rollingOptions {
	isRack := func(text string) (bool, error) {
		return true, cmdline.Rule(!strings.EqualFold(text, "rack"), "it takes only rack, not %q", text)
	}
	return rollingOptions{
		stop:        declareHook(flags, ops.HookStop, "the `COMMAND` that stops a node; needs --start-cmd"),
		start:       declareHook(flags, ops.HookStart, "the `COMMAND` that starts a node"),
		restart:     declareHook(flags, ops.HookRestart, "one `COMMAND` that restarts a node"),
		bootID:      declareHook(flags, ops.HookBootID, "a `COMMAND` that prints something new for each process of a node"),
		hookTimeout: declareHookTimeout(flags),
		settle:      flags.Duration("settle", "a node must stay in all its ISRs for `TIME` before the next one goes", cmdline.Default("30s")),
		byRack: cmdline.Parsed(flags, "parallel", isRack, "with `rack`, restart a rack's brokers together where placement proves that safe",
			cmdline.OneOf("rack")),
	}
}

// withoutRounds returns a restart that has all but its nodes. It may have further hooks.
func (o rollingOptions) withoutRounds(s *session, more ...hookOption) (nodes.Restart, error) {
	plan := nodes.Restart{
		Hooks:         s.hooks(o.hookTimeout.Get(), append(more, o.stop, o.start, o.restart, o.bootID)...),
		SettleSeconds: o.settle.Get().Seconds(),
	}
	if err := cmp.Or(cmdline.Exclusive(o.restart, o.stop), cmdline.Exclusive(o.restart, o.start)); err != nil {
		return plan, err
	}
	// A context may hold a stop hook for decommissions beside a restart hook. A flag beats both.
	paired := plan.Hooks.Has(ops.HookStop) && plan.Hooks.Has(ops.HookStart)
	switch {
	case paired && !o.restart.IsSet():
		delete(plan.Hooks.Commands, ops.HookRestart)
	case cmdline.AnySet(o.stop, o.start):
		return plan, plans.Invalid("--stop-cmd and --start-cmd go together; for one command that does both, use --restart-cmd")
	default:
		delete(plan.Hooks.Commands, ops.HookStop)
		delete(plan.Hooks.Commands, ops.HookStart)
	}
	return plan, nil
}

// proposeRoll refuses to run unattended a roll that would stop at its first node for want of a hook.
func (s *session) proposeRoll(snapshot *ops.Snapshot, plan nodes.Restart) (*proposal, error) {
	hooked := plan.Hooks.Has(ops.HookStop) || plan.Hooks.Has(ops.HookRestart)
	unattended := s.executes() && !s.canAsk() && !s.operator.IsSimulated()
	if unattended && !hooked && len(plan.Rounds) > 0 {
		return nil, plans.Invalid("unattended, this needs --restart-cmd, or --stop-cmd and --start-cmd")
	}
	return proposalOf(plan, snapshot), nil
}

// observeNodes refuses to plan without the quorum, which would leave the controllers out without a word.
func (s *session) observeNodes(scope ops.Scope) (*ops.Snapshot, error) {
	snapshot, err := s.observe(scope)
	if err != nil {
		return nil, err
	}
	return snapshot, runbooks.Refusal(nodes.UnreadQuorum(snapshot)...)
}

type restartOptions struct {
	nodes *cmdline.Value[[]ops.BrokerID]
	rollingOptions
}

func restartCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "restart", Summary: "Restart nodes one at a time, each only when it is safe",
		About: "Hooks get the node in KOPS_NODE_ID, KOPS_NODE_HOST, KOPS_NODE_RACK and KOPS_NODE_ROLES. " +
			"With none, kops tells you which node to restart.",
		Example: `restart --restart-cmd 'ssh "$KOPS_NODE_HOST" sudo systemctl restart kafka' --execute`,
	})
	o := restartOptions{c.Flags.Brokers("brokers", "only the nodes with these `IDS`", cmdline.Alias("broker", "nodes")), declareRollingOptions(c.Flags)}
	saysNothing := func() bool {
		hasOwnFlags := cmdline.AnySet(o.nodes, o.stop, o.start, o.restart, o.bootID, o.hookTimeout, o.settle, o.byRack)
		return !hasOwnFlags && !c.run.execute.Get() && !c.run.isDryRun()
	}
	return c.changing(o.plan, dryRunFirst).guidedBy(unlessScripted(saysNothing), o.walk)
}

func (o restartOptions) plan(s *session) (*proposal, error) {
	plan, err := o.withoutRounds(s)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.observeNodes(nodes.RestartScope)
	if err != nil {
		return nil, err
	}
	selected := snapshot.Nodes()
	for _, id := range o.nodes.Get() {
		if !plans.HasNode(selected, id) {
			return nil, plans.Invalid("there is no node %d in the cluster", id)
		}
	}
	if o.nodes.IsSet() {
		selected = slices.DeleteFunc(selected, func(node ops.Node) bool { return !slices.Contains(o.nodes.Get(), node.ID) })
	}
	return s.proposeRoll(snapshot, nodes.PlanRestart(snapshot, plan, selected, o.byRack.Get()))
}
