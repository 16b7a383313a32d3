package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/offsets"
	"kops/runbooks"
	"kops/runbooks/groups"
)

type resetOptions struct {
	groups                            *cmdline.Value[[]string]
	topics                            *cmdline.Value[[]offsets.TopicChoice]
	allGroups, allTopics, createGroup *cmdline.Value[bool]
	waitInactive, quietPeriod         *cmdline.Value[time.Duration]
	export                            *cmdline.Value[bool]
	exportFor                         *cmdline.Value[offsets.Audience]
	resetModes
}

// resetModes holds a flag for each offsets.Mode, under the mode's name.
type resetModes struct {
	toEarliest, toLatest, toCurrent    *cmdline.Value[bool]
	toOffset, shiftBy                  *cmdline.Value[int64]
	toDatetime                         *cmdline.Value[time.Time]
	byDuration                         *cmdline.Value[time.Duration]
	fromFile, toGroup, fromCheckpoints *cmdline.Value[string]
}

func resetOffsetsCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "reset-offsets", Summary: "Move consumer groups to replay or skip records",
		About:   "The group must be inactive. What is committed is what was previewed, and runs undo restores the old offsets.",
		Example: "reset-offsets --group billing --topic orders --by-duration 2h",
	})
	flags := c.Flags
	o := resetOptions{
		groups:       flags.Repeated("group", "reset the group `NAME`"),
		allGroups:    flags.Switch("all-groups", "reset every consumer group"),
		topics:       cmdline.ParsedList(flags, "topic", offsets.ParseTopics, "in `TOPIC`, a glob, or TOPIC:0,1", cmdline.Is(cmdline.NamesTopics)),
		allTopics:    flags.Switch("all-topics", "wherever the group has a commit"),
		createGroup:  flags.Switch("create-group", "allow a group that does not exist yet"),
		waitInactive: flags.Duration("wait-inactive", "first wait up to `TIME` for members to leave"),
		quietPeriod:  flags.Duration("quiet-period", "watch `TIME` for other commits", cmdline.Default(groups.DefaultQuietPeriod.String())),
		export:       flags.Switch("export", "write the new offsets as CSV"),
		exportFor:    cmdline.Parsed(flags, "export-for", offsets.ParseAudience, "write names like =x for `READER`: kafka or spreadsheet"),
	}
	// Kafka's tool needs this word, so pasted command lines have it.
	flags.Switch("reset-offsets", "", cmdline.Hidden())
	flags.Under("Where to (choose one):")
	o.resetModes = resetModes{
		toEarliest:      flags.Switch(string(offsets.ToEarliest), "the start of the log"),
		toLatest:        flags.Switch(string(offsets.ToLatest), "the end of the log"),
		toOffset:        cmdline.Parsed(flags, string(offsets.ToOffset), plans.ParseNumber, "this `OFFSET`"),
		shiftBy:         cmdline.Parsed(flags, string(offsets.ShiftBy), plans.ParseNumber, "`N` offsets on, or back if negative"),
		toDatetime:      cmdline.Parsed(flags, string(offsets.ToDatetime), plans.ParseTime, "the first record from `TIME`; UTC by default"),
		byDuration:      flags.Duration(string(offsets.ByDuration), "the first record from `TIME` ago, such as 90m"),
		toCurrent:       flags.Switch(string(offsets.ToCurrent), "where it is; with --export, a backup"),
		fromFile:        flags.Text(string(offsets.FromFile), "the offsets in a CSV `FILE`"),
		toGroup:         flags.Text(string(offsets.ToGroup), "the position of the group `OTHER`"),
		fromCheckpoints: flags.Text(string(offsets.FromCheckpoints), "MirrorMaker 2's checkpoints from `SOURCE`"),
	}
	isIncomplete := func() bool { return o.lacksGroup() || o.mode() == "" || o.lacksTopics() }
	return c.changing(o.plan, dryRunFirst).guidedBy(unlessScripted(isIncomplete), o.walk)
}

