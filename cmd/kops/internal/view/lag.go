package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/lag"
)

// RedrawLag draws a report in place of the last one.
func (p Page) RedrawLag(report lag.Report, named bool) {
	if p.IsTerminal() {
		p.Linef("\x1b[H\x1b[2J%s", screen.Dim.Of("Ctrl-C ends the watch."))
	} else {
		p.Blank()
	}
	p.ShowLag(report, named)
}

// ShowLag draws the lag of each group, and of each partition if the groups were named.
func (p Page) ShowLag(report lag.Report, named bool) {
	p.Wrapf("%s on %s at %s", screen.Bold.Of("Lag"), p.Cluster, plans.ShowTime(report.Time.UTC().Truncate(time.Second)))
	p.Blank()
	if named || p.Shown(len(report.Groups), groupsShown) == len(report.Groups) {
		for _, group := range report.Groups {
			p.showGroupLag(group, report.SampleSeconds > 0)
			p.Blank()
		}
	} else {
		p.showLagSummary(report.Groups)
		p.Blank()
	}
	p.Linef("Total lag: %s in %s.", humanize.Comma(report.Lag), ops.Count(len(report.Groups), "group"))
	p.Findings(report.Findings)
}

// showLagSummary gives many groups a line each, the furthest behind first.
func (p Page) showLagSummary(groups []lag.Group) {
	groups = slices.SortedStableFunc(slices.Values(groups), func(a, b lag.Group) int { return cmp.Compare(b.Lag, a.Lag) })
	table := p.NewTable(positionsShown, "GROUP", "STATE", ">MEMBERS", ">PARTITIONS", ">LAG", "")
	for _, group := range screen.Fit(table, groups) {
		table.Row(group.Name, group.State, group.Members, len(group.Partitions), humanize.Comma(group.Lag), trendCell(group.Flow))
	}
	p.Table(table)
	p.Linef("  %s", screen.Dim.Of("--group NAME or --verbose shows the partitions."))
}

func (p Page) showGroupLag(group lag.Group, sampled bool) {
	p.Wrapf("Group %s: %s, %s, lag %s", screen.Bold.Of(group.Name), group.State, ops.Count(group.Members, "member"), humanize.Comma(group.Lag))
	if sampled {
		p.Wrapf("  Produced %s/s, consumed %s/s: %s.", rateCell(group.Flow.ProduceRate), rateCell(group.Flow.ConsumeRate), trendCell(group.Flow))
	}
	positions := p.NewTable(positionsShown, "PARTITION", ">COMMITTED", ">END", ">LAG", "OWNER")
	flows := p.NewTable(positionsShown, "PARTITION", ">PRODUCED/S", ">CONSUMED/S", "TREND")
	// The rows that are left out are counted once, under the last table.
	last := positions
	if sampled {
		last = flows
	}
	rows := group.Partitions
	if last.Cuts(len(rows)) {
		rows = slices.SortedStableFunc(slices.Values(rows), func(a, b lag.Partition) int { return cmp.Compare(rankOf(b), rankOf(a)) })
	}
	if len(rows) == 0 {
		return
	}
	for _, row := range screen.Fit(last, rows) {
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
	p.Table(positions)
	if sampled {
		p.Blank()
		p.Table(flows)
	}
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
