package main

import (
	"cmp"
	"fmt"
	"slices"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/nodes"
)

var upgradeStatusCommand = command{
	path: "upgrade status", summary: "Show each node's release, the phase, and what comes next",
	example: "upgrade status --bootstrap-server kafka-1:9092",
	run:     upgradeStatus,
}

type upgradeReport struct {
	plans.UpgradeStatus
	Next     string        `json:"next"`
	Findings []ops.Finding `json:"findings"`
}

func upgradeStatus(s *session) error {
	snapshot, err := s.observe(ops.ReleaseScope)
	if err != nil {
		return err
	}
	status := plans.StatusOf(snapshot)
	if foreign := ops.ForeignController(snapshot); len(foreign) > 0 {
		return refusedError{foreign}
	}
	findings := slices.Concat(ops.Unchecked(snapshot, ops.ReleaseScope.Parts), ops.Migrating(snapshot), nodes.UnverifiedControllers(snapshot))
	report := upgradeReport{status, s.nextUpgradeCommand(status), ops.AllAt(ops.Warn, findings)}
	return show(s, report, func() {
		if status.Mode == "zookeeper" {
			s.out.Wrapf("%s uses ZooKeeper, with protocol %s.", screen.Bold.Of(s.connection.name()), status.Finalized)
		} else {
			s.out.Wrapf("%s uses KRaft, with metadata.version %d (Kafka %s).", screen.Bold.Of(s.connection.name()), status.Features[ops.MetadataVersion], status.Finalized)
		}
		s.out.Blank()
		s.showNodeReleases(status.Nodes)
		s.out.Blank()
		s.out.Findings(report.Findings)
		s.showPhase(status)
	})
}

func (s *session) showNodeReleases(nodes []plans.NodeStatus) {
	table := screen.NewTable(">NODE", "ROLES", "STATE", "RELEASE", "")
	for _, node := range nodes {
		state, remark := screen.Plain.Of("up"), ""
		if !node.Serving {
			state = screen.Bad.Of("down")
		}
		if node.Protocol != (ops.Release{}) {
			remark = fmt.Sprintf("protocol %s, %s", node.Protocol, map[bool]string{true: "pinned", false: "not pinned"}[node.Pinned])
		} else if node.Active {
			remark = "active controller"
		}
		table.Row(node.ID, node.Roles(), state, node.Release, remark)
	}
	s.out.Table(table)
}

func describePhase(status plans.UpgradeStatus) string {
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

func (s *session) showPhase(status plans.UpgradeStatus) {
	s.out.Wrapf("%s", describePhase(status))
	if status.Phase == plans.Migrating {
		return
	}
	switch {
	case status.CanGoBack:
		s.out.Linef("  It can still go back: %s", s.suggest("upgrade", "roll", "--to", status.Oldest.String()))
	case status.Oldest.IsKnown():
		s.out.Linef("  It cannot go back to a release before %s.", status.Oldest)
	default:
		s.out.Linef("  How far it can go back is unknown.")
	}
	for _, floor := range status.HeldBy {
		s.out.Wrapf("  No release before %s has %s.", floor.Release, floor.FeatureLevel)
	}
	s.showUnraised(status.Unraised)
	s.out.Linef("  Next: %s", s.nextUpgradeCommand(status))
}

// showUnraised lists what Kafka's own tool would raise, since its users expect an upgrade to include that.
func (s *session) showUnraised(features []ops.FeatureLevel) {
	if len(features) == 0 {
		return
	}
	s.out.Wrapf("  Not raised, unless upgrade finalize is given --all-features:")
	for _, feature := range features {
		remark := ""
		if feature.Feature == ops.KRaftVersion {
			remark = " (makes the quorum dynamic; can never be lowered)"
		}
		s.out.Linef("    %s%s", feature, remark)
	}
}

// lacksOnlyControllers reports whether all that is unclear is the release of controllers that are up.
func lacksOnlyControllers(status plans.UpgradeStatus) bool {
	needsRepair := func(node plans.NodeStatus) bool { return !node.Release.IsKnown() && (node.Broker || !node.Serving) }
	return status.Phase == plans.Unclear && len(status.Untold()) > 0 && !slices.ContainsFunc(status.Nodes, needsRepair)
}

func (s *session) nextUpgradeCommand(status plans.UpgradeStatus) string {
	switch {
	case status.Phase == plans.Rolling:
		return s.suggest("upgrade", "roll", "--to", status.Newest.String())
	case status.Phase == plans.Rolled:
		return s.suggest("upgrade", "finalize")
	case status.Phase == plans.NoUpgrade:
		return s.suggest("upgrade", "roll", "--to", "RELEASE")
	case lacksOnlyControllers(status) && s.text("bootstrap-controller") == "":
		return s.suggest("upgrade", "status", "--bootstrap-controller", cmp.Or(status.Untold()[0].Address, "HOST:PORT"))
	case status.Phase == plans.Migrating, lacksOnlyControllers(status):
		return s.suggest("upgrade", "status")
	}
	return s.suggest("check")
}
