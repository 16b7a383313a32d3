package view

import (
	"fmt"
	"slices"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/runbooks/replicas"
)

func (p Page) showElections(snapshot *ops.Snapshot, plan replicas.ElectLeaders) {
	if len(plan.Unclean) > 0 {
		p.showUncleanElections(snapshot, plan)
		return
	}
	usage, gained := ops.Usage(snapshot), map[ops.BrokerID]int{}
	for _, elect := range plan.Elections {
		if _, partition := snapshot.Partition(elect.TopicPartition); partition != nil && snapshot.IsUp(elect.To) && slices.Contains(partition.ISR, elect.To) {
			gained[partition.Leader]--
			gained[elect.To]++
		}
	}
	table := p.NewTable(brokersShown, ">BROKER", ">LEADERS")
	for _, broker := range screen.Fit(table, snapshot.Brokers) {
		table.Row(broker.ID, change(usage[broker.ID].Leaders, usage[broker.ID].Leaders+gained[broker.ID]))
	}
	p.Table(table)
	if p.Verbose {
		p.showActions(slices.Concat(ops.Batch(plan.Reorders), ops.Batch(plan.Elections)))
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

func (p Page) showUncleanElections(snapshot *ops.Snapshot, plan replicas.ElectLeaders) {
	rows := candidatesOf(snapshot, plan)
	table := p.NewTable(screen.AllRows, "PARTITION", ">BROKER", "STATE", ">LOG END OFFSET", "")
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
	p.Table(table)
	switch {
	case slices.ContainsFunc(rows, func(row candidateRow) bool { return row.LastInSync }):
		p.Wrapf("  Starting a broker that was last in sync loses nothing. Try that first.")
	case slices.ContainsFunc(rows, func(row candidateRow) bool { return !row.Up }):
		p.Wrapf("  A broker that is down may have a longer log. Start it first if you can.")
	}
}

func electionsPreview(plan replicas.ElectLeaders, snapshot *ops.Snapshot) Preview {
	preview := Preview{draw: func(p Page) { p.showElections(snapshot, plan) }}
	if len(plan.Unclean) > 0 {
		preview.details = detailsOf(uncleanDetails{candidatesOf(snapshot, plan)})
	}
	return preview
}
