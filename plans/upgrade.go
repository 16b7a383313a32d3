package plans

import (
	"slices"

	"kops/ops"
)

// Phase is where a cluster stands in an upgrade.
type Phase string

// The phases.
const (
	// NoUpgrade clusters run one release, and are finalized at it.
	NoUpgrade Phase = "settled"
	// Rolling clusters have nodes on more than one release.
	Rolling Phase = "rolling"
	// Rolled clusters run one release, and are finalized at an older one.
	Rolled Phase = "rolled"
	// Unclear clusters have a node whose release cannot be read.
	Unclear Phase = "unclear"
	// Migrating clusters are on their way from ZooKeeper to KRaft, and cannot be upgraded.
	Migrating Phase = "migrating"
)

// UpgradeStatus is what a cluster runs, and what is left to do.
type UpgradeStatus struct {
	Mode  string       `json:"mode"`
	Phase Phase        `json:"phase"`
	Nodes []NodeStatus `json:"nodes"`
	// Finalized is the release of the metadata or protocol version.
	Finalized ops.Release      `json:"finalized"`
	Newest    ops.Release      `json:"newest"`
	Features  map[string]int16 `json:"features,omitempty"`
	CanGoBack bool             `json:"can_go_back"`
	// Oldest is the oldest release that the cluster can run. HeldBy lists the features that put it above Finalized.
	Oldest ops.Release        `json:"oldest"`
	HeldBy []ops.FeatureFloor `json:"held_by,omitempty"`
	// Unraised lists the features that Kafka's --release-version would raise for Newest.
	Unraised  []ops.FeatureLevel `json:"unraised_features,omitempty"`
	Migration ops.Migration      `json:"migration,omitempty"`
	// Unfinalized means that a broker supports a newer metadata or protocol version than the cluster uses.
	Unfinalized bool `json:"-"`
}

// NodeStatus is one node's part in an upgrade.
type NodeStatus struct {
	ops.Node
	Serving bool        `json:"serving"`
	Active  bool        `json:"active_controller,omitzero"`
	Release ops.Release `json:"release"`
	// Protocol and Pinned are for ZooKeeper brokers.
	Protocol ops.Release `json:"protocol,omitzero"`
	Pinned   bool        `json:"pinned,omitzero"`
}

// Finalized returns the release of the metadata or protocol version. It reads ops.ReleaseScope.
func Finalized(s *ops.Snapshot) ops.Release {
	if !s.IsZooKeeper() {
		return ops.ReleaseOfLevel(s.Features[ops.MetadataVersion])
	}
	var highest ops.Release
	for i := range s.Brokers {
		if protocol, _ := s.Brokers[i].Protocol(); protocol.Compare(highest) > 0 {
			highest = protocol
		}
	}
	return highest
}

// StatusOf works out where a cluster stands. It reads ops.ReleaseScope.
func StatusOf(s *ops.Snapshot) UpgradeStatus {
	status := UpgradeStatus{Mode: "kraft", Finalized: Finalized(s), Features: s.Features, Migration: s.Migration}
	if s.IsZooKeeper() {
		status.Mode = "zookeeper"
	}
	for _, node := range s.Nodes() {
		status.addNode(s, node)
	}
	status.Phase = status.phase(s)
	status.findOldest(s)
	status.CanGoBack = status.Oldest.IsKnown() && status.Oldest.Compare(status.Newest) < 0 && status.Phase != Migrating
	if !s.IsZooKeeper() && status.Phase != Migrating {
		status.Unraised = s.UnraisedFeatures(LevelOf(s, status.Newest), status.Newest)
	}
	return status
}

// LevelOf returns the metadata.version that finalizes a release. The brokers know better than kops's table which levels are stable.
func LevelOf(s *ops.Snapshot, release ops.Release) int16 {
	var levels []int16
	for _, broker := range s.Brokers {
		if !broker.Down && ops.ReleaseOfLevel(broker.MaxMetadataVersion).Matches(release) {
			levels = append(levels, broker.MaxMetadataVersion)
		}
	}
	if len(levels) == 0 {
		return release.Level()
	}
	return slices.Max(levels)
}

// Untold returns the nodes whose release is unknown.
func (u *UpgradeStatus) Untold() []ops.Node {
	var nodes []ops.Node
	for _, node := range u.Nodes {
		if !node.Release.IsKnown() {
			nodes = append(nodes, node.Node)
		}
	}
	return nodes
}

func (u *UpgradeStatus) addNode(s *ops.Snapshot, node ops.Node) {
	row := NodeStatus{Node: node, Serving: s.IsServing(node), Active: node.ID == s.ActiveController(), Release: s.ReleaseOf(node)}
	if s.IsZooKeeper() {
		row.Protocol, row.Pinned = s.Broker(node.ID).Protocol()
		u.Unfinalized = u.Unfinalized || row.Protocol != row.Release
	} else if broker := s.Broker(node.ID); broker != nil {
		u.Unfinalized = u.Unfinalized || s.Features[ops.MetadataVersion] < broker.MaxMetadataVersion
	}
	if row.Release.Compare(u.Newest) > 0 {
		u.Newest = row.Release
	}
	u.Nodes = append(u.Nodes, row)
}

func (u *UpgradeStatus) phase(s *ops.Snapshot) Phase {
	someAreBehind := slices.ContainsFunc(u.Nodes, func(node NodeStatus) bool { return node.Release.IsKnown() && node.Release != u.Newest })
	// Without the quorum, the controllers are not even listed.
	someAreUntold := len(u.Untold()) > 0 || s.Missed(ops.PartQuorum)
	switch {
	case s.Migration.IsUnderWay():
		return Migrating
	case someAreBehind:
		return Rolling
	case someAreUntold:
		return Unclear
	case u.Unfinalized:
		return Rolled
	}
	return NoUpgrade
}

func (u *UpgradeStatus) findOldest(s *ops.Snapshot) {
	u.Oldest = u.Finalized
	floors := s.FeatureFloors()
	for _, floor := range floors {
		if floor.Release.Compare(u.Oldest) > 0 {
			u.Oldest = floor.Release
		}
	}
	if u.Oldest != u.Finalized {
		u.HeldBy = slices.DeleteFunc(floors, func(floor ops.FeatureFloor) bool { return floor.Release != u.Oldest })
	}
}
