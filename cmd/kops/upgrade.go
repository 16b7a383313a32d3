package main

import (
	"cmp"
	"slices"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/nodes"
)

func upgradeStatusCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "upgrade status", Summary: "Show each node's release, the phase, and what comes next",
		Example: "upgrade status --bootstrap-server kafka-1:9092",
	})
	return c.onCluster(upgradeStatus)
}

func upgradeStatus(s *session) error {
	snapshot, err := s.observe(ops.ReleaseScope)
	if err != nil {
		return err
	}
	if err := runbooks.Refusal(ops.ForeignController(snapshot)...); err != nil {
		return err
	}
	status, controllersNamed := plans.StatusOf(snapshot), s.target.BootstrapController != ""
	findings := slices.Concat(ops.Unchecked(snapshot, ops.ReleaseScope.Parts), ops.Migrating(snapshot), nodes.UnverifiedControllers(snapshot))
	report := view.UpgradeReport{
		UpgradeStatus: status, Next: s.page().NextUpgradeCommand(status, controllersNamed), Findings: ops.AllAt(ops.Warn, findings),
	}
	return show(s, report, func(p view.Page) { p.ShowUpgrade(report, controllersNamed) })
}

type rollOptions struct {
	version *cmdline.Value[string]
	install hookOption
	canary  *cmdline.Value[bool]
	rollingOptions
}

func declareRollOptions(flags *cmdline.Set) rollOptions {
	return rollOptions{
		version:        cmdline.Parsed(flags, "to", nodes.ParseVersion, "the `RELEASE`, such as 4.3 or 4.3.1; hooks get it in KOPS_TARGET_VERSION"),
		install:        declareHook(flags, ops.HookInstall, "the `COMMAND` that installs it on a node"),
		canary:         flags.Switch("canary", "pause after the first broker"),
		rollingOptions: declareRollingOptions(flags),
	}
}

func rollCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "upgrade roll", Summary: "Phase 1: restart each node on another release",
		About:   "Until you finalize, rolling to the old release goes back. That also takes over a roll that has halted.",
		Example: "upgrade roll --to 4.3.1 --install-cmd ./install.sh --stop-cmd ./stop.sh --start-cmd ./start.sh --canary --execute",
	})
	return c.changing(declareRollOptions(c.Flags).plan, dryRunFirst)
}

func (o rollOptions) plan(s *session) (*proposal, error) {
	plan, err := o.withoutRounds(s, o.install)
	if err := cmp.Or(cmdline.Require(o.version), err); err != nil {
		return nil, err
	}
	snapshot, err := s.observeNodes(nodes.UpgradeScope)
	if err != nil {
		return nil, err
	}
	haltedID, halted, err := s.operator.HaltedRoll()
	if err != nil {
		return nil, err
	}
	plan.Upgrade = &nodes.Upgrade{Version: o.version.Get(), Canary: o.canary.Get(), TakesOver: haltedID}
	return s.proposeRoll(snapshot, nodes.PlanRestart(snapshot, plan, plan.Upgrade.NodesToRoll(snapshot, halted), o.byRack.Get()))
}
