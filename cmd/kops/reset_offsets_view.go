package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/offsets"
	"kops/runbooks/engine"
	"kops/runbooks/groups"
)

// How much of a table of positions is shown without --verbose.
const positionsShown, groupsShown = 50, 10

func init() {
	describe(func(s *session, reset groups.ResetOffsets, p *proposal) {
		p.preview = func() { s.showReset(reset, p.snapshot) }
		p.details = func() document { return documentOf(reset.Effect(p.snapshot)) }
		p.after = func(run *engine.Run, ending engine.Ending) error { return s.showCommits(reset, run, ending) }
	})
}

func (s *session) showReset(reset groups.ResetOffsets, snapshot *ops.Snapshot) {
	effect := reset.Effect(snapshot)
	var groups [][]offsets.Row
	for first, i := 0, 1; i <= len(effect.Rows); i++ {
		if i == len(effect.Rows) || effect.Rows[i].Group != effect.Rows[first].Group {
			groups, first = append(groups, effect.Rows[first:i]), i
		}
	}
	shown := s.out.Shown(len(groups), groupsShown)
	for _, rows := range groups[:shown] {
		isNew := ""
		if snapshot.Group(rows[0].Group) == nil {
			isNew = " (new)"
		}
		s.out.Linef("  Group %s%s", screen.Bold.Of(rows[0].Group), isNew)
		s.showResetRows(rows, snapshot.Time)
		if len(groups) > 1 {
			s.out.Wrapf("  %s", describeTotals(offsets.Total(rows)))
		}
		s.out.Blank()
	}
	s.out.More("  ", len(groups)-shown)
	s.out.Wrapf("  Total: %s", describeTotals(effect.Totals))
	s.showCheckpointAges(effect.Rows, snapshot.Time)
	s.showResetNotes(effect.Rows, len(groups) > 1)
	shown = s.out.Shown(len(reset.LeftOut), groupsShown)
	for _, left := range reset.LeftOut[:shown] {
		s.out.Wrapf("  %s Left out: %s.", screen.Caution, left)
	}
	s.out.More("  ", len(reset.LeftOut)-shown)
}

func (s *session) showResetRows(rows []offsets.Row, now time.Time) {
	table, shown := screen.NewTable("PARTITION", ">CURRENT", ">NEW", ">CHANGE", ">LAG AFTER", ""), s.out.Shown(len(rows), positionsShown)
	for _, row := range rows[:shown] {
		note := screen.Notice.Of(string(row.Note))
		if row.Note == "" && !row.CheckpointAt.IsZero() {
			note = screen.Dim.Of(ops.Span(now.Sub(row.CheckpointAt)) + " old")
		}
		table.Row(row.TopicPartition, offsetCell(row.Current), offsetCell(row.New), changeCell(row), countCell(row.LagAfter), note)
	}
	s.out.Table(table)
	s.out.More("  ", len(rows)-shown)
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

func (s *session) showCheckpointAges(rows []offsets.Row, now time.Time) {
	if len(rows) == 0 || rows[0].CheckpointAt.IsZero() {
		return
	}
	byAge := func(a, b offsets.Row) int { return a.CheckpointAt.Compare(b.CheckpointAt) }
	oldest, newest := slices.MinFunc(rows, byAge).CheckpointAt, slices.MaxFunc(rows, byAge).CheckpointAt
	s.out.Wrapf("  The newest checkpoint is %s old (%s), and the oldest %s. What was consumed after them is read again.",
		ops.Span(now.Sub(newest)), plans.ShowTime(newest.Truncate(time.Second)), ops.Span(now.Sub(oldest)))
}

// showResetNotes spells out every clamp and fallback, in the rows that were shown or not.
func (s *session) showResetNotes(rows []offsets.Row, withGroup bool) {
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
		if s.out.Verbose {
			names = strings.Join(noted[note], ", ")
		}
		s.out.Wrapf("  %s In %s, %s: %s.", screen.Caution, ops.Count(len(noted[note]), "partition"), note.Explain(), names)
	}
}

type commitsDocument struct {
	Type       string                 `json:"type"`
	Partitions []groups.CommitOutcome `json:"partitions"`
}

// showCommits reads the offsets back once more, and reports each partition, the failures first.
func (s *session) showCommits(reset groups.ResetOffsets, run *engine.Run, ending engine.Ending) error {
	if !run.History().HasActed() {
		return nil
	}
	snapshot, err := s.observe(ops.Scope{Parts: ops.PartGroups, Topics: []string{}, Groups: reset.Groups()})
	if err != nil {
		return err
	}
	outcomes := reset.Outcomes(snapshot, run.History())
	failures := slices.DeleteFunc(slices.Clone(outcomes), func(o groups.CommitOutcome) bool { return o.OK })
	err = show(s, commitsDocument{"read-back", outcomes}, func() {
		rows := slices.Concat(failures, slices.DeleteFunc(outcomes, func(o groups.CommitOutcome) bool { return !o.OK }))
		table, shown := screen.NewTable("GROUP", "PARTITION", ">BEFORE", ">READ BACK", "RESULT"), s.out.Shown(len(rows), positionsShown)
		for _, row := range rows[:shown] {
			style := map[bool]screen.Style{true: screen.Good, false: screen.Bad}[row.OK]
			table.Row(row.Group, row.TopicPartition, ops.ShowPosition(row.Before), ops.ShowPosition(row.Found), style.Of(row.Result))
		}
		s.out.Blank()
		s.out.Table(table)
		s.out.More("  ", len(rows)-shown)
		s.out.Linef("  %d of %s read back as planned.", len(rows)-len(failures), ops.Count(len(rows), "partition"))
	})
	if len(failures) > 0 && ending.State == engine.Done {
		return errors.New("the offsets were committed, but a second look does not show them all; something else may be committing")
	}
	return err
}
