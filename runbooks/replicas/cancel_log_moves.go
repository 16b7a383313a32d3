package replicas

import (
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
)

// logCancellations returns what stops these moves' copies between directories, as far as they are still under way.
func logCancellations(s *ops.Snapshot, h *engine.History, moves []ops.Move) []ops.Action {
	var cancels []ops.Action
	for _, move := range moves {
		partition := move.Lookup(s)
		for _, id := range move.To {
			if partition == nil || move.DirOn(id) == "" || partition.FutureLog(id) == nil || partition.DirOn(id) == "" {
				continue
			}
			cancel := ops.CancelLogMove{TopicPartition: move.TopicPartition, Broker: id, Dir: partition.DirOn(id)}
			// A cancellation that arrives just after the copy has ended begins a copy back, which is cancelled in turn.
			cancelledBefore := h != nil && h.Last(cancel) != nil
			if partition.FutureLog(id).Dir == move.DirOn(id) || cancelledBefore {
				cancels = append(cancels, cancel)
			}
		}
	}
	return cancels
}

// cancelLogMovesStep is done when no live broker shows a copy of these moves.
func cancelLogMovesStep(id string, moves []ops.Move) engine.Step {
	scope := ops.Scope{Parts: ops.PartDisks | ops.PartBrokerConfigs, Topics: topicsOf(moves)}
	next := func(s *ops.Snapshot, h *engine.History) engine.Decision {
		d := engine.Decision{Start: logCancellations(s, h, moves)}
		unread := unseenCopies(s, moves)
		d.Findings = unread
		if len(d.Start) > 0 {
			d.Findings = nil // what can be cancelled goes first
		}
		d.Done = len(d.Start) == 0 && !h.Blocks(unread)
		return d
	}
	return engine.Step{ID: id, Title: "Cancel moves between directories", Scope: engine.FixedScope(scope), Next: next}
}

// unseenCopies finds the brokers that may be copying for these moves, and do not say.
func unseenCopies(s *ops.Snapshot, moves []ops.Move) []ops.Finding {
	var findings []ops.Finding
	for _, move := range moves {
		partition := move.Lookup(s)
		if partition == nil {
			continue
		}
		for _, id := range move.UnseenDirs(s, partition) {
			switch {
			case !slices.Contains(partition.Replicas, id):
			case !s.IsUp(id):
				finding := ops.CodeTargetDown.OnPartition(move.TopicPartition, "may go on moving to %s once broker %d is back", move.DirOn(id), id)
				findings = append(findings, finding.At(ops.Warn).WithRemedy("Its throttle stays. When it is back, run kops reassign cancel."))
			case len(s.Broker(id).LogDirs) == 0:
				findings = append(findings, ops.CodeUnchecked.On("disks/"+id.String(),
					"broker %d does not say whether it is copying %s", id, move.TopicPartition))
			}
		}
	}
	return findings
}

// attemptedLogMoves returns the changes of directory that a run has asked for, each as a move of one replica.
func attemptedLogMoves(h *engine.History) []ops.Move {
	var moves []ops.Move
	for _, last := range h.Changes() {
		if move, isLogMove := last.Action.(ops.MoveLog); isLogMove {
			broker := []ops.BrokerID{move.Broker}
			moves = append(moves, ops.Move{TopicPartition: move.TopicPartition, From: broker, To: broker, LogDirs: []string{move.To}})
		}
	}
	return moves
}
