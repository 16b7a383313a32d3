package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/lag"
)

func (s *session) redrawLag(report lag.Report) {
	if s.out.IsTerminal() {
		s.out.Linef("\x1b[H\x1b[2J%s", screen.Dim.Of("Ctrl-C ends the watch."))
	} else {
		s.out.Blank()
	}
	s.showLag(report)
}

func (s *session) showLag(report lag.Report) {
	s.out.Wrapf("%s on %s at %s", screen.Bold.Of("Lag"), s.connection.name(), plans.ShowTime(report.Time.UTC().Truncate(time.Second)))
	s.out.Blank()
	if s.has("group") || s.out.Shown(len(report.Groups), groupsShown) == len(report.Groups) {
		for _, group := range report.Groups {
			s.showGroupLag(group, report.SampleSeconds > 0)
			s.out.Blank()
		}
	} else {
		s.showLagSummary(report.Groups)
		s.out.Blank()
	}
	s.out.Linef("Total lag: %s in %s.", humanize.Comma(report.Lag), ops.Count(len(report.Groups), "group"))
	s.out.Findings(report.Findings)
}

// showLagSummary gives many groups a line each, the furthest behind first.
func (s *session) showLagSummary(groups []lag.Group) {
	groups = slices.SortedStableFunc(slices.Values(groups), func(a, b lag.Group) int { return cmp.Compare(b.Lag, a.Lag) })
	table, shown := screen.NewTable("GROUP", "STATE", ">MEMBERS", ">PARTITIONS", ">LAG", ""), s.out.Shown(len(groups), positionsShown)
	for _, group := range groups[:shown] {
		table.Row(group.Name, group.State, group.Members, len(group.Partitions), humanize.Comma(group.Lag), trendCell(group.Flow))
	}
	s.out.Table(table)
	s.out.More("  ", len(groups)-shown)
	s.out.Linef("  %s", screen.Dim.Of("--group NAME or --verbose shows the partitions."))
}

func (s *session) showGroupLag(group lag.Group, sampled bool) {
	s.out.Wrapf("Group %s: %s, %s, lag %s", screen.Bold.Of(group.Name), group.State, ops.Count(group.Members, "member"), humanize.Comma(group.Lag))
	if sampled {
		s.out.Wrapf("  Produced %s/s, consumed %s/s: %s.", rateCell(group.Flow.ProduceRate), rateCell(group.Flow.ConsumeRate), trendCell(group.Flow))
	}
	rows, shown := group.Partitions, s.out.Shown(len(group.Partitions), positionsShown)
	if shown < len(rows) {
		rows = slices.SortedStableFunc(slices.Values(rows), func(a, b lag.Partition) int { return cmp.Compare(rankOf(b), rankOf(a)) })
	}
	if len(rows) == 0 {
		return
	}
	positions, flows := screen.NewTable("PARTITION", ">COMMITTED", ">END", ">LAG", "OWNER"), screen.NewTable("PARTITION", ">PRODUCED/S", ">CONSUMED/S", "TREND")
	for _, row := range rows[:shown] {
		owner := "-"
		if row.Owner != nil {
			owner = ops.Member{ClientID: row.Owner.ClientID, Host: row.Owner.Host}.String()
		}
		positions.Row(row.TopicPartition, offsetCell(row.Committed), offsetCell(row.End), countCell(row.Lag), owner)
		if sampled {
			flows.Row(row.TopicPartition, rateCell(row.Flow.ProduceRate), rateCell(row.Flow.ConsumeRate), trendCell(row.Flow))
		}
	}
	// Two tables, because one would not fit 80 columns.
	if s.out.Table(positions); sampled {
		s.out.Blank()
		s.out.Table(flows)
	}
	s.out.More("  ", len(rows)-shown)
}

// rankOf orders a table that is cut short, so that it keeps the largest lags.
func rankOf(row lag.Partition) int64 {
	if row.Lag == nil {
		return 0
	}
	return *row.Lag
}

func rateCell(rate float64) string {
	if rate < 10 {
		return strings.TrimSuffix(humanize.FormatFloat("#,###.#", rate), ".0")
	}
	return humanize.Comma(int64(rate + 0.5))
}

func trendCell(flow *lag.Flow) screen.Styled {
	switch {
	case flow == nil:
		return screen.Styled{}
	case flow.DrainSeconds == nil:
		return screen.Bad.Of(flow.Outlook())
	}
	return screen.Good.Of(flow.Outlook())
}
