package main

import (
	"fmt"
	"maps"
	"slices"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/keys"
	"kops/plans/retention"
	"kops/runbooks/topics"
)

var (
	oneTopicFlag  = flagSpec{name: "topic", usage: "the `TOPIC`"}
	keySampleFlag = flagSpec{name: "sample", usage: "sample at most `N` recent records", fallback: fmt.Sprint(keys.DefaultRecords)}
)

func init() {
	register(designTopicCommand, command{
		path: "topic create", summary: "Create a topic",
		about:   "With three brokers, the default is replication factor 3 and min ISR 2. A topic that already exists as asked is left alone.",
		example: "topic create --topic orders --partitions 24 --set retention.ms=345600000 --execute",
		flags: []flagSpec{
			oneTopicFlag,
			{name: "partitions", usage: "give it `N` partitions"},
			{name: "replication-factor", usage: "keep `N` copies of each"},
			{name: "set", kind: listFlag, usage: "give it a setting, as `KEY=VALUE`"},
		},
		plan: planCreateTopic,
	}, describeTopicCommand, command{
		path: "topic add-partitions", summary: "Raise a topic's partition count, for good",
		about:   "It samples the topic's keys, and refuses to move them unless that is waived.",
		example: "topic add-partitions --topic orders --to 48",
		flags:   []flagSpec{oneTopicFlag, {name: "to", aliases: []string{"partitions"}, usage: "the new total of `N` partitions"}, keySampleFlag},
		plan:    planAddPartitions,
	})
	describe(func(s *session, plan topics.NewTopic, p *proposal) {
		p.preview = func() { s.showNewTopic(plan.Create) }
	})
	describe(func(s *session, plan topics.GrowTopic, p *proposal) {
		p.preview = func() { s.showNewPartitions(plan) }
		p.details = func() document { return documentOf(keyDocumentOf(plan.Sample)) }
	})
}

func (s *session) partitionCount(flag string) int {
	s.require(flag)
	count := s.count(flag)
	if count > plans.MaxPartitions {
		s.failf("--%s: %d is over the limit of %d partitions", flag, count, plans.MaxPartitions)
	}
	return count
}

func parseTopicName(name string) (string, error) { return name, ops.CheckTopicName(name) }

// observeTopic reads the topic that --topic names.
func (s *session) observeTopic(parts ops.Part) (*ops.Snapshot, *ops.Topic, error) {
	s.require("topic")
	name := s.text("topic")
	snapshot, err := s.observe(ops.Scope{Parts: parts, Topics: []string{name}, AllSettings: true})
	if err == nil && snapshot.Topic(name) == nil {
		// Only a wider read knows which name may have been meant.
		if snapshot, err = s.observe(ops.Scope{}); err == nil {
			err = plans.UnknownTopic(snapshot, name)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return snapshot.About(name), snapshot.Topic(name), nil
}

// parseTopicConfigs reads settings as config set does.
func parseTopicConfigs(words []string) (ops.Configs, error) {
	assignments, err := retention.ParseAssignments(words)
	if err != nil {
		return nil, err
	}
	configs := ops.Configs{}
	for _, assignment := range assignments {
		if configs.Value(assignment.Key) != nil {
			return nil, plans.Invalid("%s is given twice", assignment.Key)
		}
		if configs[assignment.Key], err = retention.Stored(ops.TopicResource, assignment.Key, *assignment.Value); err != nil {
			return nil, err
		}
	}
	return configs, nil
}

func planCreateTopic(s *session) (*proposal, error) {
	s.require("topic")
	create := ops.CreateTopic{
		Topic: parsed(&s.options, "topic", parseTopicName), Partitions: s.partitionCount("partitions"), Factor: s.count("replication-factor"),
	}
	var err error
	if create.Configs, err = parseTopicConfigs(s.given["set"]); err != nil {
		s.failf("--set: %w", err)
	}
	snapshot, err := s.observe(topics.NewTopicScope)
	if err != nil {
		return nil, err
	}
	return &proposal{procedure: topics.PlanTopic(snapshot, create)}, nil
}

func (s *session) showNewTopic(create ops.CreateTopic) {
	s.out.Linef("  %s, replication factor %d", ops.Count(create.Partitions, "partition"), create.Factor)
	for _, key := range slices.Sorted(maps.Keys(create.Configs)) {
		s.out.Wrapf("  %s=%s", key, create.Configs[key])
	}
	s.out.Wrapf("  %s", screen.Dim.Of("There is no undo: kops never deletes a topic."))
}

func planAddPartitions(s *session) (*proposal, error) {
	count, limit := s.partitionCount("to"), s.count("sample")
	snapshot, topic, err := s.observeTopic(ops.PartOffsets)
	if err != nil {
		return nil, err
	}
	plan := topics.GrowTopic{Add: ops.AddPartitions{Topic: topic.Name, TopicID: topic.ID, From: len(topic.Partitions), To: count}}
	if count > len(topic.Partitions) {
		plan.Sample = keys.Take(s.ctx, s.connection.cluster, snapshot, topic, limit, count)
		plan.Sample.Fresh = true
	}
	return &proposal{procedure: plan}, nil
}

func (s *session) showNewPartitions(plan topics.GrowTopic) {
	s.out.Linef("  Partitions: %d → %d", plan.Add.From, plan.Add.To)
	if plan.Add.To > plan.Add.From {
		s.out.Wrapf("  This can never be undone. Records that are already written stay where they are.")
		s.showKeys(plan.Sample, true)
	}
}
