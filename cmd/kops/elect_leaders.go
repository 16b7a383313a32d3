package main

import (
	"slices"
	"strings"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
)

func init() {
	register(command{
		path: "elect-leaders", summary: "Restore preferred leaders, or move leadership off a broker", argument: "[PARTITION...]",
		example: "elect-leaders --away-from 4 --execute",
		flags: []flagSpec{
			topicsFlag, excludeFlag,
			{name: "partitions", aliases: []string{"partition"}, kind: listFlag, usage: "only these `PARTITIONS`, such as orders-3"},
			{name: "away-from", kind: listFlag, usage: "demote these broker `IDS`; runs undo restores them"},
			{name: "unclean", kind: switchFlag, usage: "bring named offline partitions back, and lose the records that the new leader lacks"},
			{name: "batch-size", usage: "hold `N` elections at a time", fallback: "500"},
			{name: "election-type", usage: "Kafka's `TYPE`: preferred or unclean", hidden: true},
			{name: "all-topic-partitions", kind: switchFlag, hidden: true},
		},
		plan: planElections,
	})
	describe(func(s *session, plan runbooks.ElectLeaders, p *proposal) {
		p.preview = func() { s.showElections(p.snapshot, plan) }
	})
}

func planElections(s *session) (*proposal, error) {
	electionType := strings.ToLower(s.text("election-type"))
	unclean, named := s.has("unclean") || electionType == "unclean", slices.Concat(s.names("partitions"), plans.SplitList(s.arguments...))
	awayFrom, batchSize := s.brokers("away-from"), s.count("batch-size")
	switch {
	case electionType != "" && electionType != "preferred" && electionType != "unclean":
		s.failf("--election-type takes preferred or unclean, not %q", electionType)
	case unclean && (len(named) == 0 || len(awayFrom) > 0):
		s.failf("an unclean election takes named offline partitions only, such as: --unclean orders-3")
	}
	snapshot, err := s.observe(runbooks.ElectScope)
	if err != nil {
		return nil, err
	}
	topics, err := s.selectTopics(snapshot)
	if err != nil {
		return nil, err
	}
	partitions, err := plans.ParsePartitions(snapshot, named, s.names("topics"))
	if err != nil {
		return nil, err
	}
	var plan runbooks.ElectLeaders
	if unclean {
		plan, err = runbooks.PlanUncleanElections(snapshot, partitions)
	} else {
		plan, err = runbooks.PlanElections(snapshot, func(key ops.TopicPartition) bool {
			_, inTopics := slices.BinarySearch(topics, key.Topic)
			_, isNamed := slices.BinarySearchFunc(partitions, key, ops.TopicPartition.Compare)
			return inTopics && (isNamed || len(partitions) == 0)
		}, awayFrom)
	}
	plan.BatchSize = batchSize
	return &proposal{procedure: plan, snapshot: snapshot}, err
}

func (s *session) showElections(snapshot *ops.Snapshot, plan runbooks.ElectLeaders) {
	if len(plan.Unclean) > 0 {
		table := screen.NewTable("PARTITION", "LAST IN SYNC", "NEW LEADER", ">IT HOLDS")
		for _, elect := range plan.Unclean {
			if _, partition := snapshot.Partition(elect.TopicPartition); partition != nil {
				candidate := elect.Candidate(snapshot)
				table.Row(elect.TopicPartition, orDash(ops.JoinBrokers(partition.ISR)), candidate, ops.Bytes(partition.BytesOn(candidate)))
			}
		}
		s.out.Table(table)
		s.out.Wrapf("  Starting a broker that was last in sync loses nothing. Try that first.")
		return
	}
	usage, gained := ops.Usage(snapshot), map[ops.BrokerID]int{}
	for _, elect := range plan.Elections {
		if _, partition := snapshot.Partition(elect.TopicPartition); partition != nil && snapshot.IsUp(elect.To) && slices.Contains(partition.ISR, elect.To) {
			gained[partition.Leader]--
			gained[elect.To]++
		}
	}
	table, shown := screen.NewTable(">BROKER", ">LEADERS"), s.out.Shown(len(snapshot.Brokers), brokersShown)
	for _, broker := range snapshot.Brokers[:shown] {
		table.Row(broker.ID, change(usage[broker.ID].Leaders, usage[broker.ID].Leaders+gained[broker.ID]))
	}
	s.out.Table(table)
	s.out.More("  ", len(snapshot.Brokers)-shown)
	if s.out.Verbose {
		s.showActions(slices.Concat(ops.Batch(plan.Reorders), ops.Batch(plan.Elections)))
	}
}