func (m resetModes) all() []cmdline.Any {
	return []cmdline.Any{m.toEarliest, m.toLatest, m.toOffset, m.shiftBy, m.toDatetime, m.byDuration, m.toCurrent, m.fromFile, m.toGroup, m.fromCheckpoints}
}

// mode returns "" if none is given.
func (m resetModes) mode() offsets.Mode {
	for _, flag := range m.all() {
		if flag.IsSet() {
			return offsets.Mode(flag.Name())
		}
	}
	return ""
}

func (o resetOptions) lacksGroup() bool { return !cmdline.AnySet(o.groups, o.allGroups, o.fromFile) }

func (o resetOptions) lacksTopics() bool {
	return !o.mode().IsListed() && !cmdline.AnySet(o.topics, o.allTopics)
}

func (o resetOptions) exports() bool { return cmdline.AnySet(o.export, o.exportFor) }

func (o resetOptions) check(s *session) error {
	err := cmp.Or(
		cmdline.Rule(o.exports() && s.wantsJSON(), "--export writes CSV, so it cannot be used with --output json"),
		cmdline.Require(o.groups, o.allGroups, o.fromFile),
		cmdline.Require(o.all()...),
		cmdline.Exclusive(o.all()...),
		cmdline.Exclusive(o.groups, o.allGroups),
		cmdline.Exclusive(o.topics, o.allTopics),
	)
	if err == nil && o.lacksTopics() {
		return cmdline.Require(o.topics, o.allTopics)
	}
	return err
}

// request takes its values from every mode's flag, since all but one are zero.
func (o resetOptions) request() offsets.Request {
	return offsets.Request{
		Groups: slices.Compact(slices.Sorted(slices.Values(o.groups.Get()))), CreateGroup: o.createGroup.Get(), Topics: o.topics.Get(),
		Mode: o.mode(), Number: cmp.Or(o.toOffset.Get(), o.shiftBy.Get()), Time: o.toDatetime.Get(), Ago: o.byDuration.Get(),
		Source: cmp.Or(o.fromFile.Get(), o.toGroup.Get(), o.fromCheckpoints.Get()),
	}
}

func (o resetOptions) planner(s *session) (groups.ResetPlanner, error) {
	planner := groups.ResetPlanner{Request: o.request(), QuietPeriod: o.quietPeriod.Get(), WaitInactive: o.waitInactive.Get(), Observe: s.observe}
	if o.allTopics.Get() {
		planner.Observe = s.observeWith(ops.EveryTopic)
	}
	told := ""
	planner.Waiting = func(active []string) {
		if names := ops.Some(active); names != told {
			told = names
			s.log.Wrapf("Waiting up to %s for the consumers of %s to stop.", o.waitInactive.Text(), names)
		}
	}
	if o.fromFile.IsSet() {
		text, err := plans.ReadText(planner.Source, plans.MaxDataBytes)
		if err != nil {
			return planner, err
		}
		if planner.File, err = offsets.ParseCSV(planner.Source, text); err != nil {
			return planner, err
		}
	}
	operator, err := s.connect()
	if err == nil {
		planner.Cluster = operator.Cluster
	}
	return planner, err
}

func (o resetOptions) plan(s *session) (*proposal, error) {
	if err := o.check(s); err != nil {
		return nil, err
	}
	results := s.out
	if o.exports() {
		s.out = s.log // standard output is for the CSV alone
	}
	planner, err := o.planner(s)
	if err != nil {
		return nil, err
	}
	planned, err := planner.Plan(s.ctx)
	if err := cmp.Or(err, runbooks.Refusal(planned.Refusals...)); err != nil {
		return nil, err
	}
	if !o.exports() {
		return proposalOf(planned.Reset, planned.Snapshot), nil
	}
	text, err := offsets.EncodeCSV(planned.Reset.Plan, len(planner.Groups) == 1, o.exportFor.Get())
	if err != nil {
		return nil, err
	}
	return proposalOf(planned.Reset, planned.Snapshot), s.writeCSV(results, text)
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
