package main

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/plans/deadletter"
	"kops/runbooks"
	"kops/runbooks/topics"
)

// letterOptions choose dead letters, the same way to inspect them as to replay them.
type letterOptions struct {
	topic, errorText, source, key *cmdline.Value[string]
	since, before                 *cmdline.Value[time.Time]
	partitions                    *cmdline.Value[[]string]
	fromOffset, toOffset          *cmdline.Value[int64]
	errorHeader, sourceHeader     *cmdline.Value[string]
}

func declareLetterOptions(flags *cmdline.Set) letterOptions {
	return letterOptions{
		topic:        declareOneTopic(flags, "the dead-letter `TOPIC`"),
		errorText:    flags.Text("error", "only records whose error contains `TEXT`"),
		source:       flags.Text("source", "only records that failed in `TOPIC`"),
		key:          flags.Text("key", "only records with this `KEY`"),
		since:        cmdline.Parsed(flags, "since", parsePast, "only records from `TIME` on, such as 2027-01-10T02:00Z, or 4h ago as 4h"),
		before:       cmdline.Parsed(flags, "before", parsePast, "only records before `TIME`"),
		partitions:   flags.Names("partitions", "only these partition `NUMBERS`", cmdline.Alias("partition")),
		fromOffset:   cmdline.Parsed(flags, "from-offset", plans.ParseWhole, "start each partition at `OFFSET`"),
		toOffset:     cmdline.Parsed(flags, "to-offset", plans.ParseWhole, "end each partition with `OFFSET`, which is included"),
		errorHeader:  flags.Text("error-header", "read the error from header `NAME`"),
		sourceHeader: flags.Text("source-header", "read the source topic from header `NAME`"),
	}
}

// parsePast takes a time, or a length of time before now.
func parsePast(text string) (time.Time, error) {
	if length, err := plans.ParseDuration(text); err == nil {
		return time.Now().Add(-length).UTC().Truncate(time.Second), nil
	}
	at, err := plans.ParseTime(text)
	return at.UTC(), err
}

// selectLetters fixes the offsets as they are now.
func (o letterOptions) selectLetters(s *session, mostRecords int) (*ops.Topic, deadletter.Selection, error) {
	selection := deadletter.Selection{MostRecords: mostRecords}
	selection.Filter = ops.LetterFilter{
		ErrorHeader: o.errorHeader.Get(), SourceHeader: o.sourceHeader.Get(), Error: o.errorText.Get(), Source: o.source.Get(), Key: o.key.Get(),
		Since: o.since.Get(), Before: o.before.Get(),
	}
	first, last := o.fromOffset.Get(), int64(math.MaxInt64)
	if o.toOffset.IsSet() {
		last = o.toOffset.Get()
	}
	if err := cmp.Or(
		cmdline.Rule(last < first, "--to-offset %d comes before --from-offset %d", last, first),
		cmdline.Rule(o.before.IsSet() && !o.since.Get().Before(o.before.Get()), "--since must be earlier than --before"),
	); err != nil {
		return nil, selection, err
	}
	snapshot, topic, err := s.observeTopic(o.topic, ops.PartOffsets)
	if err != nil {
		return nil, selection, err
	}
	partitions, err := plans.ParsePartitions(snapshot, o.partitions.Get(), []string{topic.Name})
	if err != nil {
		return nil, selection, err
	}
	// A partition that cannot be read matters only if it is chosen.
	snapshot.Gaps = slices.DeleteFunc(snapshot.Gaps, func(gap ops.Gap) bool {
		return len(partitions) > 0 && !slices.ContainsFunc(partitions, func(key ops.TopicPartition) bool { return key.String() == gap.Subject })
	})
	selection.Ranges = deadletter.Ranges(topic, partitions, first, last)
	return topic, selection, runbooks.Refusal(ops.Unchecked(snapshot, ops.PartOffsets)...)
}

type inspectOptions struct {
	letterOptions
	maxRecords *cmdline.Value[int]
	samples    *cmdline.Value[int64]
}

func inspectLettersCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "dlq inspect", Summary: "Count dead letters by error and source topic, and show samples",
		About:   "It knows the headers of Spring Kafka and Kafka Connect. It joins no group and commits nothing.",
		Example: "dlq inspect --topic orders-dlt --since 4h",
	})
	o := inspectOptions{
		letterOptions: declareLetterOptions(c.Flags),
		maxRecords:    c.Flags.Count("max-records", "stop after `N` records", cmdline.Default("1000000")),
		samples:       cmdline.Parsed(c.Flags, "samples", plans.ParseWhole, "show `N` records; 0 shows no contents", cmdline.Default("3")),
	}
	return c.onCluster(o.run)
}

func (o inspectOptions) run(s *session) error {
	topic, selection, err := o.selectLetters(s, o.maxRecords.Get())
	if err != nil {
		return err
	}
	shown := view.Letters{Topic: topic.Name, Depth: deadletter.Offsets(selection.Ranges), Ranges: selection.Ranges}
	if live := s.operator.Cluster.Live(); live != nil {
		report, err := deadletter.Inspect(s.ctx, live, selection, int(o.samples.Get()))
		if err != nil {
			return err
		}
		shown.AddReport(report)
	}
	return show(s, shown, func(p view.Page) { p.ShowLetters(shown) })
}

type replayOptions struct {
	letterOptions
	to               *cmdline.Value[string]
	rate, maxRecords *cmdline.Value[int]
	again            *cmdline.Value[bool]
}

func replayLettersCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "dlq replay", Summary: "Send dead letters back to their source topic",
		About:   "It sends the previewed offsets and no later ones, and skips what earlier runs in the state directory sent. It cannot be undone.",
		Example: "dlq replay --topic orders-dlt --error TimeoutException --rate 500 --execute",
	})
	o := replayOptions{
		letterOptions: declareLetterOptions(c.Flags),
		to:            c.Flags.Text("to", "send every record to `TOPIC`, whatever its source"),
		rate:          cmdline.Parsed(c.Flags, "rate", parseRecordRate, "send at most `N` records a second, or none for no limit", cmdline.Default("1000")),
		maxRecords:    c.Flags.Count("max-records", "send only the first `N` records"),
		again:         c.Flags.Switch("again", "send even what earlier runs have sent"),
	}
	return c.changing(o.plan, dryRunFirst)
}

func parseRecordRate(text string) (int, error) {
	if strings.EqualFold(text, "none") {
		return 0, nil
	}
	rate, err := plans.ParseCount(strings.TrimSuffix(text, "/s"))
	if err != nil {
		return 0, plans.Invalid("%q is not a number of records a second; write it like 500, or none for no limit", text)
	}
	return rate, nil
}

func (o replayOptions) plan(s *session) (*proposal, error) {
	topic, selection, err := o.selectLetters(s, o.maxRecords.Get())
	if err != nil {
		return nil, err
	}
	// What leaves the earlier runs in doubt is reported by the dry run.
	earlier, _, err := runbooks.EarlierReplays(s.operator.Store, s.operator.Target, topic.Name, topic.ID)
	if err != nil {
		return nil, err
	}
	request := deadletter.Request{Selection: selection, To: o.to.Get(), Rate: o.rate.Get(), Again: o.again.Get(), Earlier: earlier}
	replay, err := topics.PlanReplay(s.ctx, s.operator.Cluster, topic, request)
	return proposalOf(replay, nil), err
}
