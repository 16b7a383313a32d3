package runbooks

import (
	"slices"

	"kops/ops"
)

// Verify implements Procedure.
func (r Reassign) Verify(s *ops.Snapshot, _ *History) []ops.Finding { return misplaced(s, r.Moves) }

// misplaced finds the partitions that are not where their moves end. A topic that has been deleted was reported when it went.
func misplaced(s *ops.Snapshot, moves []ops.Move) []ops.Finding {
	var findings []ops.Finding
	for _, move := range moves {
		if move.Lookup(s) != nil && !move.IsComplete(s) {
			findings = append(findings, CodeNotAsPlanned.OnPartition(move.TopicPartition, "%s", move.Shortfall(s)))
		}
	}
	return findings
}

// Verify implements Procedure.
func (c Cancel) Verify(s *ops.Snapshot, h *History) []ops.Finding {
	return notShownBy(s, slices.Concat(cancellations(c.Moves), logCancellations(s, h, c.Moves))...)
}

// Verify implements Procedure. A new rate promises nothing lasting, since the run that drives the moves restores its own.
func (t Throttle) Verify(s *ops.Snapshot, _ *History) []ops.Finding {
	if t.Rate != 0 {
		return nil
	}
	return notShownBy(s, t.Changes...)
}

// Verify implements Procedure.
func (u Undo) Verify(s *ops.Snapshot, h *History) []ops.Finding {
	return append(notShownBy(s, u.Changes...), u.Moves.Verify(s, h)...)
}

// Verify implements Procedure. An election that cannot be held is passed over, with a warning.
func (e ElectLeaders) Verify(s *ops.Snapshot, _ *History) []ops.Finding {
	if len(e.Unclean) > 0 {
		return append(notShownBy(s, e.Unclean...), misplaced(s, e.ordersRestored())...)
	}
	findings := misplaced(s, e.Reorders)
	for _, elect := range e.Elections {
		_, partition := s.Partition(elect.TopicPartition)
		switch {
		case partition == nil || elect.Holds(s):
		case elect.IsPossible(s) && !partition.IsMoving():
			findings = append(findings, CodeNotAsPlanned.OnPartition(elect.TopicPartition, "is led by broker %d, not %d", partition.Leader, elect.To))
		case slices.Contains(e.AwayFrom, partition.Leader):
			findings = append(findings, CodeNotAsPlanned.OnPartition(elect.TopicPartition, "is still led by broker %d", partition.Leader))
		default:
			findings = append(findings, ops.AllAt(ops.Warn, ops.Guard(s, []ops.Action{elect}, ops.Job{}))...)
		}
	}
	return findings
}

// Verify implements Procedure.
func (d Decommission) Verify(s *ops.Snapshot, _ *History) []ops.Finding { return nil }

// Verify implements Procedure.
func (r Restart) Verify(s *ops.Snapshot, _ *History) []ops.Finding { return nil }

// Verify implements Procedure.
func (f Finalize) Verify(s *ops.Snapshot, _ *History) []ops.Finding {
	return notShownBy(s, f.Features...)
}

// Verify implements Procedure.
func (c Configure) Verify(s *ops.Snapshot, _ *History) []ops.Finding {
	return notShownBy(s, c.Changes...)
}

// Verify implements Procedure.
func (n NewTopic) Verify(s *ops.Snapshot, _ *History) []ops.Finding { return notShownBy(s, n.Create) }

// Verify implements Procedure.
func (g GrowTopic) Verify(s *ops.Snapshot, _ *History) []ops.Finding { return notShownBy(s, g.Add) }

// Verify implements Procedure.
func (r ResetOffsets) Verify(s *ops.Snapshot, h *History) []ops.Finding {
	var findings []ops.Finding
	for _, change := range r.Changes {
		switch now, known := change.Found(s); {
		case !known:
			findings = append(findings, change.Finding(CodeNotAsPlanned, "cannot be read back"))
		case !ops.SamePosition(now, change.To) && landed(h.Last(change.CommitOffset), now) == nil:
			findings = append(findings, change.Finding(CodeNotAsPlanned, "is at %s, not %s", ops.ShowPosition(now), ops.ShowPosition(change.To)))
		}
	}
	return findings
}

// Verify implements Procedure. No snapshot shows a replay: its proof is the acknowledgement of each batch.
func (Replay) Verify(*ops.Snapshot, *History) []ops.Finding { return nil }

// Verify implements Procedure. Only the operator knows what the command is to do.
func (Exec) Verify(*ops.Snapshot, *History) []ops.Finding { return nil }

// Verify implements Procedure. Each of a window's steps is verified as a run of its own.
func (Window) Verify(*ops.Snapshot, *History) []ops.Finding { return nil }
