package view

import (
	"fmt"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
)

// ShowVerification draws how far the cluster matches a plan of total moves.
func (p Page) ShowVerification(v plans.Verification, total int) {
	counts := fmt.Sprintf("%d of %s in place", v.Complete, ops.Count(total, "partition"))
	switch v.Verdict {
	case plans.Complete:
		p.Wrapf("%s %s: %s.", screen.Tick, screen.Good.Of("Complete"), counts)
	case plans.NotCleanedUp:
		p.Wrapf("%s %s: %s, and the plan's throttles are still set. If a kops run set them, runs resume restores what was there before.",
			screen.Caution, screen.Notice.Of("Not cleaned up"), counts)
	case plans.InProgress:
		p.Wrapf("%s %s: %s, %d moving, %d waiting.", screen.Caution, screen.Notice.Of("In progress"), counts, v.Moving, v.Waiting)
	case plans.Unknown:
		p.Wrapf("%s %s: %s, as far as can be seen.", screen.Cross, screen.Bad.Of("Not known to be complete"), counts)
	case plans.Differs:
		p.Wrapf("%s %s: %s.", screen.Cross, screen.Bad.Of("The cluster differs from the plan"), counts)
	}
	for difference := range screen.First(p.Printer, rowsShown, "    ", v.Differences) {
		p.Wrapf("    %s %s", difference.TopicPartition, difference.Detail)
	}
	p.Findings(v.Findings)
}

// MoveList is what reassign list prints.
type MoveList struct {
	Moves []MoveRow       `json:"moves"`
	Lock  *ops.LockHolder `json:"lock,omitzero"`
	// Findings names the brokers that do not say whether they are copying between their directories.
	Findings []ops.Finding `json:"findings,omitempty"`
}

// MoveRow is one move in progress.
type MoveRow struct {
	ops.TopicPartition
	From []ops.BrokerID `json:"from"`
	To   []ops.BrokerID `json:"to"`
	// LogDirs holds, for each of To, the directory that the replica is being copied to, or "any".
	LogDirs     []string `json:"log_dirs,omitempty"`
	Bytes       int64    `json:"bytes"`
	CopiedBytes int64    `json:"copied_bytes"`
	// Throttle is the lowest rate that applies to the move.
	Throttle ops.Rate `json:"throttle,omitzero"`
}

// ShowMoveList draws the moves, and who holds the lock.
func (p Page) ShowMoveList(list MoveList) {
	var copied, total int64
	for _, row := range list.Moves {
		copied, total = copied+row.CopiedBytes, total+row.Bytes
	}
	table := p.NewTable(2*rowsShown, "PARTITION", "FROM", "TO", ">SIZE", "COPIED", "THROTTLE")
	for _, row := range screen.Fit(table, list.Moves) {
		throttle := "none"
		if row.Throttle != 0 {
			throttle = row.Throttle.String()
		}
		destination := ops.Move{To: row.To, LogDirs: row.LogDirs}.Destination()
		done := screen.Bar(float64(row.CopiedBytes)/float64(max(1, row.Bytes)), 8) + " " + ops.Percent(row.CopiedBytes, row.Bytes)
		table.Row(row.TopicPartition, ops.JoinBrokers(row.From), destination, ops.Bytes(row.Bytes), done, throttle)
	}
	switch {
	case len(list.Moves) == 0 && len(list.Findings) > 0:
		p.Wrapf("No partition is moving between brokers on %s. Not every broker says what it copies between its directories.", p.Cluster)
	case len(list.Moves) == 0:
		p.Wrapf("No partition is moving on %s.", p.Cluster)
	default:
		p.Linef("%s moving, with %s of %s copied", ops.Count(len(list.Moves), "partition"), ops.Bytes(copied), ops.Bytes(total))
		p.Table(table)
	}
	p.Findings(list.Findings)
	if list.Lock != nil {
		p.Wrapf("%s.", &ops.LockedError{Holder: *list.Lock})
	}
}

// MoveListOf lists the moves in progress.
func MoveListOf(snapshot *ops.Snapshot) MoveList {
	list := MoveList{Lock: snapshot.Lock, Findings: ops.AllAt(ops.Warn, ops.Unchecked(snapshot, ops.PartDisks))}
	list.Findings = append(list.Findings, ops.UnseenCopies(snapshot, nil)...)
	limits := ops.NewThrottleView(snapshot)
	for _, move := range ops.MovesInProgress(snapshot) {
		row, partition := MoveRow{TopicPartition: move.TopicPartition, From: move.From, To: move.To, LogDirs: move.LogDirs}, move.Lookup(snapshot)
		for _, id := range partition.Adding {
			row.Bytes, row.CopiedBytes = row.Bytes+partition.SizeBytes, row.CopiedBytes+partition.BytesOn(id)
		}
		for _, log := range partition.Logs {
			if log.Future {
				row.Bytes, row.CopiedBytes = row.Bytes+partition.SizeBytes, row.CopiedBytes+log.SizeBytes
			}
		}
		if limit := limits.Of(move); limit != ops.Unlimited {
			row.Throttle = limit
		}
		list.Moves = append(list.Moves, row)
	}
	return list
}
