// Package lag works out how far consumer groups are behind, and whether they are catching up.
package lag

import (
	"maps"
	"slices"
	"time"

	"kops/ops"
)

// Report is the lag of some groups at one moment.
type Report struct {
	Time time.Time `json:"time"`
	// SampleSeconds is the time that the rates were measured over, or 0 if they were not.
	SampleSeconds float64       `json:"sample_seconds,omitzero"`
	Groups        []Group       `json:"groups"`
	Lag           int64         `json:"lag"`
	Findings      []ops.Finding `json:"findings"`
}

// Group is one group's lag. Its total leaves out the partitions whose lag is not known.
type Group struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	State       string `json:"state"`
	Members     int    `json:"members"`
	IdleMembers int    `json:"idle_members"`
	Lag         int64  `json:"lag"`
	// Flow has the sum of the partitions' rates, and the trend and drain time of the worst.
	Flow       *Flow       `json:"flow,omitzero"`
	Partitions []Partition `json:"partitions"`
}

// Partition is a group's lag in one partition. A nil number is absent or unknown.
type Partition struct {
	ops.TopicPartition
	Committed *int64 `json:"committed_offset"`
	Start     *int64 `json:"start_offset"`
	End       *int64 `json:"end_offset"`
	Lag       *int64 `json:"lag"`
	Owner     *Owner `json:"owner"`
	Flow      *Flow  `json:"flow,omitzero"`
}

// Owner is the member that a partition is assigned to.
type Owner struct {
	ClientID string `json:"client_id"`
	Host     string `json:"host"`
}

// Read measures the named groups, or with nil all. It reads commits first and
// the logs after, so that a position past the end is never a mere race.
func Read(observe func(ops.Scope) (*ops.Snapshot, error), names []string) (Report, error) {
	groups, err := observe(ops.Scope{Parts: ops.PartGroups, Topics: []string{}, Groups: names})
	if err != nil {
		return Report{}, err
	}
	topics := map[string]bool{}
	for i := range groups.Groups {
		for key := range ownersOf(&groups.Groups[i]) {
			topics[key.Topic] = true
		}
	}
	logs, err := observe(ops.Scope{Parts: ops.PartOffsets, Topics: slices.AppendSeq([]string{}, maps.Keys(topics))})
	if err != nil {
		return Report{}, err
	}
	report, ranges := Report{Time: groups.Time, Findings: ops.Unchecked(groups, ops.PartGroups)}, ops.NewLogRanges(logs)
	for _, name := range names {
		if group := groups.Group(name); group == nil && !groups.Missed(ops.PartGroups) {
			report.Findings = append(report.Findings, ops.UnknownGroup(name, nil).WithRemedy("Check the name. Without --group, lag lists them all."))
		} else if group != nil && !group.KeepsOffsets() {
			report.Findings = append(report.Findings, ops.CodeUnchecked.On(name,
				"group %s does not read by committed offsets, so it has no lag to show", name).WithRemedy("Name a consumer group."))
		}
	}
	for i := range groups.Groups {
		if group := &groups.Groups[i]; group.KeepsOffsets() {
			report.add(group, logs, ranges)
		}
	}
	return report, nil
}

// ownersOf has an entry for each partition that the group has a commit in, or has been assigned.
func ownersOf(group *ops.Group) map[ops.TopicPartition]*Owner {
	owners := make(map[ops.TopicPartition]*Owner, len(group.Offsets))
	for key := range group.Offsets {
		owners[key] = nil
	}
	for _, member := range group.Members {
		owner := &Owner{member.ClientID, member.Host}
		for _, key := range member.Assigned {
			owners[key] = owner
		}
	}
	return owners
}

func (r *Report) add(group *ops.Group, logs *ops.Snapshot, ranges ops.LogRanges) {
	measured, owners := Group{Name: group.Name, Type: group.Type, State: group.State, Members: len(group.Members)}, ownersOf(group)
	for _, key := range slices.SortedFunc(maps.Keys(owners), ops.TopicPartition.Compare) {
		_, log := logs.Partition(key)
		if log == nil {
			continue // Kafka drops a deleted topic's commits a moment later
		}
		row := Partition{TopicPartition: key, Owner: owners[key]}
		if position := group.Position(key); position != nil {
			row.Committed = &position.Offset
		}
		if unknown := ranges.Check(key, log); unknown != nil {
			r.Findings = append(r.Findings, unknown...)
		} else {
			row.Start, row.End = new(log.StartOffset), new(log.EndOffset)
		}
		if row.End != nil && row.Committed != nil {
			row.Lag = new(max(0, log.EndOffset-*row.Committed))
			measured.Lag += *row.Lag
			r.Findings = append(r.Findings, checkPosition(group.Name, row)...)
		}
		measured.Partitions = append(measured.Partitions, row)
	}
	measured.IdleMembers = idleMembers(group, len(measured.Partitions))
	if measured.IdleMembers > 0 {
		r.Findings = append(r.Findings, CodeIdleMembers.On(group.Name, "group %s has %s for %s, which leaves %d idle",
			group.Name, ops.Count(measured.Members, "member"), ops.Count(len(measured.Partitions), "partition"), measured.IdleMembers))
	}
	r.Groups, r.Lag = append(r.Groups, measured), r.Lag+measured.Lag
}
