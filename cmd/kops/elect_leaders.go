package main

import (
	"slices"
	"strings"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/replicas"
)

type electOptions struct {
	topicOptions
	partitions           *cmdline.Value[[]string]
	awayFrom             *cmdline.Value[[]ops.BrokerID]
	unclean, uncleanType *cmdline.Value[bool]
	batchSize            *cmdline.Value[int]
}

func electLeadersCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "elect-leaders", Summary: "Restore preferred leaders, or move leadership off a broker", Argument: "[PARTITION...]",
		Example: "elect-leaders --away-from 4 --execute",
	})
	o := electOptions{
		topicOptions: declareTopicOptions(c.Flags, onlyTheseTopics),
		partitions:   c.Flags.Names("partitions", "only these `PARTITIONS`, such as orders-3", cmdline.Alias("partition")),
		awayFrom:     c.Flags.Brokers("away-from", "demote these broker `IDS`; runs undo restores them"),
		unclean:      c.Flags.Switch("unclean", "bring named offline partitions back, and lose the records that the new leader lacks"),
		batchSize:    c.Flags.Count("batch-size", "hold `N` elections at a time", cmdline.Default("500")),
		uncleanType:  cmdline.Parsed(c.Flags, "election-type", isUncleanType, "Kafka's `TYPE`: preferred or unclean", cmdline.Hidden()),
	}
	c.Flags.Switch("all-topic-partitions", "", cmdline.Hidden())
	return c.changing(o.plan, dryRunFirst)
}

func isUncleanType(text string) (bool, error) {
	electionType := strings.ToLower(text)
	return electionType == "unclean", cmdline.Rule(electionType != "preferred" && electionType != "unclean", "it takes preferred or unclean, not %q", text)
}

func (o electOptions) plan(s *session) (*proposal, error) {
	unclean, named := o.unclean.Get() || o.uncleanType.Get(), slices.Concat(o.partitions.Get(), plans.SplitList(s.arguments...))
	scope := replicas.ElectScope
	if unclean {
		if len(named) == 0 || o.awayFrom.IsSet() {
			return nil, plans.Invalid("an unclean election takes named offline partitions only, such as: --unclean orders-3")
		}
		scope = replicas.UncleanElectScope
	}
	snapshot, err := s.observe(scope)
	if err != nil {
		return nil, err
	}
	selected, err := o.selectIn(snapshot)
	if err != nil {
		return nil, err
	}
	partitions, err := plans.ParsePartitions(snapshot, named, o.topics.Get())
	if err != nil {
		return nil, err
	}
	isChosen := func(key ops.TopicPartition) bool {
		_, inTopics := slices.BinarySearch(selected, key.Topic)
		_, isNamed := slices.BinarySearchFunc(partitions, key, ops.TopicPartition.Compare)
		return inTopics && (isNamed || len(partitions) == 0)
	}
	var plan replicas.ElectLeaders
	if unclean {
		plan, err = replicas.PlanUncleanElections(snapshot, partitions)
	} else {
		plan, err = replicas.PlanElections(snapshot, isChosen, o.awayFrom.Get())
	}
	plan.BatchSize = o.batchSize.Get()
	p := proposalOf(plan, snapshot)
	if !o.topics.IsSet() && len(named) == 0 {
		p.Findings = replicas.UnseenLeaders(snapshot)
	}
	return p, err
}
