package ops

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// KindCommitOffset is the kind of CommitOffset.
var KindCommitOffset = defineKind("commit-offset", guardCommits)

// Findings about commits.
var (
	CodeActiveGroup = Define("active-group", Rule{
		Title: "The group is active", Level: Wait, Unwaivable: true,
		Remedy: "Stop its consumers. With --wait-inactive 5m, reset-offsets waits for them to leave.",
	})
	CodeUnknownGroup = Define("unknown-group", Rule{
		Title: "There is no such group", Level: Refuse, Unwaivable: true,
		Remedy: "Check the name. To give a new group its first offsets, pass --create-group.",
	})
	CodeCommitPending = Define("commit-pending", Rule{
		Title: "A transaction holds a commit that would overwrite the reset", Level: Wait, Unwaivable: true,
		Remedy: "Stop the application, and wait for its transaction to end or time out.",
	})
	CodePositionMoved = Define("position-moved", Rule{
		Title: "Positions have moved since the plan was made", Level: Refuse,
		Remedy: "Something has committed since. Stop it, then plan again.",
	})
	CodeOutsideLog = Define("outside-log", Rule{
		Title: "The log no longer holds the new offset", Level: Refuse,
		Remedy: "Plan again. At such an offset a consumer falls back on its auto.offset.reset.",
	})
)

// CommitOffset sets a group's position in one partition. A nil From or To is "no commit".
type CommitOffset struct {
	Group string `json:"group"`
	TopicPartition
	TopicID string  `json:"topic_id,omitempty"`
	From    *Commit `json:"from"`
	To      *Commit `json:"to"`
	// CreatesGroup allows the group not to exist yet.
	CreatesGroup bool `json:"creates_group,omitzero"`
	// MayLeaveLog allows an offset that the log does not hold.
	MayLeaveLog bool `json:"may_leave_log,omitzero"`
}

// SamePosition reports whether two commits, either of which may be absent, are alike.
func SamePosition(a, b *Commit) bool { return a == b || (a != nil && b != nil && *a == *b) }

// ShowPosition writes a commit's offset, or "none".
func ShowPosition(commit *Commit) string {
	if commit == nil {
		return "none"
	}
	return strconv.FormatInt(commit.Offset, 10)
}

// Kind implements Action.
func (CommitOffset) Kind() Kind { return KindCommitOffset }

// Subject implements Action. No topic's name has a slash, so it is unique.
func (c CommitOffset) Subject() string { return c.Group + "/" + c.TopicPartition.String() }

func (c CommitOffset) String() string {
	return fmt.Sprintf("move group %s in %s from %s to %s", c.Group, c.TopicPartition, ShowPosition(c.From), ShowPosition(c.To))
}

// Found returns the group's position now, and whether it could be read.
func (c CommitOffset) Found(s *Snapshot) (*Commit, bool) {
	if position := s.Group(c.Group).Position(c.TopicPartition); position != nil {
		return position, true
	}
	return nil, s.Asked&PartGroups != 0 && !s.Missed(PartGroups)
}

// Holds implements Action.
func (c CommitOffset) Holds(s *Snapshot) bool {
	now, known := c.Found(s)
	return known && SamePosition(now, c.To)
}

// Inverse implements Action.
func (c CommitOffset) Inverse() Action {
	c.From, c.To = c.To, c.From
	return c
}

// needs leaves out PartOffsets, or any partition without a leader would block
// every commit. The guard insists on the offsets of its own partitions.
func (c CommitOffset) needs() need { return need{parts: PartGroups, topic: c.Topic, group: c.Group} }

// Lookup returns the partition, or nil if it is gone or its topic has been created again.
func (c CommitOffset) Lookup(s *Snapshot) *Partition {
	return Move{TopicPartition: c.TopicPartition, TopicID: c.TopicID}.Lookup(s)
}

// CheckUnmoved finds a position that is neither the expected nor the wanted one.
func (c CommitOffset) CheckUnmoved(s *Snapshot) []Finding {
	now, known := c.Found(s)
	switch {
	case !known || SamePosition(now, c.From) || SamePosition(now, c.To):
		return nil
	case ShowPosition(now) == ShowPosition(c.From):
		return []Finding{c.Finding(CodePositionMoved, "was committed again at %s, with other metadata", ShowPosition(now))}
	}
	return []Finding{c.Finding(CodePositionMoved, "is at %s, and the plan expects %s", ShowPosition(now), ShowPosition(c.From))}
}

// Finding makes a finding whose detail begins with the group and the partition.
func (c CommitOffset) Finding(code Code, format string, args ...any) Finding {
	finding := code.On(c.Subject(), "group %s in %s %s", c.Group, c.TopicPartition, fmt.Sprintf(format, args...))
	finding.Topic = c.Topic
	return finding
}

