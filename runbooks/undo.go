package runbooks

import (
	"context"
	"fmt"
	"slices"

	"kops/ops"
)

// KindUndo is the kind of Undo.
var KindUndo = defineProcedure[Undo]("undo")

// CodeNotUndone names what an undo leaves as it is.
var CodeNotUndone = ops.Define("not-undone", ops.Rule{
	Title: "Some changes cannot be taken back", Level: ops.Warn,
	Remedy: "The rest is undone.",
})

// Undo takes a run back: first its other changes, latest first, then its moves.
type Undo struct {
	Run     string      `json:"run"`
	Title   string      `json:"title"`
	Changes ops.Actions `json:"changes,omitempty"`
	Moves   Reassign    `json:"moves"`
	// Kept says what cannot be taken back.
	Kept []string `json:"kept,omitempty"`
}

// undoer is a procedure whose undo needs more care than inverting its actions.
type undoer interface {
	// planUndo is given the plain undo, and may refuse, change or replace it.
	planUndo(ctx context.Context, live ops.Cluster, h *History, plain Undo) (Procedure, error)
}

// PlanUndo plans a run's undo from the journal's earliest before-values. The
// run's own moves must be over on the cluster, as they are after an abort. A
// zero throttle means the run's own.
func PlanUndo(ctx context.Context, cluster ops.Cluster, run *Run, pace Pace) (Procedure, error) {
	h := run.history
	if rate, noted := Recall[ops.Rate](h, rateNote); pace.Throttle == 0 {
		if pace.Throttle = DefaultThrottle; noted {
			pace.Throttle = rate
		}
	}
	undo := Undo{Run: run.Header.ID, Title: run.Header.Title, Moves: Reassign{Pace: pace}}
	moves := map[ops.TopicPartition][2]ops.Move{}
	var logMoves []ops.MoveLog
	for first, last := range h.Changes() {
		switch action := first.Action.(type) {
		case ops.Move:
			moves[action.TopicPartition] = [2]ops.Move{firstOnSameTopic(last), last.Action.(ops.Move)}
		case ops.MoveLog:
			logMoves = append(logMoves, action)
		case ops.SetConfig:
			if !isOwnThrottle(h, action) {
				action.To = last.Action.(ops.SetConfig).To
				undo.Changes = append(undo.Changes, action.Inverse())
			}
		default:
			if inverse := action.Inverse(); inverse != nil {
				undo.Changes = append(undo.Changes, inverse)
			}
		}
	}
	slices.Reverse(undo.Changes)
	if len(moves)+len(logMoves) > 0 {
		s, err := cluster.Observe(ctx, ops.Scope{Parts: ops.PartMoves | ops.PartDisks})
		if err != nil {
			return nil, err
		}
		undo.planMoves(s, moves, logMoves)
	}
	if own, ok := run.Procedure.(undoer); ok {
		return own.planUndo(ctx, cluster, h, undo)
	}
	return undo, nil
}

// firstOnSameTopic returns the earliest move of a partition, leaving aside any of an earlier topic of the same name.
func firstOnSameTopic(attempt *Attempt) ops.Move {
	move := attempt.Action.(ops.Move)
	for earlier := attempt.Previous; earlier != nil && ops.SameTopicID(earlier.Action.(ops.Move).TopicID, move.TopicID); earlier = earlier.Previous {
		move = earlier.Action.(ops.Move)
	}
	return move
}

