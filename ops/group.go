package ops

import "strings"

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
