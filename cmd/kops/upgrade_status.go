package main

import (
	"fmt"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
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
	report := upgradeReport{status, s.nextUpgradeCommand(status), ops.AllAt(ops.Warn, ops.Unchecked(snapshot, ops.ReleaseScope.Parts))}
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
	return map[plans.Phase]string{
		plans.Settled: fmt.Sprintf("No upgrade is under way: the cluster runs Kafka %s, and is finalized at it.", status.Newest),
		plans.Rolling: fmt.Sprintf("Phase 1 is under way: some nodes run Kafka %s, and some do not.", status.Newest),
		plans.Rolled:  fmt.Sprintf("Phase 1 is done: the cluster runs Kafka %s, and is not finalized at it.", status.Newest),
		plans.Unclear: "The phase is unclear, because a broker does not tell its release.",
	}[status.Phase]
}

func (s *session) showPhase(status plans.UpgradeStatus) {
	s.out.Wrapf("%s", describePhase(status))
	if status.CanGoBack {
		s.out.Linef("  It can still go back: %s", s.suggest("upgrade", "roll", "--to", status.Finalized.String()))
	} else {
		s.out.Linef("  It cannot go back to a release before %s.", status.Finalized)
	}
	s.out.Linef("  Next: %s", s.nextUpgradeCommand(status))
}

func (s *session) nextUpgradeCommand(status plans.UpgradeStatus) string {
	switch status.Phase {
	case plans.Rolling:
		return s.suggest("upgrade", "roll", "--to", status.Newest.String())
	case plans.Rolled:
		return s.suggest("upgrade", "finalize")
	case plans.Unclear:
		return s.suggest("check")
	}
	return s.suggest("upgrade", "roll", "--to", "RELEASE")
}
