package main

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"kops/ops"
	"kops/plans"
	"kops/runbooks"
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
	}, command{
		path: "upgrade finalize", summary: "Phase 2: switch the new release's formats on, for good",
		about:   "On KRaft it raises metadata.version. On ZooKeeper it is a second roll, and needs the hooks.",
		example: "upgrade finalize --execute",
		flags: append([]flagSpec{
			{name: "to", aliases: []string{"release-version"}, usage: "the `RELEASE` (default: the newest that a node runs)"},
			{name: "feature", kind: listFlag, usage: "also raise a feature, given as `NAME=LEVEL`"},
			hookFlag(ops.HookProtocol, "on ZooKeeper, the `COMMAND` that raises a broker's pinned protocol"),
		}, rollFlags...),
		plan: planFinalize,
	})
	describe(func(s *session, plan runbooks.Finalize, p *proposal) {
		if len(plan.Features) > 0 {
			p.preview = func() { s.showActions(ops.Batch(plan.Features)) }
		}
	})
	liveChecks = append(liveChecks, validateFeatures)
}

func planRoll(s *session) (*proposal, error) {
	s.require("to")
	plan, byRack := s.rollOptions(ops.HookInstall)
	plan.Upgrade = &runbooks.Upgrade{Version: parsed(&s.options, "to", runbooks.ParseVersion), Canary: s.has("canary")}
	snapshot, err := s.observeNodes(runbooks.UpgradeScope)
	if err != nil {
		return nil, err
	}
	var halted *runbooks.Restart
	if plan.Upgrade.TakesOver, halted, err = s.haltedRoll(); err != nil {
		return nil, err
	}
	return s.proposeRoll(snapshot, runbooks.PlanRestart(snapshot, plan, plan.Upgrade.NodesToRoll(snapshot, halted), byRack))
}

// haltedRoll returns this cluster's latest unfinished roll to a release, if there is one.
func (s *session) haltedRoll() (id string, plan *runbooks.Restart, err error) {
	store, err := s.store()
	if err != nil {
		return "", nil, err
	}
	runs, err := store.List()
	for _, summary := range runs {
		if summary.Target != s.connection.target || summary.Kind != runbooks.KindRestart || summary.State.IsClosed() || summary.State == runbooks.Running {
			continue
		}
		run, err := store.Read(summary.ID)
		if err != nil {
			return "", nil, err
		}
		if plan := run.Procedure.(runbooks.Restart); plan.Upgrade != nil && !plan.Upgrade.RaisesProtocol {
			return summary.ID, &plan, nil
		}
	}
	return "", nil, err
}

func (s *session) describeRoll(plan runbooks.Restart, p *proposal) {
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
	p.before = func(run *runbooks.Run, approval runbooks.Approval) error {
		return s.takeOver(upgrade.TakesOver, run, approval)
	}
	p.after = func(_ *runbooks.Run, ending runbooks.Ending) error {
		if snapshot, err := s.observe(ops.ReleaseScope); err == nil && ending.State == runbooks.Done && !s.wantsJSON() {
			s.out.Blank()
			s.showPhase(plans.StatusOf(snapshot))
		}
		return nil // the roll stands, whether or not this read worked
	}
}

func (s *session) takeOver(id string, run *runbooks.Run, approval runbooks.Approval) error {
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

func planFinalize(s *session) (*proposal, error) {
	plan, byRack := s.rollOptions(ops.HookProtocol)
	release, named := ops.ParseRelease(parsed(&s.options, "to", runbooks.ParseVersion))
	features := map[string]int16{}
	for _, text := range s.names("feature") {
		name, number, _ := strings.Cut(text, "=")
		level, err := strconv.ParseInt(number, 10, 16)
		if features[name] = int16(level); err != nil || name == "" || level < 1 {
			s.failf("--feature: %q is not a feature and its level; write it like group.version=1", text)
		}
	}
	snapshot, err := s.observeNodes(runbooks.UpgradeScope)
	if err != nil {
		return nil, err
	}
	if !named {
		release = plans.StatusOf(snapshot).Newest
	}
	if !snapshot.IsZooKeeper() {
		finalize, err := runbooks.PlanFinalize(snapshot, release, features)
		return &proposal{procedure: finalize, snapshot: snapshot}, err
	}
	if len(features) > 0 {
		return nil, plans.Invalid("a ZooKeeper cluster has no features to raise")
	}
	plan.Upgrade = &runbooks.Upgrade{Version: release.String(), RaisesProtocol: true}
	plan = runbooks.PlanRestart(snapshot, plan, plan.Upgrade.NodesToRoll(snapshot, nil), byRack)
	if !plan.Hooks.Has(ops.HookProtocol) && len(plan.Rounds) > 0 && len(ops.NodesBehind(snapshot, release)) == 0 && !s.connection.isSimulated() {
		return nil, plans.Invalid("on ZooKeeper this needs --protocol-cmd, to set %s=$KOPS_TARGET_VERSION in each broker's file", ops.ProtocolKey)
	}
	return s.proposeRoll(snapshot, plan)
}

// validateFeatures lets the controller make its own checks, which see registrations that kops cannot.
func validateFeatures(s *session, _ *runbooks.Run, review runbooks.Review) ([]ops.Finding, error) {
	finalizations := ops.Only[ops.Finalize](review.Taken)
	validator, validates := s.connection.cluster.(ops.FeatureValidator)
	if len(finalizations) == 0 || !validates {
		return nil, nil
	}
	if err := validator.ValidateFeatures(s.ctx, finalizations); err != nil {
		return []ops.Finding{runbooks.CodeFinalizeRejected.On(ops.WholeCluster, "%v", err)}, s.ctx.Err()
	}
	return nil, nil
}
