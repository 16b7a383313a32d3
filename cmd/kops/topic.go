package main

import (
	"cmp"
	"fmt"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/plans/configs"
	"kops/plans/keys"
	"kops/runbooks/topics"
)

func parseTopicName(name string) (string, error) { return name, ops.CheckTopicName(name) }

func parsePartitionCount(text string) (int, error) {
	count, err := plans.ParseCount(text)
	return count, cmp.Or(err, cmdline.Rule(count > plans.MaxPartitions, "%d is over the limit of %d partitions", count, plans.MaxPartitions))
}

// parseTopicConfigs reads settings as config set does.
func parseTopicConfigs(words []string) (ops.Configs, error) {
	assignments, err := configs.ParseAssignments(words)
	if err != nil {
		return nil, err
	}
	values := ops.Configs{}
	for _, assignment := range assignments {
		if values.Value(assignment.Key) != nil {
			return nil, plans.Invalid("%s is given twice", assignment.Key)
		}
		values[assignment.Key], err = configs.Stored(ops.TopicResource, assignment.Key, *assignment.Value)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

type createTopicOptions struct {
	name               *cmdline.Value[string]
	partitions, factor *cmdline.Value[int]
	configs            *cmdline.Value[ops.Configs]
}

func createTopicCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "topic create", Summary: "Create a topic",
		About:   "With three brokers, the default is replication factor 3 and min ISR 2. A topic that already exists as asked is left alone.",
		Example: "topic create --topic orders --partitions 24 --set retention.ms=345600000 --execute",
	})
	o := createTopicOptions{
		name:       cmdline.Parsed(c.Flags, "topic", parseTopicName, "the `TOPIC`", cmdline.Is(cmdline.NamesTopics)),
		partitions: cmdline.Parsed(c.Flags, "partitions", parsePartitionCount, "give it `N` partitions"),
		factor:     c.Flags.Count("replication-factor", "keep `N` copies of each"),
		configs:    cmdline.ParsedList(c.Flags, "set", parseTopicConfigs, "give it a setting, as `KEY=VALUE`"),
	}
	return c.changing(o.plan, dryRunFirst)
}

func (o createTopicOptions) plan(s *session) (*proposal, error) {
	if err := cmp.Or(cmdline.Require(o.name), cmdline.Require(o.partitions)); err != nil {
		return nil, err
	}
	snapshot, err := s.observe(topics.NewTopicScope)
	if err != nil {
		return nil, err
	}
	create := ops.CreateTopic{Topic: o.name.Get(), Partitions: o.partitions.Get(), Factor: o.factor.Get(), Configs: o.configs.Get()}
	return proposalOf(topics.PlanTopic(snapshot, create), nil), nil
}

func declareKeySample(flags *cmdline.Set) *cmdline.Value[int] {
	return flags.Count("sample", "sample at most `N` recent records", cmdline.Default(fmt.Sprint(keys.DefaultRecords)))
}

type describeTopicOptions struct {
	name   *cmdline.Value[string]
	keys   *cmdline.Value[bool]
	sample *cmdline.Value[int]
}

func describeTopicCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "topic describe", Summary: "Show a topic's partitions, their skew and the hottest keys", Example: "topic describe --topic orders --keys",
	})
	o := describeTopicOptions{
		name:   declareOneTopic(c.Flags, "the `TOPIC`"),
		keys:   c.Flags.Switch("keys", "sample recent records for the hottest keys"),
		sample: declareKeySample(c.Flags),
	}
	return c.onCluster(o.run)
}

func (o describeTopicOptions) run(s *session) error {
	snapshot, topic, err := s.observeTopic(o.name, ops.PartDisks|ops.PartOffsets|ops.PartTopicConfigs|ops.PartRecovery)
	if err != nil {
		return err
	}
	shown := view.TopicOf(snapshot, topic)
	if cmdline.AnySet(o.keys, o.sample) {
		shown.Keys = view.KeysOf(keys.Take(s.ctx, s.operator.Cluster, snapshot, topic, o.sample.Get(), len(topic.Partitions)))
	}
	return cmp.Or(s.ctx.Err(), show(s, shown, func(p view.Page) { p.ShowTopic(shown) }))
}

type addPartitionsOptions struct {
	name          *cmdline.Value[string]
	total, sample *cmdline.Value[int]
}

func addPartitionsCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "topic add-partitions", Summary: "Raise a topic's partition count, for good",
		About:   "It samples the topic's keys, and refuses to move them unless that is waived.",
		Example: "topic add-partitions --topic orders --to 48",
	})
	o := addPartitionsOptions{
		name:   declareOneTopic(c.Flags, "the `TOPIC`"),
		total:  cmdline.Parsed(c.Flags, "to", parsePartitionCount, "the new total of `N` partitions", cmdline.Alias("partitions")),
		sample: declareKeySample(c.Flags),
	}
	return c.changing(o.plan, dryRunFirst)
}

func (o addPartitionsOptions) plan(s *session) (*proposal, error) {
	if err := cmdline.Require(o.total); err != nil {
		return nil, err
	}
	snapshot, topic, err := s.observeTopic(o.name, ops.PartOffsets)
	if err != nil {
		return nil, err
	}
	plan := topics.GrowTopic{Add: ops.AddPartitions{Topic: topic.Name, TopicID: topic.ID, From: len(topic.Partitions), To: o.total.Get()}}
	if plan.Add.To > plan.Add.From {
		plan.Sample = keys.Take(s.ctx, s.operator.Cluster, snapshot, topic, o.sample.Get(), plan.Add.To)
		plan.Sample.Fresh = true
	}
	return proposalOf(plan, nil), nil
}
