package main

import (
	"slices"
	"strconv"
	"strings"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/nodes"
)

var upgradeFinalizeCommand = command{
	path: "upgrade finalize", summary: "Phase 2: switch the new release's formats on, for good",
	about: "On KRaft it raises metadata.version. --all-features adds what Kafka's --release-version raises: the group, transaction, share, " +
		"streams and ELR versions, and kraft.version, which can never be lowered. On ZooKeeper it is a second roll, and needs the hooks.",
	example: "upgrade finalize --execute",
	flags: append([]flagSpec{
		{name: "to", aliases: []string{"release-version"}, usage: "the `RELEASE` (default: the newest that a node runs)"},
		{name: "feature", kind: listFlag, usage: "also raise a feature, given as `NAME=LEVEL`"},
		{name: "all-features", kind: switchFlag, usage: "also raise every feature to the release's default level"},
		hookFlag(ops.HookProtocol, "on ZooKeeper, the `COMMAND` that raises a broker's pinned protocol"),
	}, rollFlags...),
	plan: planFinalize,
}

func init() {
	describe(func(s *session, plan nodes.Finalize, p *proposal) {
		p.preview = func() { s.showFinalization(p.snapshot, plan) }
	})
}

func planFinalize(s *session) (*proposal, error) {
	plan, byRack := s.rollOptions(ops.HookProtocol)
	release, named := ops.ParseRelease(parsed(&s.options, "to", nodes.ParseVersion))
	features := s.namedFeatures()
	snapshot, err := s.observeNodes(nodes.UpgradeScope)
	if err != nil {
		return nil, err
	}
	newest := plans.StatusOf(snapshot).Newest
	if !named {
		release = newest
	}
	if !snapshot.IsZooKeeper() {
		for _, feature := range snapshot.UnraisedFeatures(plans.LevelOf(snapshot, release), newest) {
			if s.has("all-features") && features[feature.Feature] == 0 {
				features[feature.Feature] = feature.Level
			}
		}
		finalize, err := nodes.PlanFinalize(snapshot, release, features)
		return &proposal{procedure: finalize, snapshot: snapshot}, err
	}
	if len(features) > 0 || s.has("all-features") {
		return nil, plans.Invalid("a ZooKeeper cluster has no features to raise")
	}
	plan.Upgrade = &nodes.Upgrade{Version: release.String(), RaisesProtocol: true}
	plan = nodes.PlanRestart(snapshot, plan, plan.Upgrade.NodesToRoll(snapshot, nil), byRack)
	// A guard's refusal says more than a missing hook does.
	wouldRun := len(plan.Rounds) > 0 && len(ops.NodesBehind(snapshot, release)) == 0 && !s.connection.isSimulated()
	if wouldRun && !plan.Hooks.Has(ops.HookProtocol) {
		if snapshot.Migration.IsUnderWay() {
			return nil, refusedError{ops.Migrating(snapshot)}
		}
		return nil, plans.Invalid("on ZooKeeper this needs --protocol-cmd, to set %s=$KOPS_TARGET_VERSION in each broker's file", ops.ProtocolKey)
	}
	return s.proposeRoll(snapshot, plan)
}

func (s *session) namedFeatures() map[string]int16 {
	features := map[string]int16{}
	for _, text := range s.names("feature") {
		name, number, _ := strings.Cut(text, "=")
		level, err := strconv.ParseInt(number, 10, 16)
		if err != nil || name == "" || level < 1 {
			s.failf("--feature: %q is not a feature and its level; write it like group.version=1", text)
		}
		features[name] = int16(level)
	}
	return features
}

func (s *session) showFinalization(snapshot *ops.Snapshot, plan nodes.Finalize) {
	if plan.KeepMinISR != nil {
		s.out.Wrapf("  %s, so that enabling ELR does not lower it", plan.KeepMinISR.Action())
	}
	s.showActions(ops.Batch(plan.Features))
	for _, broker := range snapshot.Brokers {
		if own := broker.Configs.Value(ops.MinISRKey); own != nil && plan.EnablesELR() {
			s.out.Wrapf("  Kafka then deletes broker %s's own %s of %s.", broker.ID, ops.MinISRKey, *own)
		}
	}
	release, _ := ops.ParseRelease(plan.Release)
	unraised := snapshot.UnraisedFeatures(plans.LevelOf(snapshot, release), plans.StatusOf(snapshot).Newest)
	s.showUnraised(slices.DeleteFunc(unraised, func(feature ops.FeatureLevel) bool {
		return slices.ContainsFunc(plan.Features, func(planned ops.Finalize) bool {
			return planned.Feature == feature.Feature && planned.To >= feature.Level
		})
	}))
}