func guardCommits(s *Snapshot, commits []CommitOffset, _ Job) []Finding {
	findings := Unchecked(&Snapshot{Asked: s.Asked}, PartOffsets)
	logs, judged := NewLogRanges(s), map[string]bool{}
	for _, commit := range commits {
		if !judged[commit.Group] {
			judged[commit.Group] = true
			s.Checked(checkGroup)
			findings = append(findings, CheckGroup(s, commit.Group, commit.CreatesGroup)...)
		}
		findings = append(append(findings, commit.checkTarget(s, logs)...), commit.CheckUnmoved(s)...)
	}
	return findings
}

func (c CommitOffset) checkTarget(s *Snapshot, logs LogRanges) []Finding {
	_, partition := s.Partition(c.TopicPartition)
	switch {
	case c.To != nil && (c.To.Offset < 0 || c.To.Pending):
		return []Finding{c.Finding(CodeInvalidPlan, "would be at %d, which is not a position", c.To.Offset)}
	case partition == nil:
		return []Finding{CodeInvalidPlan.OnPartition(c.TopicPartition, "does not exist, or this principal cannot see it")}
	case c.Lookup(s) == nil:
		return []Finding{CodePartitionChanged.OnPartition(c.TopicPartition, "belongs to a topic that was deleted and created again")}
	}
	s.Checked(checkOffsets)
	if unknown := logs.Check(c.TopicPartition, partition); unknown != nil || s.Asked&PartOffsets == 0 {
		return unknown
	}
	if c.To == nil || c.MayLeaveLog || partition.HoldsOffset(c.To.Offset) || c.Holds(s) {
		return nil
	}
	return []Finding{c.Finding(CodeOutsideLog, "would be at %d, and the log now runs from %d to %d", c.To.Offset, partition.StartOffset, partition.EndOffset)}
}

// CheckGroup judges whether a group may be given offsets from outside.
func CheckGroup(s *Snapshot, name string, mayCreate bool) []Finding {
	group := s.Group(name)
	switch {
	case name == LockGroup || name == "":
		return []Finding{CodeInvalidPlan.On(name,
			"%q is not a consumer group; kops keeps its operator lock in %s", name, LockGroup).WithRemedy("Name a consumer group.")}
	case group == nil && (mayCreate || s.Missed(PartGroups)):
		return nil
	case group == nil:
		return []Finding{UnknownGroup(name, nil)}
	case group.IsActive():
		return []Finding{activeGroup(group)}
	case !group.KeepsOffsets():
		return []Finding{CodeInvalidPlan.On(name, "group %s is a %s group, which does not read by committed offsets", name,
			cmp.Or(group.Protocol, group.Type)).WithRemedy("Name a consumer group.")}
	}
	var pending []string
	for key, commit := range group.Offsets {
		if commit.Pending {
			pending = append(pending, key.String())
		}
	}
	if slices.Sort(pending); pending != nil {
		return []Finding{CodeCommitPending.On(name, "group %s has a transactional commit pending in %s", name, Some(pending))}
	}
	return nil
}

// UnknownGroup reports a group that does not exist, with the nearest of the known names.
func UnknownGroup(name string, known []string) Finding {
	return CodeUnknownGroup.On(name, "group %q does not exist%s", name, DidYouMean(name, known))
}

func activeGroup(group *Group) Finding {
	var members []string
	for _, member := range group.Members {
		members = append(members, member.String())
	}
	finding := CodeActiveGroup.On(group.Name, "group %s (%s) is %s with %s, and must have none", group.Name,
		group.Type, group.State, Count(len(members), "member"))
	if slices.Sort(members); members != nil {
		finding.Detail += ": " + Some(slices.Compact(members))
	}
	return finding
}

// HoldsOffset reports whether a consumer can start at this offset.
func (p *Partition) HoldsOffset(offset int64) bool {
	return p.StartOffset <= offset && offset <= p.EndOffset
}

// LogRanges tells the partitions whose start and end were read from those whose were not.
type LogRanges struct{ gaps map[string]Gap }

// NewLogRanges indexes a snapshot's gaps.
func NewLogRanges(s *Snapshot) LogRanges {
	ranges := LogRanges{map[string]Gap{}}
	for _, gap := range s.Gaps {
		if gap.Part == PartOffsets {
			ranges.gaps[gap.Subject] = gap
		}
	}
	return ranges
}

// Check says why a partition's start and end are not known, if they are not.
func (l LogRanges) Check(key TopicPartition, partition *Partition) []Finding {
	if partition.IsOffline() {
		return []Finding{CodeOffline.OnPartition(key, "has no leader, so its start and end cannot be read")}
	}
	if len(l.gaps) == 0 {
		return nil
	}
	if gap, missed := l.gaps[key.String()]; missed {
		return []Finding{gap.finding()}
	}
	return nil
}
