package offsets

import (
	"math"
	"time"

	"kops/ops"
	"kops/plans"
)

// Plan is a reset in absolute offsets, so that carrying it out twice moves nothing twice.
type Plan struct {
	// Target says in words where the groups go.
	Target string `json:"target"`
	// Changes is sorted by group and partition. It includes the positions that stay as they are.
	Changes []Change `json:"changes"`
	// LeftOut says what might have been expected in the plan, and is not.
	LeftOut []string `json:"left_out,omitempty"`
}

// Change is one position's part in a plan.
type Change struct {
	ops.CommitOffset
	Note Note `json:"note,omitempty"`
	// Asked is the offset that a clamp has replaced.
	Asked *int64 `json:"asked,omitzero"`
	// FollowsStart lets To move up with the log's start, until it is committed.
	FollowsStart bool `json:"follows_start,omitzero"`
	// WasOutside means that the log did not hold From when the plan was made.
	WasOutside   bool      `json:"was_outside,omitzero"`
	CheckpointAt time.Time `json:"checkpoint_at,omitzero"`
}

// Note names a clamp or a fallback.
type Note string

// The notes.
const (
	ClampedToStart Note = "clamped to start"
	ClampedToEnd   Note = "clamped to end"
	NoLaterRecord  Note = "no later record"
	OldestRecord   Note = "oldest record"
	NoCommit       Note = "no commit"
	OutsideLog     Note = "outside the log"
)

// Explain spells the note out.
func (n Note) Explain() string {
	return map[Note]string{
		ClampedToStart: "the offset asked for is before the log's start, so the start is used",
		ClampedToEnd:   "the offset asked for is past the log's end, so the end is used",
		NoLaterRecord:  "no record is at or after that time, so the log's end is used",
		OldestRecord:   "that time leads to the log's start, and earlier records have been deleted",
		NoCommit:       "the group has no commit to keep, so the log's end is used",
		OutsideLog:     "the log does not hold this offset, so a consumer falls back on its auto.offset.reset",
	}[n]
}

// Partitions returns the partition of each change.
func (p Plan) Partitions() []ops.TopicPartition {
	keys := make([]ops.TopicPartition, len(p.Changes))
	for i, change := range p.Changes {
		keys[i] = change.TopicPartition
	}
	return keys
}

// Groups returns the groups that the plan is for.
func (p Plan) Groups() []string {
	var names []string
	seen := map[string]bool{}
	for _, change := range p.Changes {
		if !seen[change.Group] {
			seen[change.Group], names = true, append(names, change.Group)
		}
	}
	return names
}

// Unreadable finds the plan's partitions whose start and end are not known. No others matter.
func (p Plan) Unreadable(s *ops.Snapshot) []ops.Finding {
	var findings []ops.Finding
	logs := ops.NewLogRanges(s)
	for _, change := range p.Changes {
		findings = append(findings, logs.Check(change.TopicPartition, change.Lookup(s))...)
	}
	return findings
}

// Resolve gives each change its new offset. For a timed mode, found holds each partition's first record at or after the time.
func (p *Plan) Resolve(s *ops.Snapshot, r Request, found map[ops.TopicPartition]ops.TimedOffset) error {
	var unshiftable []string
	for i := range p.Changes {
		change := &p.Changes[i]
		if r.Mode == ShiftBy && change.From == nil {
			unshiftable = append(unshiftable, change.Subject())
			continue
		}
		log := change.Lookup(s)
		change.resolve(r, log, found)
		change.WasOutside = change.From != nil && !log.HoldsOffset(change.From.Offset)
		// A position that stays keeps its metadata.
		if change.From != nil && change.From.Offset == change.To.Offset {
			change.To = change.From
		}
	}
	if unshiftable != nil {
		return plans.Invalid("there is no commit to shift from in %s; choose partitions with --topic NAME:0,1, or use another mode", ops.Some(unshiftable))
	}
	return nil
}

func (c *Change) resolve(r Request, log *ops.Partition, found map[ops.TopicPartition]ops.TimedOffset) {
	record, isFound := found[c.TopicPartition]
	switch {
	case r.Mode == ToEarliest:
		c.To, c.FollowsStart = &ops.Commit{Offset: log.StartOffset}, true
	case r.Mode == ToLatest:
		c.To = &ops.Commit{Offset: log.EndOffset}
	case r.Mode == ToOffset:
		c.clamp(ops.Commit{Offset: r.Number}, log)
	case r.Mode == ShiftBy:
		c.clamp(ops.Commit{Offset: c.From.Offset + min(r.Number, math.MaxInt64-c.From.Offset)}, log)
	case r.Mode.IsListed():
		c.clamp(*c.To, log)
	case r.Mode.IsTimed() && !isFound:
		c.To, c.Note = &ops.Commit{Offset: log.EndOffset}, NoLaterRecord
	case r.Mode.IsTimed() && record.Offset == log.StartOffset && log.StartOffset > 0:
		c.To, c.Note = &ops.Commit{Offset: record.Offset}, OldestRecord
	case r.Mode.IsTimed():
		c.clamp(ops.Commit{Offset: record.Offset}, log)
	case c.From == nil:
		c.To, c.Note = &ops.Commit{Offset: log.EndOffset}, NoCommit
	case !log.HoldsOffset(c.From.Offset):
		c.To, c.Note = c.From, OutsideLog
	default:
		c.To = c.From
	}
}

func (c *Change) clamp(asked ops.Commit, log *ops.Partition) {
	switch {
	case asked.Offset < log.StartOffset:
		c.To, c.Asked, c.Note, c.FollowsStart = &ops.Commit{Offset: log.StartOffset}, &asked.Offset, ClampedToStart, true
	case asked.Offset > log.EndOffset:
		c.To, c.Asked, c.Note = &ops.Commit{Offset: log.EndOffset}, &asked.Offset, ClampedToEnd
	default:
		c.To = &asked
	}
}

// Action returns the commit to make on the cluster as it is now.
func (c Change) Action(s *ops.Snapshot) ops.CommitOffset {
	action := c.CommitOffset
	if c.FollowsStart && c.To != nil && !c.Holds(s) {
		if log := c.Lookup(s); log != nil && log.StartOffset > c.To.Offset {
			action.To = &ops.Commit{Offset: log.StartOffset}
		}
	}
	return action
}
