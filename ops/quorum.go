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
	// With PartLiveness, it is also set for a voter that was not seen advancing.
	Lagging bool `json:"lagging,omitzero"`
	// Unproven means that it is level, but that nothing shows it to be running. Only Kafka before 3.3 leaves that open.
	Unproven    bool   `json:"unproven,omitzero"`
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

// CaughtUp counts the voters that are level with the leader, leaving out the given nodes. A guard needs PartLiveness for it.
func (q *Quorum) CaughtUp(without ...BrokerID) int {
	count := 0
	for _, voter := range q.Voters {
		if !voter.Lagging && !voter.Unproven && !slices.Contains(without, voter.ID) {
			count++
		}
	}
	return count
}

// unproven returns the voters that may be caught up or dead, leaving out the given nodes.
func (q *Quorum) unproven(without ...BrokerID) []BrokerID {
	var ids []BrokerID
	for _, voter := range q.Voters {
		if voter.Unproven {
			ids = append(ids, voter.ID)
		}
	}
	return Without(ids, without)
}

func unprovenVoters(ids []BrokerID) Finding {
	finding := CodeUnchecked.On("voters", "the majority depends on controller %s, which kops cannot reach; before 3.3, Kafka does not show whether it runs",
		JoinBrokers(ids))
	return finding.WithRemedy("Open the controllers' listener to this machine, or check them yourself and pass --waive unchecked:voters.")
}

// Majority returns how many of this many voters make a majority.
func Majority(voters int) int { return voters/2 + 1 }

// CanCordon reports whether brokers can be closed to new replicas, as from Kafka 4.3.
func (s *Snapshot) CanCordon() bool { return s.Features[MetadataVersion] >= 30 }

// IsZooKeeper reports whether the cluster has no KRaft controllers. It needs PartQuorum.
func (s *Snapshot) IsZooKeeper() bool {
	return s.Quorum == nil && s.Features[MetadataVersion] == 0 && !s.Missed(PartQuorum)
}