// planMoves takes each partition's first and last move.
func (u *Undo) planMoves(s *ops.Snapshot, moves map[ops.TopicPartition][2]ops.Move, logMoves []ops.MoveLog) {
	back := map[ops.TopicPartition]*ops.Move{}
	for key, pair := range moves {
		first, last := pair[0], pair[1]
		back[key] = &ops.Move{TopicPartition: key, TopicID: last.TopicID, From: last.To, To: first.From, ChangesFactor: true}
		// A move that never finished left the partition where it began, in some order. Anything else is someone's change.
		if partition := last.Lookup(s); partition != nil && ops.SameBrokers(partition.Replicas, last.From) && (!last.IsReorder() || slices.Equal(partition.Replicas, last.From)) {
			back[key].From = partition.Replicas
		}
	}
	for _, logMove := range logMoves {
		key := logMove.TopicPartition
		if _, partition := s.Partition(key); back[key] == nil && partition != nil {
			back[key] = &ops.Move{TopicPartition: key, From: partition.Replicas, To: partition.Replicas}
		}
		if move := back[key]; move != nil && slices.Contains(move.To, logMove.Broker) {
			if move.LogDirs == nil {
				move.LogDirs = slices.Repeat([]string{ops.AnyDir}, len(move.To))
			}
			move.LogDirs[slices.Index(move.To, logMove.Broker)] = logMove.From
		}
	}
	for _, move := range back {
		if move.Lookup(s) == nil {
			u.Kept = append(u.Kept, fmt.Sprintf("topic %s has been deleted since", move.Topic))
		} else if !move.IsComplete(s) {
			u.Moves.Moves = append(u.Moves.Moves, *move)
		}
	}
	slices.Sort(u.Kept)
	u.Kept = slices.Compact(u.Kept)
	slices.SortFunc(u.Moves.Moves, func(a, b ops.Move) int { return a.Compare(b.TopicPartition) })
}

// Kind implements Procedure.
func (Undo) Kind() Kind { return KindUndo }

// Brief implements Procedure.
func (u Undo) Brief() Brief {
	brief := Brief{Title: "Undo: " + u.Title, Scope: ops.ScopeOf(u.Changes)}
	if len(u.Moves.Moves) > 0 {
		brief.Scope, brief.Exclusive = brief.Scope.Union(ReassignScope), true
	}
	return brief
}

// Preflight implements Procedure.
func (u Undo) Preflight(s *ops.Snapshot) []ops.Finding {
	changes := slices.DeleteFunc(slices.Clone(u.Changes), func(action ops.Action) bool { return action.Holds(s) })
	findings := ops.Guard(s, changes, ops.Job{})
	for _, kept := range u.Kept {
		findings = append(findings, CodeNotUndone.On(kept, "%s", kept))
	}
	if len(u.Moves.Moves) > 0 {
		findings = append(findings, u.Moves.Preflight(uncordoned(s, ops.Only[ops.SetConfig](changes)))...)
	}
	return findings
}

// uncordoned returns the cluster as the moves will find it, once the undo has lifted its run's cordons.
func uncordoned(s *ops.Snapshot, changes []ops.SetConfig) *ops.Snapshot {
	after := *s
	after.Brokers = slices.Clone(s.Brokers)
	for _, change := range changes {
		if broker := after.Broker(change.Resource.Broker()); change.Key == ops.CordonKey && broker != nil {
			broker.Cordoned = ops.SameValue(change.To, new("*"))
		}
	}
	return &after
}

// Steps implements Procedure.
func (u Undo) Steps() []Step {
	var steps []Step
	if len(u.Changes) > 0 {
		steps = append(steps, Ensure("restore", "Restore earlier values", u.Changes))
	}
	if len(u.Moves.Moves) > 0 {
		steps = append(steps, u.Moves.Steps()...)
	}
	return steps
}

// CanUndo reports whether the run has done anything that an undo could take back.
func (r *Run) CanUndo() bool {
	for first := range r.history.Changes() {
		change, isConfig := first.Action.(ops.SetConfig)
		if first.Action.Inverse() != nil && r.Header.Kind != KindCancel && (!isConfig || !isOwnThrottle(r.history, change)) {
			return true
		}
	}
	return false
}

// isOwnThrottle tells the throttles that a reassignment restores by itself.
func isOwnThrottle(h *History, change ops.SetConfig) bool {
	return ops.IsThrottleKey(change.Key) && h.notes[baselineNote+change.Resource.String()] != nil
}

// Verify implements Procedure.
func (u Undo) Verify(s *ops.Snapshot, h *History) []ops.Finding {
	return append(notShownBy(s, u.Changes...), u.Moves.Verify(s, h)...)
}
