package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/deadletter"
	"kops/runbooks/topics"
)

// Letters is a report on a dead-letter topic.
type Letters struct {
	Topic string `json:"topic"`
	// Depth counts offsets, which transaction markers and aborted records take too.
	Depth  int64             `json:"depth"`
	Ranges []ops.OffsetRange `json:"ranges"`
	// Report is null on a simulated cluster.
	Report  *deadletter.Report `json:"report"`
	Samples []LetterRow        `json:"samples"`
}

// LetterRow is one record of it.
type LetterRow struct {
	Partition   int32       `json:"partition"`
	Offset      int64       `json:"offset"`
	TimestampMs int64       `json:"timestamp_ms"`
	Key         *Payload    `json:"key"`
	Value       *Payload    `json:"value"`
	Headers     []HeaderRow `json:"headers"`
}

// HeaderRow is one header of a record.
type HeaderRow struct {
	Name  string   `json:"name"`
	Value *Payload `json:"value"`
}

// ShowLetters draws why the records failed, and the samples.
func (p Page) ShowLetters(letters Letters) {
	p.Wrapf("%s on %s", screen.Bold.Of("Dead letters in "+letters.Topic), p.Cluster)
	p.Linef("  Depth: %s in %s", ops.Count(letters.Depth, "offset"), ops.Count(len(letters.Ranges), "partition"))
	report := letters.Report
	if report == nil {
		p.Wrapf("  %s A simulated cluster has no records, so their age, errors and sources are not known.", screen.Caution)
		return
	}
	p.Linef("  Read: %s", ops.Count(report.Records, "committed record"))
	p.showCoverage(report.Coverage)
	for _, left := range report.Unread {
		p.Wrapf("  %s Not read: offsets %d to %d of %s are %s.", screen.Caution, left.From, left.To-1, left.TopicPartition, left.Cause)
	}
	if !report.Oldest.IsZero() {
		p.Linef("  Oldest: %s (%s old)", plans.ShowTime(report.Oldest.Truncate(time.Second)), ops.Span(time.Since(report.Oldest)))
		p.Linef("  Newest: %s (%s old)", plans.ShowTime(report.Newest.Truncate(time.Second)), ops.Span(time.Since(report.Newest)))
	}
	if report.Records == 0 {
		return
	}
	p.showTallies("ERROR", "--error-header", report.Errors, report.Records)
	p.showTallies("SOURCE TOPIC", "--source-header", report.Sources, report.Records)
	for _, record := range report.Samples {
		p.showLetter(record)
	}
}

func (p Page) showCoverage(coverage deadletter.Coverage) {
	if coverage.Filtered > 0 {
		p.Linef("  Left out by the filter: %s", ops.Count(coverage.Filtered, "record"))
	}
	if coverage.CutShort {
		p.Wrapf("  %s Stopped at --max-records: there are more.", screen.Caution)
	}
}

func (p Page) showTallies(heading, flag string, tallies []deadletter.Tally, total int) {
	const nameWidth = 60
	table := p.NewTable(rowsShown, ">RECORDS", ">SHARE", heading)
	for _, tally := range screen.Fit(table, tallies) {
		name := []rune(cmp.Or(tally.Name, "(no header; see "+flag+")"))
		// The end of a class's name says more than its package.
		if over := len(name) - nameWidth; over > 0 && !p.Verbose {
			name = append([]rune("..."), name[over+len("..."):]...)
		}
		table.Row(humanize.Comma(int64(tally.Records)), ops.Percent(int64(tally.Records), int64(total)), string(name))
	}
	p.Blank()
	p.Table(table)
}

func (p Page) showLetter(record ops.Record) {
	const lineWidth, leastWidth = 70, 20
	field := func(name string, value []byte) {
		p.Linef("    %s: %s", name, p.excerpt(value, max(leastWidth, lineWidth-len(name))))
	}
	p.Blank()
	p.Linef("  %s at offset %d", screen.Bold.Of(record.String()), record.Offset)
	field("key", record.Key)
	field("value", record.Value)
	for header := range screen.First(p.Printer, rowsShown, "    ", record.Headers) {
		field("· "+header.Key, deadletter.Readable(header))
	}
}

// AddReport adds what was read of the records.
func (l *Letters) AddReport(report deadletter.Report) {
	l.Report = &report
	for _, record := range report.Samples {
		row := LetterRow{record.Partition, record.Offset, record.Time.UnixMilli(), payloadOf(record.Key), payloadOf(record.Value), nil}
		for _, header := range record.Headers {
			row.Headers = append(row.Headers, HeaderRow{header.Key, payloadOf(deadletter.Readable(header))})
		}
		l.Samples = append(l.Samples, row)
	}
}

func (p Page) showReplay(replay topics.Replay) {
	if len(replay.Batches) == 0 {
		p.Linef("  No record is chosen to be sent.")
	} else {
		p.showReplayBatches(replay)
	}
	p.showCoverage(replay.Coverage)
	skipping := slices.DeleteFunc(slices.Clone(replay.Earlier), func(sent deadletter.Sent) bool { return sent.Skipped == 0 })
	for sent := range screen.First(p.Printer, rowsShown, "  ", skipping) {
		p.Wrapf("  Skipped: %s that run %s sent to %s", ops.Count(sent.Skipped, "record"), sent.Run, ops.Some(sent.Targets))
	}
	if len(skipping) > 0 {
		p.Linef("  %s", screen.Dim.Of("--again sends those once more."))
	}
}

func (p Page) showReplayBatches(replay topics.Replay) {
	span := replay.Span()
	table := p.NewTable(rowsShown, "FROM", ">FIRST OFFSET", ">LAST OFFSET")
	for _, offsets := range screen.Fit(table, span) {
		table.Row(offsets.TopicPartition, offsets.From, offsets.To-1)
	}
	p.Table(table)
	p.Blank()
	table = p.NewTable(rowsShown, "TO", ">RECORDS", ">SIZE")
	for _, target := range screen.Fit(table, replay.Targets) {
		table.Row(cmp.Or(target.Topic, "(no header)"), humanize.Comma(int64(target.Records)), ops.Bytes(target.Bytes))
	}
	p.Table(table)
	p.Blank()
	pace := "No rate limit"
	if replay.Rate > 0 {
		pace = "At most " + ops.Count(replay.Rate, "record") + " a second"
	}
	largest := slices.MaxFunc(replay.Batches, func(a, b deadletter.Batch) int { return a.Records - b.Records })
	p.Wrapf("  %s. A crash repeats at most one batch, of up to %s.", pace, ops.Count(largest.Records, "record"))
}
