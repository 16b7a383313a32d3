package main

import (
	"errors"
	"io/fs"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/nodes"
)

func init() {
	register(upgradeStatusCommand, command{
		path: "upgrade roll", summary: "Phase 1: restart each node on another release",
		about:   "Until you finalize, rolling to the old release goes back. That also takes over a roll that has halted.",
		example: "upgrade roll --to 4.3.1 --install-cmd ./install.sh --stop-cmd ./stop.sh --start-cmd ./start.sh --canary --execute",
		flags: append([]flagSpec{
			{name: "to", usage: "the `RELEASE`, such as 4.3 or 4.3.1; hooks get it in KOPS_TARGET_VERSION"},
			hookFlag(ops.HookInstall, "the `COMMAND` that installs it on a node"),
			{name: "canary", kind: switchFlag, usage: "pause after the first broker"},
		}, rollFlags...),
		plan: planRoll,
	}, upgradeFinalizeCommand)
}

func planRoll(s *session) (*proposal, error) {
	s.require("to")
	plan, byRack := s.rollOptions(ops.HookInstall)
	plan.Upgrade = &nodes.Upgrade{Version: parsed(&s.options, "to", nodes.ParseVersion), Canary: s.has("canary")}
	snapshot, err := s.observeNodes(nodes.UpgradeScope)
	if err != nil {
		return nil, err
	}
	var halted *nodes.Restart
	if plan.Upgrade.TakesOver, halted, err = s.haltedRoll(); err != nil {
		return nil, err
	}
	return s.proposeRoll(snapshot, nodes.PlanRestart(snapshot, plan, plan.Upgrade.NodesToRoll(snapshot, halted), byRack))
}

// haltedRoll returns this cluster's latest unfinished roll to a release, if there is one.
func (s *session) haltedRoll() (id string, plan *nodes.Restart, err error) {
	store, err := s.store()
	if err != nil {
		return "", nil, err
	}
	runs, err := store.List()
	for _, summary := range runs {
		if summary.Target != s.connection.target || summary.Kind != nodes.KindRestart || summary.State.IsClosed() || summary.State == engine.Running {
			continue
		}
		run, err := store.Read(summary.ID)
		if err != nil {
			return "", nil, err
		}
		if plan := run.Procedure.(nodes.Restart); plan.Upgrade != nil && !plan.Upgrade.RaisesProtocol {
			return summary.ID, &plan, nil
		}
	}
	return "", nil, err
}

func (s *session) describeRoll(plan nodes.Restart, p *proposal) {
	rounds, upgrade := p.preview, plan.Upgrade
	p.preview = func() {
		rounds()
		if upgrade.Canary {
			s.out.Linef("  canary:   pause after the first broker")
		}
		if upgrade.TakesOver != "" {
			s.out.Wrapf("  This takes over run %s, which is then closed.", upgrade.TakesOver)
		}
	}
	p.before = func(run *engine.Run, approval engine.Approval) error {
		return s.takeOver(upgrade.TakesOver, run, approval)
	}
	p.after = func(_ *engine.Run, ending engine.Ending) error {
		if snapshot, err := s.observe(ops.ReleaseScope); err == nil && ending.State == engine.Done && !s.wantsJSON() {
			s.out.Blank()
			s.showPhase(plans.StatusOf(snapshot))
		}
		return nil // the roll stands, whether or not this read worked
	}
}

func (s *session) takeOver(id string, run *engine.Run, approval engine.Approval) error {
	store, err := s.store()
	if err != nil || id == "" {
		return err
	}
	halted, err := store.Open(id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a saved plan may be run from another machine
	} else if err != nil {
		return err
	}
	defer halted.Close()
	if halted.IsClosed() {
		return nil
	}
	return halted.Abandon(approval, "run "+run.Header.ID+" took over", s.connection.cluster.Now())
}
