package plans

import "kops/ops"

// Phase is where a cluster stands in an upgrade.
type Phase string

// The phases.
const (
	// Settled clusters run one release, and are finalized at it.
	Settled Phase = "settled"
	// Rolling clusters have nodes on more than one release.
	Rolling Phase = "rolling"
	// Rolled clusters run one release, and are finalized at an older one.
	Rolled Phase = "rolled"
	// Unclear clusters have a broker whose release cannot be read.
	Unclear Phase = "unclear"
)

// UpgradeStatus is what a cluster runs, and what is left to do.
type UpgradeStatus struct {
	Mode  string       `json:"mode"`
	Phase Phase        `json:"phase"`
	Nodes []NodeStatus `json:"nodes"`
	// Finalized is the release of the metadata or protocol version, and the oldest that the cluster can run.
	Finalized ops.Release      `json:"finalized"`
	Newest    ops.Release      `json:"newest"`
	Features  map[string]int16 `json:"features,omitempty"`
	CanGoBack bool             `json:"can_go_back"`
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

// Finalized returns the oldest release that the cluster can still run. It reads ops.ReleaseScope.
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
	status := UpgradeStatus{Mode: "kraft", Finalized: Finalized(s), Features: s.Features}
	releases, unclear, unraised := map[ops.Release]bool{}, false, false
	for _, node := range s.Nodes() {
		row := NodeStatus{Node: node, Serving: s.IsServing(node), Active: node.ID == s.ActiveController(), Release: s.ReleaseOf(node)}
		if s.IsZooKeeper() {
			status.Mode = "zookeeper"
			row.Protocol, row.Pinned = s.Broker(node.ID).Protocol()
			unraised = unraised || row.Protocol != row.Release
		} else if broker := s.Broker(node.ID); broker != nil {
			unraised = unraised || s.Features[ops.MetadataVersion] < broker.MaxMetadataVersion
		}
		if status.Nodes = append(status.Nodes, row); row.Release == (ops.Release{}) {
			unclear = unclear || node.Broker
			continue
		}
		if releases[row.Release] = true; row.Release.Compare(status.Newest) > 0 {
			status.Newest = row.Release
		}
	}
	switch status.CanGoBack = status.Finalized.Compare(status.Newest) < 0; {
	case len(releases) > 1:
		status.Phase = Rolling
	case unclear:
		status.Phase = Unclear
	case unraised:
		status.Phase = Rolled
	default:
		status.Phase = Settled
	}
	return status
}
