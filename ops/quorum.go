package ops

import "slices"

// Feature names in Snapshot.Features.
const (
	MetadataVersion = "metadata.version"
	KRaftVersion    = "kraft.version"
)

// Quorum is the KRaft controller quorum.
type Quorum struct {
	Leader BrokerID `json:"leader"`
	Voters []Voter  `json:"voters"`
}

// Voter is a controller with a vote.
type Voter struct {
	ID BrokerID `json:"id"`
	// Lagging means that it has not been level with the leader within the fetch timeout.
	Lagging     bool   `json:"lagging,omitzero"`
	DirectoryID string `json:"directory_id,omitempty"`
	Address     string `json:"address,omitempty"`
	// MaxMetadataVersion is the highest level that a dedicated controller's software supports; 0 if unknown.
	MaxMetadataVersion int16 `json:"max_metadata_version,omitzero"`
}

// Voter returns the voter with this id, or nil. A nil quorum has none.
func (q *Quorum) Voter(id BrokerID) *Voter {
	if q == nil {
		return nil
	}
	i := slices.IndexFunc(q.Voters, func(v Voter) bool { return v.ID == id })
	if i < 0 {
		return nil
	}
	return &q.Voters[i]
}

// CaughtUp counts the voters that are level with the leader, leaving out the given nodes.
func (q *Quorum) CaughtUp(without ...BrokerID) int {
	count := 0
	for _, voter := range q.Voters {
		if !voter.Lagging && !slices.Contains(without, voter.ID) {
			count++
		}
	}
	return count
}

// Majority returns how many of this many voters make a majority.
func Majority(voters int) int { return voters/2 + 1 }

// CanCordon reports whether brokers can be closed to new replicas, as from Kafka 4.3.
func (s *Snapshot) CanCordon() bool { return s.Features[MetadataVersion] >= 30 }

// IsZooKeeper reports whether the cluster has no KRaft controllers. It needs PartQuorum.
func (s *Snapshot) IsZooKeeper() bool {
	return s.Quorum == nil && s.Features[MetadataVersion] == 0 && !s.Missed(PartQuorum)
}
