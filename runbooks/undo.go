package runbooks

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

// KindUndo is the kind of Undo.
const KindUndo engine.Kind = "undo"

// Undo takes a run back: first its other changes, latest first, then its moves.
type Undo struct {
	Run     string            `json:"run"`
	Title   string            `json:"title"`
	Changes ops.Actions       `json:"changes,omitempty"`
	Moves   replicas.Reassign `json:"moves"`
	// Kept says what cannot be taken back.
	Kept []string `json:"kept,omitempty"`
}

// PlanUndo plans a run's undo from the journal's earliest before-values. The
// run's own moves must be over on the cluster, as they are after an abort. A
// zero throttle means the run's own.
func PlanUndo(ctx context.Context, cluster ops.Cluster, run *engine.Run, pace replicas.Pace) (engine.Procedure, error) {
	h := run.History()
	pace.Throttle = cmp.Or(pace.Throttle, replicas.LastRate(h))
	undo := Undo{Run: run.Header.ID, Title: run.Header.Title, Moves: replicas.Reassign{Pace: pace}}
	moves := map[ops.TopicPartition][2]ops.Move{}
	var logMoves []ops.MoveLog
	for first, last := range h.Changes() {
		switch action := first.Action.(type) {
		case ops.Move:
			moves[action.TopicPartition] = [2]ops.Move{replicas.FirstOnSameTopic(last), last.Action.(ops.Move)}
		case ops.MoveLog:
			logMoves = append(logMoves, action)
		case ops.SetConfig:
			if !replicas.IsOwnThrottle(h, action) {
				action.To = last.Action.(ops.SetConfig).To
				// An abort's own restoring write may never have landed.
				if value, left := h.Unreverted(action.Resource, action.Key, action.From); left {
					action.To = value
				}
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
	own := run.Procedure.Cleanup().Undo
	if own == nil {
		return undo, nil
	}
	inverses := engine.Inverses{RunID: undo.Run, Title: undo.Brief().Title, Actions: undo.Changes, Kept: undo.Kept}
	if replacement, err := own(ctx, cluster, h, &inverses); replacement != nil || err != nil {
		return replacement, err
	}
	undo.Changes, undo.Kept = inverses.Actions, inverses.Kept
	return undo, nil
}

// planMoves takes each partition's first and last move.
func (u *Undo) planMoves(s *ops.Snapshot, moves map[ops.TopicPartition][2]ops.Move, logMoves []ops.MoveLog) {
	back := map[ops.TopicPartition]*ops.Move{}
	for key, pair := range moves {
		first, last := pair[0], pair[1]
		back[key] = &ops.Move{TopicPartition: key, TopicID: last.TopicID, From: last.To, To: first.From, ChangesFactor: true}
		// A move that never finished left the partition where it began, in some order. Anything else is someone's change.
		if partition := last.Lookup(s); partition != nil && ops.SameBrokers(partition.Replicas, last.From) &&
			(!last.IsReorder() || slices.Equal(partition.Replicas, last.From)) {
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
func (Undo) Kind() engine.Kind { return KindUndo }

// Brief implements Procedure.
func (u Undo) Brief() engine.Brief {
	brief := engine.Brief{Title: "Undo: " + u.Title, Scope: ops.ScopeOf(u.Changes), Empties: u.Moves.EmptiedBrokers}
	if len(u.Moves.Moves) > 0 {
		brief.Scope, brief.Exclusive = brief.Scope.Union(replicas.ReassignScope), true
	}
	return brief
}

// Preflight implements Procedure.
func (u Undo) Preflight(s *ops.Snapshot) []ops.Finding {
	changes := slices.DeleteFunc(slices.Clone(u.Changes), func(action ops.Action) bool { return action.Holds(s) })
	findings := ops.Guard(s, changes, ops.Job{})
	for _, kept := range u.Kept {
		findings = append(findings, engine.CodeNotUndone.On(kept, "%s", kept))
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
func (u Undo) Steps() []engine.Step {
	var steps []engine.Step
	if len(u.Changes) > 0 {
		steps = append(steps, engine.Ensure("restore", "Restore earlier values", u.Changes))
	}
	if len(u.Moves.Moves) > 0 {
		steps = append(steps, u.Moves.Steps()...)
	}
	return steps
}

// CanUndo reports whether the run has done anything that an undo could take back.
func CanUndo(r *engine.Run) bool {
	for first := range r.History().Changes() {
		change, isConfig := first.Action.(ops.SetConfig)
		if first.Action.Inverse() != nil && r.Header.Kind != replicas.KindCancel && (!isConfig || !replicas.IsOwnThrottle(r.History(), change)) {
			return true
		}
	}
	return false
}

// Verify implements Procedure.
func (u Undo) Verify(s *ops.Snapshot, h *engine.History) []ops.Finding {
	return append(engine.NotShownBy(s, u.Changes...), u.Moves.Verify(s, h)...)
}

// Reach implements Procedure.
func (Undo) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (u Undo) CheckPlan() error {
	return cmp.Or(engine.CheckEach("changes", u.Changes, checkPlainUndo), u.Moves.CheckPlan())
}

// CheckLive implements Procedure.
func (Undo) CheckLive(context.Context, ops.Cluster, engine.Review) ([]ops.Finding, error) {
	return nil, nil
}

// Cleanup implements Procedure.
func (u Undo) Cleanup() engine.Cleanup { return u.Moves.Cleanup() }

// checkPlainUndo keeps to cordons and throttles. Other settings and offsets are undone by a procedure of their own kind.
func checkPlainUndo(action ops.Action) error {
	change, isConfig := action.(ops.SetConfig)
	if !isConfig {
		return fmt.Errorf("an undo cannot %s here", action)
	}
	return engine.OnlyKeys(func(key string) bool { return key == ops.CordonKey || ops.IsThrottleKey(key) })(change)
}
