package main

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/deadletter"
)

// letterFlags choose dead letters, the same way to inspect them as to replay them.
var letterFlags = []flagSpec{
	{name: "topic", usage: "the dead-letter `TOPIC`"},
	{name: "error", usage: "only records whose error contains `TEXT`"},
	{name: "source", usage: "only records that failed in `TOPIC`"},
	{name: "key", usage: "only records with this `KEY`"},
	{name: "since", usage: "only records from `TIME` on, such as 2027-01-10T02:00Z, or 4h ago as 4h"},
	{name: "before", usage: "only records before `TIME`"},
	{name: "partitions", aliases: []string{"partition"}, kind: listFlag, usage: "only these partition `NUMBERS`"},
	{name: "from-offset", usage: "start each partition at `OFFSET`"},
	{name: "to-offset", usage: "end each partition with `OFFSET`, which is included"},
	{name: "error-header", usage: "read the error from header `NAME`"},
	{name: "source-header", usage: "read the source topic from header `NAME`"},
}

func init() {
	register(command{
		path: "dlq inspect", summary: "Count dead letters by error and source topic, and show samples",
		about:   "It knows the headers of Spring Kafka and Kafka Connect. It joins no group and commits nothing.",
		example: "dlq inspect --topic orders-dlt --since 4h",
		flags: slices.Concat(letterFlags, []flagSpec{
			{name: "max-records", usage: "stop after `N` records", fallback: "1000000"},
			{name: "samples", usage: "show `N` records; 0 shows no contents", fallback: "3"},
		}),
		run: inspectLetters,
	}, replayLettersCommand)
}

// parsePast takes a time, or a length of time before now.
func parsePast(text string) (time.Time, error) {
	if length, err := plans.ParseDuration(text); err == nil {
		return time.Now().Add(-length).UTC().Truncate(time.Second), nil
	}
	at, err := plans.ParseTime(text)
	return at.UTC(), err
}

// selectLetters reads letterFlags, and fixes the offsets as they are now.
func (s *session) selectLetters() (*ops.Topic, deadletter.Selection, error) {
	o := &s.options
	selection := deadletter.Selection{MostRecords: s.count("max-records")}
	selection.Filter = ops.LetterFilter{
		ErrorHeader: s.text("error-header"), SourceHeader: s.text("source-header"), Error: s.text("error"), Source: s.text("source"), Key: s.text("key"),
		Since: parsed(o, "since", parsePast), Before: parsed(o, "before", parsePast),
	}
	first, last, numbers := parsed(o, "from-offset", parseWhole), int64(math.MaxInt64), s.names("partitions")
	if s.has("to-offset") {
		last = parsed(o, "to-offset", parseWhole)
	}
	if last < first {
		s.failf("--to-offset %d comes before --from-offset %d", last, first)
	}
	if s.has("before") && !selection.Filter.Since.Before(selection.Filter.Before) {
		s.failf("--since must be earlier than --before")
	}
	snapshot, topic, err := s.observeTopic(ops.PartOffsets)
	if err != nil {
		return nil, selection, err
	}
	partitions, err := plans.ParsePartitions(snapshot, numbers, []string{topic.Name})
	unread := slices.DeleteFunc(snapshot.Gaps, func(gap ops.Gap) bool {
		return len(partitions) > 0 && !slices.ContainsFunc(partitions, func(key ops.TopicPartition) bool { return key.String() == gap.Subject })
	})
	if snapshot.Gaps = unread; err == nil && len(unread) > 0 {
		err = refusedError{ops.Unchecked(snapshot, ops.PartOffsets)}
	}
	selection.Ranges = deadletter.Ranges(topic, partitions, first, last)
	return topic, selection, err
}

type lettersDocument struct {
	Topic string `json:"topic"`
	// Depth counts offsets, which transaction markers and aborted records take too.
	Depth  int64             `json:"depth"`
	Ranges []ops.OffsetRange `json:"ranges"`
	// Report is null on a simulated cluster.
	Report  *deadletter.Report `json:"report"`
	Samples []letterRow        `json:"samples"`
}

type letterRow struct {
	Partition   int32       `json:"partition"`
	Offset      int64       `json:"offset"`
	TimestampMs int64       `json:"timestamp_ms"`
	Key         *payload    `json:"key"`
	Value       *payload    `json:"value"`
	Headers     []headerRow `json:"headers"`
}

type headerRow struct {
	Name  string   `json:"name"`
	Value *payload `json:"value"`
}

