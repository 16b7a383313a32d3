package main

import (
	"fmt"
	"slices"
	"strings"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/replicas"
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
	describe(func(s *session, plan replicas.ElectLeaders, p *proposal) {
		p.preview = func() { s.showElections(p.snapshot, plan) }
		if len(plan.Unclean) > 0 {
			p.details = func() document { return documentOf(uncleanDetails{candidatesOf(p.snapshot, plan)}) }
		}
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
	scope := replicas.ElectScope
	if unclean {
		scope = replicas.UncleanElectScope
	}
	snapshot, err := s.observe(scope)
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
	var plan replicas.ElectLeaders
	if unclean {
		plan, err = replicas.PlanUncleanElections(snapshot, partitions)
	} else {
		plan, err = replicas.PlanElections(snapshot, func(key ops.TopicPartition) bool {
			_, inTopics := slices.BinarySearch(topics, key.Topic)
			_, isNamed := slices.BinarySearchFunc(partitions, key, ops.TopicPartition.Compare)
			return inTopics && (isNamed || len(partitions) == 0)
		}, awayFrom)
	}
	plan.BatchSize = batchSize
	return &proposal{procedure: plan, snapshot: snapshot}, err
}

func (s *session) showElections(snapshot *ops.Snapshot, plan replicas.ElectLeaders) {
	if len(plan.Unclean) > 0 {
		s.showUncleanElections(snapshot, plan)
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

type uncleanDetails struct {
	Candidates []candidateRow `json:"candidates"`
}

// candidateRow is one replica of a partition that is to have an unclean election.
type candidateRow struct {
	ops.TopicPartition
	Broker ops.BrokerID `json:"broker"`
	Up     bool         `json:"up"`
	// LogEndOffset is null if the broker does not tell it.
	LogEndOffset *int64 `json:"log_end_offset"`
	LastInSync   bool   `json:"last_in_sync"`
	Elected      bool   `json:"elected"`
}

func candidatesOf(snapshot *ops.Snapshot, plan replicas.ElectLeaders) []candidateRow {
	var rows []candidateRow
	reordered := snapshot.Reordered(plan.Reorders)
	for _, elect := range plan.Unclean {
		_, partition := snapshot.Partition(elect.TopicPartition)
		if partition == nil || !partition.IsOffline() {
			continue
		}
		for _, id := range partition.Replicas {
			row := candidateRow{
				TopicPartition: elect.TopicPartition, Broker: id, Up: snapshot.IsUp(id),
				LastInSync: slices.Contains(partition.LastInSync(), id), Elected: id == elect.Candidate(reordered),
			}
			if end, known := partition.LogEnd(id); known && row.Up {
				row.LogEndOffset = &end
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func (s *session) showUncleanElections(snapshot *ops.Snapshot, plan replicas.ElectLeaders) {
	rows := candidatesOf(snapshot, plan)
	table := screen.NewTable("PARTITION", ">BROKER", "STATE", ">LOG END OFFSET", "")
	for _, row := range rows {
		state, remark := screen.Bad.Of("down"), ""
		if row.Up {
			state = screen.Plain.Of("up")
		}
		if row.Elected {
			remark = "new leader"
		} else if row.LastInSync {
			remark = "last in sync"
		}
		table.Row(row.TopicPartition, row.Broker, state, ifRead(row.LogEndOffset, func(end int64) string { return fmt.Sprint(end) }), remark)
	}
	s.out.Table(table)
	switch {
	case slices.ContainsFunc(rows, func(row candidateRow) bool { return row.LastInSync }):
		s.out.Wrapf("  Starting a broker that was last in sync loses nothing. Try that first.")
	case slices.ContainsFunc(rows, func(row candidateRow) bool { return !row.Up }):
		s.out.Wrapf("  A broker that is down may have a longer log. Start it first if you can.")
	}
}
