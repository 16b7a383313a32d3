package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/deadletter"
	"kops/runbooks"
	"kops/runbooks/engine"
	"kops/runbooks/topics"
)

var replayLettersCommand = command{
	path: "dlq replay", summary: "Send dead letters back to their source topic",
	about:   "It sends the previewed offsets and no later ones, and skips what earlier runs in the state directory sent. It cannot be undone.",
	example: "dlq replay --topic orders-dlt --error TimeoutException --rate 500 --execute",
	flags: slices.Concat(letterFlags, []flagSpec{
		{name: "to", usage: "send every record to `TOPIC`, whatever its source"},
		{name: "rate", usage: "send at most `N` records a second, or none for no limit", fallback: "1000"},
		{name: "max-records", usage: "send only the first `N` records"},
		{name: "again", kind: switchFlag, usage: "send even what earlier runs have sent"},
	}),
	plan: planReplayLetters,
}

func init() {
	describe(func(s *session, replay topics.Replay, p *proposal) {
		p.preview = func() { s.showReplay(replay) }
		// Another replay may have begun while the operator was being asked.
		p.before = func(run *engine.Run, approval engine.Approval) error {
			var review engine.Review
			findings, err := checkOtherReplays(s, run, review)
			if review.Add(findings, approval.Waivers); err == nil && review.Refused {
				err = refusedError{review.Findings}
			}
			return err
		}
		p.after = func(run *engine.Run, _ engine.Ending) error {
			_, records := replay.Acknowledged(run.History())
			s.log.Wrapf("      %s of %s acknowledged", humanize.Comma(int64(records)), ops.Count(replay.Records, "record"))
			return nil
		}
	})
	liveChecks = append(liveChecks, checkOtherReplays)
}

func checkOtherReplays(s *session, run *engine.Run, _ engine.Review) ([]ops.Finding, error) {
	store, err := s.store()
	if err != nil {
		return nil, err
	}
	return runbooks.CheckReplay(store, run)
}

func parseRecordRate(text string) (int, error) {
	if strings.EqualFold(text, "none") {
		return 0, nil
	}
	rate, err := parseWhole(strings.TrimSuffix(text, "/s"))
	if err != nil || rate == 0 {
		return 0, plans.Invalid("%q is not a number of records a second; write it like 500, or none for no limit", text)
	}
	return int(rate), nil
}

func planReplayLetters(s *session) (*proposal, error) {
	request := deadletter.Request{To: s.text("to"), Rate: parsed(&s.options, "rate", parseRecordRate), Again: s.has("again")}
	topic, selection, err := s.selectLetters()
	if err != nil {
		return nil, err
	}
	store, err := s.store()
	if err != nil {
		return nil, err
	}
	// What leaves the earlier runs in doubt is reported by the dry run.
	request.Selection = selection
	if request.Earlier, _, err = runbooks.EarlierReplays(store, s.connection.target, topic.Name, topic.ID); err != nil {
		return nil, err
	}
	replay, err := topics.PlanReplay(s.ctx, s.connection.cluster, topic, request)
	return &proposal{procedure: replay}, err
}

func (s *session) showReplay(replay topics.Replay) {
	if len(replay.Batches) == 0 {
		s.out.Linef("  No record is chosen to be sent.")
	} else {
		s.showReplayBatches(replay)
	}
	s.showCoverage(replay.Coverage)
	skipping := slices.DeleteFunc(slices.Clone(replay.Earlier), func(sent deadletter.Sent) bool { return sent.Skipped == 0 })
	shown := s.out.Shown(len(skipping), rowsShown)
	for _, sent := range skipping[:shown] {
		s.out.Wrapf("  Skipped: %s that run %s sent to %s", ops.Count(sent.Skipped, "record"), sent.Run, ops.Some(sent.Targets))
	}
	s.out.More("  ", len(skipping)-shown)
	if len(skipping) > 0 {
		s.out.Linef("  %s", screen.Dim.Of("--again sends those once more."))
	}
}

func (s *session) showReplayBatches(replay topics.Replay) {
	span := replay.Span()
	table, shown := screen.NewTable("FROM", ">FIRST OFFSET", ">LAST OFFSET"), s.out.Shown(len(span), rowsShown)
	for _, offsets := range span[:shown] {
		table.Row(offsets.TopicPartition, offsets.From, offsets.To-1)
	}
	s.out.Table(table)
	s.out.More("  ", len(span)-shown)
	s.out.Blank()
	table, shown = screen.NewTable("TO", ">RECORDS", ">SIZE"), s.out.Shown(len(replay.Targets), rowsShown)
	for _, target := range replay.Targets[:shown] {
		table.Row(cmp.Or(target.Topic, "(no header)"), humanize.Comma(int64(target.Records)), ops.Bytes(target.Bytes))
	}
	s.out.Table(table)
	s.out.More("  ", len(replay.Targets)-shown)
	s.out.Blank()
	pace := "No rate limit"
	if replay.Rate > 0 {
		pace = "At most " + ops.Count(replay.Rate, "record") + " a second"
	}
	largest := slices.MaxFunc(replay.Batches, func(a, b deadletter.Batch) int { return a.Records - b.Records })
	s.out.Wrapf("  %s. A crash repeats at most one batch, of up to %s.", pace, ops.Count(largest.Records, "record"))
}
