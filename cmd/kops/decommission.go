package main

import (
	"cmp"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/runbooks"
	"kops/runbooks/nodes"
)

type decommissionOptions struct {
	brokers, replaceWith *cmdline.Value[[]ops.BrokerID]
	drainOnly            *cmdline.Value[bool]
	stop                 hookOption
	hookTimeout          *cmdline.Value[time.Duration]
	pace                 paceOptions
}

func decommissionCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "decommission", Summary: "Drain brokers, stop them and unregister them",
		About:   "A broker that holds a replica is never stopped. Without --stop-cmd, kops asks you to stop it.",
		Example: `decommission --broker 4 --stop-cmd 'ssh "$KOPS_NODE_HOST" sudo systemctl stop kafka' --execute`,
	})
	o := decommissionOptions{
		brokers:     c.Flags.Brokers("broker", "the broker `IDS` to take out", cmdline.Alias("brokers")),
		replaceWith: c.Flags.Brokers("replace-with", "give each one's replicas to the broker at the same place in `IDS`"),
		drainOnly:   c.Flags.Switch("drain-only", "leave the brokers running, empty and cordoned"),
		stop:        declareHook(c.Flags, ops.HookStop, "the `COMMAND` that stops a broker"),
		hookTimeout: declareHookTimeout(c.Flags),
		pace:        declarePaceOptions(c.Flags),
	}
	return c.changing(o.plan, dryRunFirst).guidedBy(unlessScripted(func() bool { return !o.brokers.IsSet() }), o.walk)
}

func (o decommissionOptions) plan(s *session) (*proposal, error) {
	pace, err := o.pace.forNewRun(s)
	if err := cmp.Or(cmdline.Require(o.brokers), err); err != nil {
		return nil, err
	}
	// The dry run must know of a broker that the cluster no longer lists.
	scope := nodes.DecommissionScope
	for _, id := range o.brokers.Get() {
		scope.Probe = append(scope.Probe, ops.Node{ID: id, Broker: true})
	}
	snapshot, err := s.observe(scope)
	if err != nil {
		return nil, err
	}
	plan := nodes.Decommission{ReplaceWith: o.replaceWith.Get(), DrainOnly: o.drainOnly.Get(), Pace: pace, Hooks: s.hooks(o.hookTimeout.Get(), o.stop)}
	plan, refusals, err := nodes.PlanDecommission(snapshot, plan, o.brokers.Get())
	return proposalOf(plan, snapshot), cmp.Or(runbooks.Refusal(refusals...), err)
}
