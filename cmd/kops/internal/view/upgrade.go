package view

import (
	"cmp"
	"fmt"
	"slices"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/nodes"
)

// UpgradeReport is what upgrade status prints.
type UpgradeReport struct {
	plans.UpgradeStatus
	Next     string        `json:"next"`
	Findings []ops.Finding `json:"findings"`
}

// ShowUpgrade gives each node's release, and the phase.
func (p Page) ShowUpgrade(report UpgradeReport, controllersNamed bool) {
	status, cluster := report.UpgradeStatus, screen.Bold.Of(p.Cluster)
	if status.Mode == "zookeeper" {
		p.Wrapf("%s uses ZooKeeper, with protocol %s.", cluster, status.Finalized)
	} else {
		p.Wrapf("%s uses KRaft, with metadata.version %d (Kafka %s).", cluster, status.Features[ops.MetadataVersion], status.Finalized)
	}
	p.Blank()
	p.ShowNodeReleases(status.Nodes)
	p.Blank()
	p.Findings(report.Findings)
	p.ShowPhase(status, controllersNamed)
}

// ShowNodeReleases draws the release of each node.
func (p Page) ShowNodeReleases(nodes []plans.NodeStatus) {
	table := p.NewTable(screen.AllRows, ">NODE", "ROLES", "STATE", "RELEASE", "")
	for _, node := range nodes {
		state, remark := screen.Plain.Of("up"), ""
		if !node.Serving {
			state = screen.Bad.Of("down")
		}
		if node.Protocol != (ops.Release{}) {
			pinned := "not pinned"
			if node.Pinned {
				pinned = "pinned"
			}
			remark = fmt.Sprintf("protocol %s, %s", node.Protocol, pinned)
		} else if node.Active {
			remark = "active controller"
		}
		table.Row(node.ID, node.Roles(), state, node.Release, remark)
	}
	p.Table(table)
}

// DescribePhase says in a sentence how far an upgrade has come.
func DescribePhase(status plans.UpgradeStatus) string {
	switch status.Phase {
	case plans.NoUpgrade:
		return fmt.Sprintf("No upgrade is under way: the cluster runs Kafka %s, and is finalized at it.", status.Newest)
	case plans.Rolling:
		return fmt.Sprintf("Phase 1 is under way: some nodes run Kafka %s, and some do not.", status.Newest)
	case plans.Rolled:
		return fmt.Sprintf("Phase 1 is done: the cluster runs Kafka %s, and is not finalized at it.", status.Newest)
	case plans.Migrating:
		return fmt.Sprintf("A migration from ZooKeeper to KRaft is in its %s phase. No upgrade can run until it is over.", status.Migration)
	}
	var untold []string
	for _, node := range status.Untold() {
		untold = append(untold, node.String())
	}
	if len(untold) == 0 {
		return "The phase is unclear, because the controllers cannot be listed."
	}
	return fmt.Sprintf("The phase is unclear, because kops cannot read the release of %s.", ops.Some(untold))
}

// ShowPhase draws the phase, and what to do next.
func (p Page) ShowPhase(status plans.UpgradeStatus, controllersNamed bool) {
	p.Wrapf("%s", DescribePhase(status))
	if status.Phase == plans.Migrating {
		return
	}
	switch {
	case status.CanGoBack:
		p.Linef("  It can still go back: %s", p.Suggest("upgrade", "roll", "--to", status.Oldest.String()))
	case status.Oldest.IsKnown():
		p.Linef("  It cannot go back to a release before %s.", status.Oldest)
	default:
		p.Linef("  How far it can go back is unknown.")
	}
	for _, floor := range status.HeldBy {
		p.Wrapf("  No release before %s has %s.", floor.Release, floor.FeatureLevel)
	}
	p.showUnraised(status.Unraised)
	p.Linef("  Next: %s", p.NextUpgradeCommand(status, controllersNamed))
}

// showUnraised lists what Kafka's own tool would raise, since its users expect an upgrade to include that.
func (p Page) showUnraised(features []ops.FeatureLevel) {
	if len(features) == 0 {
		return
	}
	p.Wrapf("  Not raised, unless upgrade finalize is given --all-features:")
	for _, feature := range features {
		remark := ""
		if feature.Feature == ops.KRaftVersion {
			remark = " (makes the quorum dynamic; can never be lowered)"
		}
		p.Linef("    %s%s", feature, remark)
	}
}

// LacksOnlyControllers reports whether all that is unclear is the release of controllers that are up.
func LacksOnlyControllers(status plans.UpgradeStatus) bool {
	needsRepair := func(node plans.NodeStatus) bool { return !node.Release.IsKnown() && (node.Broker || !node.Serving) }
	return status.Phase == plans.Unclear && len(status.Untold()) > 0 && !slices.ContainsFunc(status.Nodes, needsRepair)
}

// NextUpgradeCommand returns the command that carries the upgrade on.
func (p Page) NextUpgradeCommand(status plans.UpgradeStatus, controllersNamed bool) string {
	switch {
	case status.Phase == plans.Rolling:
		return p.Suggest("upgrade", "roll", "--to", status.Newest.String())
	case status.Phase == plans.Rolled:
		return p.Suggest("upgrade", "finalize")
	case status.Phase == plans.NoUpgrade:
		return p.Suggest("upgrade", "roll", "--to", "RELEASE")
	case LacksOnlyControllers(status) && !controllersNamed:
		return p.Suggest("upgrade", "status", "--bootstrap-controller", cmp.Or(status.Untold()[0].Address, "HOST:PORT"))
	case status.Phase == plans.Migrating, LacksOnlyControllers(status):
		return p.Suggest("upgrade", "status")
	}
	return p.Suggest("check")
}

func (p Page) showFinalization(snapshot *ops.Snapshot, plan nodes.Finalize) {
	if plan.KeepMinISR != nil {
		p.Wrapf("  %s, so that enabling ELR does not lower it", plan.KeepMinISR.Action())
	}
	p.showActions(ops.Batch(plan.Features))
	for _, broker := range snapshot.Brokers {
		if own := broker.Configs.Value(ops.MinISRKey); own != nil && plan.EnablesELR() {
			p.Wrapf("  Kafka then deletes broker %s's own %s of %s.", broker.ID, ops.MinISRKey, *own)
		}
	}
	release, _ := ops.ParseRelease(plan.Release)
	unraised := snapshot.UnraisedFeatures(plans.LevelOf(snapshot, release), plans.StatusOf(snapshot).Newest)
	p.showUnraised(slices.DeleteFunc(unraised, func(feature ops.FeatureLevel) bool {
		return slices.ContainsFunc(plan.Features, func(planned ops.Finalize) bool {
			return planned.Feature == feature.Feature && planned.To >= feature.Level
		})
	}))
}
