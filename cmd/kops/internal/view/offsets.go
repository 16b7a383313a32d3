package view

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/offsets"
	"kops/runbooks/groups"
)

func (p Page) showReset(reset groups.ResetOffsets, snapshot *ops.Snapshot) {
	effect := reset.Effect(snapshot)
	var groups [][]offsets.Row
	for first, i := 0, 1; i <= len(effect.Rows); i++ {
		if i == len(effect.Rows) || effect.Rows[i].Group != effect.Rows[first].Group {
			groups, first = append(groups, effect.Rows[first:i]), i
		}
	}
	for rows := range screen.First(p.Printer, groupsShown, "  ", groups) {
		isNew := ""
		if snapshot.Group(rows[0].Group) == nil {
			isNew = " (new)"
		}
		p.Linef("  Group %s%s", screen.Bold.Of(rows[0].Group), isNew)
		p.showResetRows(rows, snapshot.Time)
		if len(groups) > 1 {
			p.Wrapf("  %s", describeTotals(offsets.Total(rows)))
		}
		p.Blank()
	}
	p.Wrapf("  Total: %s", describeTotals(effect.Totals))
	p.showCheckpointAges(effect.Rows, snapshot.Time)
	p.showResetNotes(effect.Rows, len(groups) > 1)
	for left := range screen.First(p.Printer, groupsShown, "  ", reset.LeftOut) {
		p.Wrapf("  %s Left out: %s.", screen.Caution, left)
	}
}

func (p Page) showResetRows(rows []offsets.Row, now time.Time) {
	table := p.NewTable(positionsShown, "PARTITION", ">CURRENT", ">NEW", ">CHANGE", ">LAG AFTER", "")
	for _, row := range screen.Fit(table, rows) {
		note := screen.Notice.Of(string(row.Note))
		if row.Note == "" && !row.CheckpointAt.IsZero() {
			note = screen.Dim.Of(ops.Span(now.Sub(row.CheckpointAt)) + " old")
		}
		table.Row(row.TopicPartition, offsetCell(row.Current), offsetCell(row.New), changeCell(row), countCell(row.LagAfter), note)
	}
	p.Table(table)
}

// offsetCell has no separators, so that an offset can be pasted into a command.
func offsetCell(offset *int64) string {
	if offset == nil {
		return "-"
	}
	return strconv.FormatInt(*offset, 10)
}

func countCell(count *int64) string {
	if count == nil {
		return "-"
	}
	return humanize.Comma(*count)
}

func changeCell(row offsets.Row) screen.Styled {
	switch {
	case row.Replayed > 0:
		return screen.Plain.Of("replay " + humanize.Comma(row.Replayed))
	case row.Skipped > 0:
		return screen.Notice.Of("skip " + humanize.Comma(row.Skipped))
	case row.Current == nil && row.New != nil:
		return screen.Plain.Of("first commit")
	case row.Current != nil && row.New == nil:
		return screen.Plain.Of("remove commit")
	}
	return screen.Dim.Of("none")
}

func describeTotals(t offsets.Totals) string {
	return fmt.Sprintf("%s of %s changed; %s replayed, %s skipped; lag after %s.", humanize.Comma(int64(t.Changed)),
		ops.Count(t.Partitions, "partition"), ops.Count(t.Replayed, "offset"), humanize.Comma(t.Skipped), humanize.Comma(t.LagAfter))
}

func (p Page) showCheckpointAges(rows []offsets.Row, now time.Time) {
	if len(rows) == 0 || rows[0].CheckpointAt.IsZero() {
		return
	}
	byAge := func(a, b offsets.Row) int { return a.CheckpointAt.Compare(b.CheckpointAt) }
	oldest, newest := slices.MinFunc(rows, byAge).CheckpointAt, slices.MaxFunc(rows, byAge).CheckpointAt
	p.Wrapf("  The newest checkpoint is %s old (%s), and the oldest %s. What was consumed after them is read again.",
		ops.Span(now.Sub(newest)), plans.ShowTime(newest.Truncate(time.Second)), ops.Span(now.Sub(oldest)))
}

// showResetNotes spells out every clamp and fallback, in the rows that were shown or not.
func (p Page) showResetNotes(rows []offsets.Row, withGroup bool) {
	noted := map[offsets.Note][]string{}
	for _, row := range rows {
		if row.Note == "" {
			continue
		}
		name := row.String()
		if withGroup {
			name = row.Group + "/" + name
		}
		if row.Asked != nil {
			name += fmt.Sprintf(" (asked for %d)", *row.Asked)
		}
		noted[row.Note] = append(noted[row.Note], name)
	}
	for _, note := range slices.Sorted(maps.Keys(noted)) {
		names := ops.Some(noted[note])
		if p.Verbose {
			names = strings.Join(noted[note], ", ")
		}
		p.Wrapf("  %s In %s, %s: %s.", screen.Caution, ops.Count(len(noted[note]), "partition"), note.Explain(), names)
	}
}

// ReadBack is what a fresh read shows of each offset that a reset was to commit.
type ReadBack struct {
	Type       string                 `json:"type"`
	Partitions []groups.CommitOutcome `json:"partitions"`
}

// ShowReadBack reports each partition, the failures first.
func (p Page) ShowReadBack(outcomes []groups.CommitOutcome) {
	failures := slices.DeleteFunc(slices.Clone(outcomes), func(o groups.CommitOutcome) bool { return o.OK })
	successes := slices.DeleteFunc(slices.Clone(outcomes), func(o groups.CommitOutcome) bool { return !o.OK })
	table := p.NewTable(positionsShown, "GROUP", "PARTITION", ">BEFORE", ">READ BACK", "RESULT")
	for _, row := range screen.Fit(table, slices.Concat(failures, successes)) {
		result := screen.Bad.Of(row.Result)
		if row.OK {
			result = screen.Good.Of(row.Result)
		}
		table.Row(row.Group, row.TopicPartition, ops.ShowPosition(row.Before), ops.ShowPosition(row.Found), result)
	}
	p.Blank()
	p.Table(table)
	p.Linef("  %d of %s read back as planned.", len(successes), ops.Count(len(outcomes), "partition"))
}
