package main

import (
	"cmp"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans/configs"
	"kops/runbooks/settings"
)

func showRetentionCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "retention show", Summary: "Show what each topic keeps, and which limit binds", Example: "retention show --topics 'orders*'",
	})
	o := declareTopicOptions(c.Flags, onlyTheseTopics)
	return c.onCluster(func(s *session) error { return showRetention(s, o) })
}

func showRetention(s *session, o topicOptions) error {
	resources, err := o.resources(s)
	if err != nil {
		return err
	}
	scope := scopeOfResources(resources)
	scope.Parts |= ops.PartDisks | ops.PartOffsets
	snapshot, err := s.observe(scope)
	if err != nil {
		return err
	}
	var topics []*ops.Topic
	for _, name := range scope.Topics {
		if topic := snapshot.Topic(name); topic != nil {
			topics = append(topics, topic)
		}
	}
	survey := settings.SurveyTopics(s.ctx, s.operator.Cluster, snapshot, topics)
	report := view.RetentionReport{AsOf: survey.AsOf, Untimed: survey.Untimed}
	report.Topics, report.Findings = configs.Statuses(snapshot, topics, survey)
	report.Findings = append(report.Findings, ops.AllAt(ops.Warn, ops.Unchecked(snapshot, scope.Parts))...)
	if err := show(s, report, func(p view.Page) { p.ShowStatuses(report) }); err != nil || len(report.Topics) == len(resources) {
		return err
	}
	return exitFailed
}

// limitOption is a flag that sets one key of a topic.
type limitOption struct {
	*cmdline.Value[ops.ConfigValue]
	key string
}

type retentionOptions struct {
	topicOptions
	time, size, policy, localTime, localSize limitOption
	step, pause                              *cmdline.Value[time.Duration]
}

func declareRetentionOptions(flags *cmdline.Set) retentionOptions {
	limit := func(name, key, usage string) limitOption {
		parse := func(text string) (ops.ConfigValue, error) { return configs.ParseLimit(key, text) }
		return limitOption{cmdline.Parsed(flags, name, parse, usage), key}
	}
	return retentionOptions{
		topicOptions: declareTopicOptions(flags, onlyTheseTopics),
		time:         limit("time", ops.TimeKey, "keep records for `TIME`, such as 14d"),
		size:         limit("size", ops.SizeKey, "keep `SIZE` in each partition, such as 50GiB"),
		policy: limitOption{
			cmdline.Parsed(flags, "policy", configs.ParsePolicy, "the cleanup `POLICY`: delete, compact or compact,delete"), ops.PolicyKey,
		},
		localTime: limit("local-time", ops.LocalTimeKey, "keep tiered records on the brokers for `TIME`"),
		localSize: limit("local-size", ops.LocalSizeKey, "keep `SIZE` of each tiered partition on the brokers"),
		step:      flags.Duration("step", "lower the time in stages of `TIME`, such as 12h"),
		pause:     flags.Duration("pause", "wait `TIME` between stages (default: the brokers' check interval)"),
	}
}

func setRetentionCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "retention set", Summary: "Change what topics keep, after seeing the loss or the growth",
		About:   "Each limit takes a value with a unit, unlimited, or inherit to drop the override.",
		Example: "retention set --topics orders --time 14d --execute",
	})
	return c.changing(declareRetentionOptions(c.Flags).plan, dryRunFirst)
}

func (o retentionOptions) assignments() []configs.Assignment {
	var assignments []configs.Assignment
	for _, limit := range []limitOption{o.time, o.size, o.localTime, o.localSize, o.policy} {
		if limit.IsSet() {
			assignments = append(assignments, configs.Assignment{Key: limit.key, Value: limit.Get()})
		}
	}
	return assignments
}

func (o retentionOptions) plan(s *session) (*proposal, error) {
	if err := cmp.Or(
		cmdline.Require(o.topics),
		cmdline.Require(o.time, o.size, o.policy, o.localTime, o.localSize),
		cmdline.Rule(o.step.IsSet() && !o.time.IsSet(), "--step needs --time"),
		cmdline.Rule(o.step.IsSet() && o.step.Get() < time.Millisecond, "--step must be more than 0"),
		cmdline.Rule(o.pause.IsSet() && !o.step.IsSet(), "--pause needs --step"),
		cmdline.Rule(o.pause.IsSet() && o.pause.Get() < time.Millisecond, "--pause must be more than 0"),
	); err != nil {
		return nil, err
	}
	resources, err := o.resources(s)
	if err != nil {
		return nil, err
	}
	return s.proposeConfigs(settings.ConfigRequest{
		Title: "Change the retention of " + view.NameResources(resources), Resources: resources, Assignments: o.assignments(),
		Step: o.step.Get(), Pause: o.pause.Get(),
	})
}
