package main

import (
	"slices"
	"strings"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/offsets"
	"kops/runbooks/groups"
)

func init() {
	register(command{
		path: "reset-offsets", summary: "Move consumer groups to replay or skip records",
		about:   "The group must be inactive. What is committed is what was previewed, and runs undo restores the old offsets.",
		example: "reset-offsets --group billing --topic orders --by-duration 2h",
		flags:   slices.Concat(resetFlags, inCategory("Where to (choose one):", resetModeFlags...)),
		plan:    planReset,
	})
}

var resetFlags = []flagSpec{
	{name: "group", kind: listFlag, usage: "reset the group `NAME`"},
	{name: "all-groups", kind: switchFlag, usage: "reset every consumer group"},
	{name: "topic", kind: listFlag, usage: "in `TOPIC`, a glob, or TOPIC:0,1"},
	{name: "all-topics", kind: switchFlag, usage: "wherever the group has a commit"},
	{name: "create-group", kind: switchFlag, usage: "allow a group that does not exist yet"},
	{name: "wait-inactive", usage: "first wait up to `TIME` for members to leave"},
	{name: "quiet-period", usage: "watch `TIME` for other commits", fallback: groups.DefaultQuietPeriod.String()},
	{name: "export", kind: switchFlag, usage: "write the new offsets as CSV"},
	{name: "export-for", usage: "write names like =x for `READER`: kafka or spreadsheet"},
	// Kafka's tool needs this word, so pasted command lines have it.
	{name: "reset-offsets", kind: switchFlag, hidden: true},
}

var resetModeFlags = []flagSpec{
	{name: string(offsets.ToEarliest), kind: switchFlag, usage: "the start of the log"},
	{name: string(offsets.ToLatest), kind: switchFlag, usage: "the end of the log"},
	{name: string(offsets.ToOffset), usage: "this `OFFSET`"},
	{name: string(offsets.ShiftBy), usage: "`N` offsets on, or back if negative"},
	{name: string(offsets.ToDatetime), usage: "the first record from `TIME`; UTC by default"},
	{name: string(offsets.ByDuration), usage: "the first record from `TIME` ago, such as 90m"},
	{name: string(offsets.ToCurrent), kind: switchFlag, usage: "where it is; with --export, a backup"},
	{name: string(offsets.FromFile), usage: "the offsets in a CSV `FILE`"},
	{name: string(offsets.ToGroup), usage: "the position of the group `OTHER`"},
	{name: string(offsets.FromCheckpoints), usage: "MirrorMaker 2's checkpoints from `SOURCE`"},
}

func (s *session) resetRequest() offsets.Request {
	request := offsets.Request{Groups: slices.Compact(slices.Sorted(slices.Values(s.given["group"]))), CreateGroup: s.has("create-group")}
	var modes []string
	for _, flag := range resetModeFlags {
		if modes = append(modes, flag.name); s.has(flag.name) {
			request.Mode = offsets.Mode(flag.name)
		}
	}
	s.require("group", "all-groups", string(offsets.FromFile))
	s.require(modes...)
	s.exclusive(modes...)
	s.exclusive("group", "all-groups")
	s.exclusive("topic", "all-topics")
	switch mode := string(request.Mode); request.Mode {
	case offsets.ToOffset, offsets.ShiftBy:
		request.Number = parsed(&s.options, mode, offsets.ParseNumber)
	case offsets.ToDatetime:
		request.Time = parsed(&s.options, mode, plans.ParseTime)
	case offsets.ByDuration:
		request.Ago = s.duration(mode)
	default:
		request.Source = s.text(mode)
	}
	if !request.Mode.IsListed() {
		s.require("topic", "all-topics")
	}
	var err error
	if request.Topics, err = offsets.ParseTopics(s.given["topic"]); err != nil {
		s.failf("--topic: %w", err)
	}
	return request
}

func (s *session) resetPlanner() (planner groups.ResetPlanner, err error) {
	told := ""
	planner = groups.ResetPlanner{
		Request: s.resetRequest(), QuietPeriod: s.duration("quiet-period"), WaitInactive: s.duration("wait-inactive"), Observe: s.observe,
		Waiting: func(active []string) {
			if names := ops.Some(active); names != told {
				told = names
				s.log.Wrapf("Waiting up to %s for the consumers of %s to stop.", s.text("wait-inactive"), names)
			}
		},
	}
	if planner.Mode == offsets.FromFile && s.mistake == nil {
		text, err := plans.ReadText(planner.Source, plans.MaxDataBytes)
		if err != nil {
			return planner, err
		}
		if planner.File, err = offsets.ParseCSV(planner.Source, text); err != nil {
			return planner, err
		}
	}
	planner.Cluster, err = s.cluster()
	return planner, err
}

func planReset(s *session) (*proposal, error) {
	audience, exports, results := parsed(&s.options, "export-for", offsets.ParseAudience), s.has("export") || s.has("export-for"), s.out
	if exports && s.wantsJSON() {
		s.failf("--export writes CSV, so it cannot be used with --output json")
	} else if exports {
		s.out = s.log // standard output is for the CSV alone
	}
	planner, err := s.resetPlanner()
	if err != nil {
		return nil, err
	}
	planned, err := planner.Plan(s.ctx)
	if err != nil {
		return nil, err
	}
	if planned.Refusals != nil {
		return nil, refusedError{planned.Refusals}
	}
	if exports {
		text, err := offsets.EncodeCSV(planned.Reset.Plan, len(planner.Groups) == 1, audience)
		if err == nil {
			err = s.writeCSV(results, text)
		}
		if err != nil {
			return nil, err
		}
	}
	return &proposal{procedure: planned.Reset, snapshot: planned.Snapshot}, nil
}

// writeCSV gives a file or a pipe the names byte for byte, and escapes them only for a terminal.
func (s *session) writeCSV(results *screen.Printer, text string) error {
	if !results.IsTerminal() {
		return s.spool.Write(s.streams.out, []byte(text))
	}
	for line := range strings.Lines(text) {
		results.Linef("%s", strings.TrimSuffix(line, "\n"))
	}
	return nil
}