func inspectLetters(s *session) error {
	samples := parsed(&s.options, "samples", parseWhole)
	topic, selection, err := s.selectLetters()
	if err != nil {
		return err
	}
	shown := lettersDocument{Topic: topic.Name, Depth: deadletter.Offsets(selection.Ranges), Ranges: selection.Ranges}
	if reader := s.connection.cluster.Live(); reader != nil {
		report, err := deadletter.Inspect(s.ctx, reader, selection, int(samples))
		if err != nil {
			return err
		}
		shown.Report = &report
		for _, record := range report.Samples {
			row := letterRow{record.Partition, record.Offset, record.Time.UnixMilli(), payloadOf(record.Key), payloadOf(record.Value), nil}
			for _, header := range record.Headers {
				row.Headers = append(row.Headers, headerRow{header.Key, payloadOf(deadletter.Readable(header))})
			}
			shown.Samples = append(shown.Samples, row)
		}
	}
	return show(s, shown, func() { s.showLetters(shown) })
}

func (s *session) showLetters(letters lettersDocument) {
	s.out.Wrapf("%s on %s", screen.Bold.Of("Dead letters in "+letters.Topic), s.connection.name())
	s.out.Linef("  Depth: %s in %s", ops.Count(letters.Depth, "offset"), ops.Count(len(letters.Ranges), "partition"))
	report := letters.Report
	if report == nil {
		s.out.Wrapf("  %s A simulated cluster has no records, so their age, errors and sources are not known.", screen.Caution)
		return
	}
	s.out.Linef("  Read: %s", ops.Count(report.Records, "committed record"))
	s.showCoverage(report.Coverage)
	for _, left := range report.Unread {
		s.out.Wrapf("  %s Not read: offsets %d to %d of %s are %s.", screen.Caution, left.From, left.To-1, left.TopicPartition, left.Cause)
	}
	if !report.Oldest.IsZero() {
		s.out.Linef("  Oldest: %s (%s old)", plans.ShowTime(report.Oldest.Truncate(time.Second)), ops.Span(time.Since(report.Oldest)))
		s.out.Linef("  Newest: %s (%s old)", plans.ShowTime(report.Newest.Truncate(time.Second)), ops.Span(time.Since(report.Newest)))
	}
	if report.Records == 0 {
		return
	}
	s.showTallies("ERROR", "--error-header", report.Errors, report.Records)
	s.showTallies("SOURCE TOPIC", "--source-header", report.Sources, report.Records)
	for _, record := range report.Samples {
		s.showLetter(record)
	}
}

func (s *session) showCoverage(coverage deadletter.Coverage) {
	if coverage.Filtered > 0 {
		s.out.Linef("  Left out by the filter: %s", ops.Count(coverage.Filtered, "record"))
	}
	if coverage.CutShort {
		s.out.Wrapf("  %s Stopped at --max-records: there are more.", screen.Caution)
	}
}

func (s *session) showTallies(heading, flag string, tallies []deadletter.Tally, total int) {
	const nameWidth = 60
	table, shown := screen.NewTable(">RECORDS", ">SHARE", heading), s.out.Shown(len(tallies), rowsShown)
	for _, tally := range tallies[:shown] {
		name := []rune(cmp.Or(tally.Name, "(no header; see "+flag+")"))
		// The end of a class's name says more than its package.
		if over := len(name) - nameWidth; over > 0 && !s.out.Verbose {
			name = append([]rune("..."), name[over+len("..."):]...)
		}
		table.Row(humanize.Comma(int64(tally.Records)), ops.Percent(int64(tally.Records), int64(total)), string(name))
	}
	s.out.Blank()
	s.out.Table(table)
	s.out.More("  ", len(tallies)-shown)
}

func (s *session) showLetter(record ops.Record) {
	const lineWidth, leastWidth = 70, 20
	field := func(name string, value []byte) {
		s.out.Linef("    %s: %s", name, s.excerpt(value, max(leastWidth, lineWidth-len(name))))
	}
	s.out.Blank()
	s.out.Linef("  %s at offset %d", screen.Bold.Of(record.String()), record.Offset)
	field("key", record.Key)
	field("value", record.Value)
	shown := s.out.Shown(len(record.Headers), rowsShown)
	for _, header := range record.Headers[:shown] {
		field("· "+header.Key, deadletter.Readable(header))
	}
	s.out.More("    ", len(record.Headers)-shown)
}
