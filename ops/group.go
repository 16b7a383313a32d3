package ops

import "strings"

// LockGroup is the group whose only member holds the operator lock. It is never listed, and never a target.
const LockGroup = "kops-operator-lock"

// Group is a consumer group, or any other kind of coordinator group.
type Group struct {
	Name string
	// Type is classic, consumer, share or streams.
	Type string
	// Protocol is what the members speak: consumer, connect and so on.
	Protocol string
	State    string
	// Members is empty for an inactive group. A member that could not be described has no details.
	Members []Member
	Offsets map[TopicPartition]Commit
	// CommitLog is nil unless PartCommitLogs was read of a real cluster.
	CommitLog *CommitLog
}

// CommitLog is what the tail of Kafka's offsets topic says of a group. Only
// there does a consumer show that commits the same offset again and again.
type CommitLog struct {
	// From and End bound the offsets that were searched, and Latest is the group's last commit among them, or -1.
	From, End, Latest int64
	// Unread, if set, says why the log could not be searched.
	Unread string
}

// Member is a live member of a group.
type Member struct {
	ClientID string           `json:"client_id"`
	Host     string           `json:"host"`
	Assigned []TopicPartition `json:"assigned,omitempty"`
}

// Commit is a group's position in one partition.
type Commit struct {
	Offset   int64  `json:"offset"`
	Metadata string `json:"metadata,omitempty"`
	// Pending means that a transaction holds a newer commit, so Offset is not final.
	Pending bool `json:"pending,omitzero"`
}

// IsActive reports whether anything is, or is becoming, a member of the group.
func (g *Group) IsActive() bool {
	idle := g.State == "" || strings.EqualFold(g.State, "Empty") || strings.EqualFold(g.State, "Dead")
	return len(g.Members) > 0 || !idle
}

// KeepsOffsets reports whether the group reads by committed offsets. Share groups and Connect workers do not.
func (g *Group) KeepsOffsets() bool {
	return g.Type != "share" && (g.Protocol == "" || g.Protocol == "consumer" || g.Type == "streams")
}

// Position returns the commit that stands in a partition, or nil if there is none. The group may be nil.
func (g *Group) Position(key TopicPartition) *Commit {
	if g == nil {
		return nil
	}
	commit, found := g.Offsets[key]
	if !found || commit.Offset < 0 {
		return nil
	}
	return &Commit{Offset: commit.Offset, Metadata: commit.Metadata}
}

// GroupNames returns the names of the groups, sorted.
func (s *Snapshot) GroupNames() []string {
	names := make([]string, len(s.Groups))
	for i := range s.Groups {
		names[i] = s.Groups[i].Name
	}
	return names
}

func (m Member) String() string {
	if m.ClientID == "" && m.Host == "" {
		return "an undescribed member"
	}
	return m.ClientID + " at " + strings.TrimPrefix(m.Host, "/")
}
