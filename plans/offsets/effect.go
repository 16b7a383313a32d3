package offsets

import (
	"time"

	"kops/ops"
)

// Effect is what a plan does to the logs as they are now.
type Effect struct {
	Rows   []Row  `json:"partitions"`
	Totals Totals `json:"totals"`
}

// Row is what a plan does to one position. A nil number is absent or unknown.
type Row struct {
	Group string `json:"group"`
	ops.TopicPartition
	Current      *int64    `json:"current_offset"`
	New          *int64    `json:"new_offset"`
	Replayed     int64     `json:"replayed"`
	Skipped      int64     `json:"skipped"`
	LagAfter     *int64    `json:"lag_after"`
	Note         Note      `json:"note,omitempty"`
	Asked        *int64    `json:"asked,omitzero"`
	CheckpointAt time.Time `json:"checkpoint_at,omitzero"`
}

// Totals adds rows up.
type Totals struct {
	Partitions int   `json:"partitions"`
	Changed    int   `json:"changed"`
	Replayed   int64 `json:"replayed"`
	Skipped    int64 `json:"skipped"`
	LagAfter   int64 `json:"lag_after"`
}

// Effect sets the plan against a snapshot, which for a saved plan is later than the one that it was made from.
func (p Plan) Effect(s *ops.Snapshot) Effect {
	rows, logs := make([]Row, len(p.Changes)), ops.NewLogRanges(s)
	for i, change := range p.Changes {
		current, _ := change.Found(s)
		row := Row{Group: change.Group, TopicPartition: change.TopicPartition, Note: change.Note, Asked: change.Asked, CheckpointAt: change.CheckpointAt}
		row.Current, row.New = offsetOf(current), offsetOf(change.Action(s).To)
		if row.Current != nil && row.New != nil {
			row.Replayed, row.Skipped = max(0, *row.Current-*row.New), max(0, *row.New-*row.Current)
		}
		if log := change.Lookup(s); row.New != nil && log != nil && logs.Check(change.TopicPartition, log) == nil {
			row.LagAfter = new(max(0, log.EndOffset-*row.New))
		}
		rows[i] = row
	}
	return Effect{rows, Total(rows)}
}

// Total adds rows up.
func Total(rows []Row) Totals {
	totals := Totals{Partitions: len(rows)}
	for _, row := range rows {
		totals.Replayed, totals.Skipped = totals.Replayed+row.Replayed, totals.Skipped+row.Skipped
		if row.Replayed+row.Skipped > 0 || (row.Current == nil) != (row.New == nil) {
			totals.Changed++
		}
		if row.LagAfter != nil {
			totals.LagAfter += *row.LagAfter
		}
	}
	return totals
}

func offsetOf(commit *ops.Commit) *int64 {
	if commit == nil {
		return nil
	}
	return &commit.Offset
}
