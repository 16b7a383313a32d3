package main

import (
	"errors"
	"fmt"
	"time"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/ops/sim"
	"kops/plans"
	"kops/runbooks/engine"
)

var verifyCommand = command{
	path: "reassign verify", summary: "Compare the cluster with a plan, and change nothing",
	about:   "Exits 0 when complete, 4 when in progress or not yet cleaned up, and 1 when the cluster differs.",
	example: "reassign verify --plan plan.json --wait",
	flags:   []flagSpec{planFlag, {name: "wait", kind: switchFlag, usage: "follow the moves to their end"}, preserveThrottlesFlag},
	run:     verify,
}

var listCommand = command{
	path: "reassign list", summary: "Show the moves in progress, whoever began them",
	example: "reassign list --bootstrap-server kafka-1:9092",
	run:     listMoves,
}

func verify(s *session) error {
	plan, err := s.readPlan()
	if err != nil {
		return err
	}
	return s.verifyPlan(plan)
}

func (s *session) verifyPlan(plan plans.Reassignment) error {
	result, err := s.followPlan(plan)
	if err != nil {
		return err
	}
	if err := show(s, result, func() { s.showVerification(result, len(plan.Moves)) }); err != nil {
		return err
	}
	switch {
	case result.Verdict == plans.Differs || ops.AnyBlocks(result.Findings):
		return exitFailed
	case result.Verdict != plans.Complete:
		return exitUnfinished
	}
	return nil
}

// followPlan verifies once, or with --wait for as long as anything is at work on the plan.
func (s *session) followPlan(plan plans.Reassignment) (plans.Verification, error) {
	defer s.log.ClearStatus()
	for idleLooks, doubted := 0, false; ; {
		snapshot, err := s.observe(plans.VerifyScope)
		if err != nil {
			return plans.Verification{}, err
		}
		if wrong := engine.CheckCluster(snapshot, plan.ClusterID); wrong != nil {
			return plans.Verification{}, errors.New(wrong[0].Detail)
		}
		result := plan.Verify(snapshot)
		// Nobody will ever start the broker that a simulated move is waiting for.
		simulated, isSimulated := s.connection.cluster.(*sim.Cluster)
		if idleLooks++; (result.Moving > 0 || snapshot.Lock != nil) && (!isSimulated || !simulated.IsAtRest()) {
			idleLooks = 0
		}
		// Metadata trails the controller, so a difference that could be its doing must show twice.
		doubted = !doubted && !isSimulated && result.Verdict == plans.Differs && (result.MayBeStale || s.has("wait"))
		if !doubted && (!s.has("wait") || result.Verdict == plans.Complete || result.Verdict == plans.Differs || idleLooks > 2) {
			return result, nil
		}
		s.log.Status(fmt.Sprintf("%d of %d in place, %d moving", result.Complete, len(plan.Moves), result.Moving))
		if err := s.connection.cluster.Wait(s.ctx, time.Second); err != nil {
			return result, err
		}
	}
}

func (s *session) showVerification(v plans.Verification, total int) {
	counts := fmt.Sprintf("%d of %s in place", v.Complete, ops.Count(total, "partition"))
	switch v.Verdict {
	case plans.Complete:
		s.out.Wrapf("%s %s: %s.", screen.Tick, screen.Good.Of("Complete"), counts)
	case plans.NotCleanedUp:
		s.out.Wrapf("%s %s: %s, and the plan's throttles are still set. If a kops run set them, runs resume restores what was there before.", screen.Caution, screen.Notice.Of("Not cleaned up"), counts)
	case plans.InProgress:
		s.out.Wrapf("%s %s: %s, %d moving, %d waiting.", screen.Caution, screen.Notice.Of("In progress"), counts, v.Moving, v.Waiting)
	case plans.Unknown:
		s.out.Wrapf("%s %s: %s, as far as can be seen.", screen.Cross, screen.Bad.Of("Not known to be complete"), counts)
	case plans.Differs:
		s.out.Wrapf("%s %s: %s.", screen.Cross, screen.Bad.Of("The cluster differs from the plan"), counts)
	}
	shown := s.out.Shown(len(v.Differences), rowsShown)
	for _, difference := range v.Differences[:shown] {
		s.out.Wrapf("    %s %s", difference.TopicPartition, difference.Detail)
	}
	s.out.More("    ", len(v.Differences)-shown)
	s.out.Findings(v.Findings)
}

type moveList struct {
	Moves []moveRow       `json:"moves"`
	Lock  *ops.LockHolder `json:"lock,omitzero"`
	// Findings names the brokers that do not say whether they are copying between their directories.
	Findings []ops.Finding `json:"findings,omitempty"`
}

type moveRow struct {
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

func listMoves(s *session) error {
	snapshot, err := s.observe(ops.Scope{Parts: plans.VerifyScope.Parts, Topics: []string{}})
	if err != nil {
		return err
	}
	if unseen := ops.Unchecked(snapshot, ops.PartMoves); len(unseen) > 0 {
		return errors.New(unseen[0].Detail)
	}
	list := moveList{Lock: snapshot.Lock, Findings: ops.AllAt(ops.Warn, ops.Unchecked(snapshot, ops.PartDisks))}
	limits := ops.NewThrottleView(snapshot)
	for _, move := range ops.MovesInProgress(snapshot) {
		row, partition := moveRow{TopicPartition: move.TopicPartition, From: move.From, To: move.To, LogDirs: move.LogDirs}, move.Lookup(snapshot)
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
	return show(s, list, func() { s.showMoveList(list) })
}

func (s *session) showMoveList(list moveList) {
	var copied, total int64
	table, shown := screen.NewTable("PARTITION", "FROM", "TO", ">SIZE", "COPIED", "THROTTLE"), s.out.Shown(len(list.Moves), 2*rowsShown)
	for i, row := range list.Moves {
		copied, total = copied+row.CopiedBytes, total+row.Bytes
		throttle := "none"
		if row.Throttle != 0 {
			throttle = row.Throttle.String()
		}
		if i < shown {
			done := screen.Bar(float64(row.CopiedBytes)/float64(max(1, row.Bytes)), 8) + " " + ops.Percent(row.CopiedBytes, row.Bytes)
			table.Row(row.TopicPartition, ops.JoinBrokers(row.From), ops.Move{To: row.To, LogDirs: row.LogDirs}.Destination(), ops.Bytes(row.Bytes), done, throttle)
		}
	}
	switch {
	case len(list.Moves) == 0 && len(list.Findings) > 0:
		s.out.Wrapf("No partition is moving between brokers on %s. Not every broker says what it copies between its directories.", s.connection.name())
	case len(list.Moves) == 0:
		s.out.Wrapf("No partition is moving on %s.", s.connection.name())
	default:
		s.out.Linef("%s moving, with %s of %s copied", ops.Count(len(list.Moves), "partition"), ops.Bytes(copied), ops.Bytes(total))
		s.out.Table(table)
		s.out.More("  ", len(list.Moves)-shown)
	}
	s.out.Findings(list.Findings)
	if list.Lock != nil {
		s.out.Wrapf("%s.", &ops.LockedError{Holder: *list.Lock})
	}
}
