package main

import (
	"maps"
	"math"
	"strings"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/nodes"
)

type finalizeOptions struct {
	version     *cmdline.Value[string]
	features    *cmdline.Value[map[string]int16]
	allFeatures *cmdline.Value[bool]
	protocol    hookOption
	rollingOptions
}

func declareFinalizeOptions(flags *cmdline.Set) finalizeOptions {
	return finalizeOptions{
		version: cmdline.Parsed(flags, "to", nodes.ParseVersion,
			"the `RELEASE` (default: the newest that a node runs)", cmdline.Alias("release-version")),
		features:       cmdline.ParsedNames(flags, "feature", parseFeatures, "also raise a feature, given as `NAME=LEVEL`"),
		allFeatures:    flags.Switch("all-features", "also raise every feature to the release's default level"),
		protocol:       declareHook(flags, ops.HookProtocol, "on ZooKeeper, the `COMMAND` that raises a broker's pinned protocol"),
		rollingOptions: declareRollingOptions(flags),
	}
}

func finalizeCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "upgrade finalize", Summary: "Phase 2: switch the new release's formats on, for good",
		About: "On KRaft it raises metadata.version. --all-features adds what Kafka's --release-version raises: the group, transaction, share, " +
			"streams and ELR versions, and kraft.version, which can never be lowered. On ZooKeeper it is a second roll, and needs the hooks.",
		Example: "upgrade finalize --execute",
	})
	return c.changing(declareFinalizeOptions(c.Flags).plan, dryRunFirst)
}

func parseFeatures(texts []string) (map[string]int16, error) {
	features := map[string]int16{}
	for _, text := range texts {
		name, number, _ := strings.Cut(text, "=")
		level, err := plans.ParseCount(number)
		if err != nil || name == "" || level > math.MaxInt16 {
			return nil, plans.Invalid("%q is not a feature and its level; write it like group.version=1", text)
		}
		features[name] = int16(level)
	}
	return features, nil
}

func (o finalizeOptions) plan(s *session) (*proposal, error) {
	secondRoll, err := o.withoutRounds(s, o.protocol)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.observeNodes(nodes.UpgradeScope)
	if err != nil {
		return nil, err
	}
	newest := plans.StatusOf(snapshot).Newest
	release, named := ops.ParseRelease(o.version.Get())
	if !named {
		release = newest
	}
	if snapshot.IsZooKeeper() {
		return o.planSecondRoll(s, snapshot, release, secondRoll)
	}
	features := map[string]int16{}
	if o.allFeatures.Get() {
		for _, feature := range snapshot.UnraisedFeatures(plans.LevelOf(snapshot, release), newest) {
			features[feature.Feature] = feature.Level
		}
	}
	maps.Copy(features, o.features.Get())
	finalize, err := nodes.PlanFinalize(snapshot, release, features)
	return proposalOf(finalize, snapshot), err
}

// planSecondRoll is for ZooKeeper, where each broker is restarted with the new protocol.
func (o finalizeOptions) planSecondRoll(s *session, snapshot *ops.Snapshot, release ops.Release, plan nodes.Restart) (*proposal, error) {
	if cmdline.AnySet(o.features, o.allFeatures) {
		return nil, plans.Invalid("a ZooKeeper cluster has no features to raise")
	}
	plan.Upgrade = &nodes.Upgrade{Version: release.String(), RaisesProtocol: true}
	plan = nodes.PlanRestart(snapshot, plan, plan.Upgrade.NodesToRoll(snapshot, nil), o.byRack.Get())
	// A guard's refusal says more than a missing hook does.
	wouldRun := len(plan.Rounds) > 0 && len(ops.NodesBehind(snapshot, release)) == 0 && !s.operator.IsSimulated()
	switch {
	case !wouldRun || plan.Hooks.Has(ops.HookProtocol):
		return s.proposeRoll(snapshot, plan)
	case snapshot.Migration.IsUnderWay():
		return nil, runbooks.Refusal(ops.Migrating(snapshot)...)
	}
	return nil, plans.Invalid("on ZooKeeper this needs --protocol-cmd, to set %s=$KOPS_TARGET_VERSION in each broker's file", ops.ProtocolKey)
}
