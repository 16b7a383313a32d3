package replicas

import (
	"context"
	"slices"
	"strings"

	"kops/ops"
	"kops/runbooks/engine"
)

// KindCancel is the kind of Cancel.
const KindCancel engine.Kind = "cancel"

// CodeOrderUnknown warns that a cancelled partition's replica order is a guess.
var CodeOrderUnknown = ops.Define("order-unknown", ops.Rule{
	Title: "The original replica order is not known", Level: ops.Warn,
	Remedy: "Kafka does not keep it, so the current leader is put first. To restore it exactly, pass the kops plan with --plan.",
})

// CancelScope is what planning a Cancel reads.
var CancelScope = ops.Scope{Parts: ops.PartMoves | ops.PartDisks | ops.PartTopicConfigs | ops.PartBrokerConfigs | ops.PartLock}

// Cancel stops moves in progress, and gives the partitions their replica order back.
type Cancel struct {
	// Moves holds each move as it was begun.
	Moves []ops.Move `json:"moves"`
	// Guessed lists the partitions whose From is in an order that was not on record.
	Guessed []ops.TopicPartition `json:"guessed,omitempty"`
}

// PlanCancel plans to cancel moves in progress. It takes each partition's
// original order from the first record of that move among known.
func PlanCancel(s *ops.Snapshot, moving, known []ops.Move) Cancel {
	records := map[ops.TopicPartition][]ops.Move{}
	for _, move := range known {
		records[move.TopicPartition] = append(records[move.TopicPartition], move)
	}
	var cancel Cancel
	for _, move := range moving {
		if move.IsReorder() { // only its directories are changing
			cancel.Moves = append(cancel.Moves, move)
			continue
		}
		candidates := records[move.TopicPartition]
		if i := slices.IndexFunc(candidates, func(record ops.Move) bool {
			return ops.SameBrokers(record.From, move.From) && ops.SameBrokers(record.To, move.To)
		}); i >= 0 {
			move.From = candidates[i].From
		} else if leader := []ops.BrokerID{move.Lookup(s).Leader}; len(move.From) > 1 {
			if slices.Contains(move.From, leader[0]) {
				move.From = slices.Concat(leader, ops.Without(move.From, leader))
			}
			cancel.Guessed = append(cancel.Guessed, move.TopicPartition)
		}
		cancel.Moves = append(cancel.Moves, move)
	}
	return cancel
}

// Kind implements Procedure.
func (Cancel) Kind() engine.Kind { return KindCancel }

// Brief implements Procedure.
func (c Cancel) Brief() engine.Brief {
	return engine.Brief{Title: "Cancel " + ops.Count(len(c.Moves), "move"), Scope: CancelScope, Rescue: true}
}

// Preflight implements Procedure.
func (c Cancel) Preflight(s *ops.Snapshot) []ops.Finding {
	findings := ops.Guard(s, slices.Concat(cancellations(c.Moves), logCancellations(s, nil, c.Moves)), ops.Job{})
	findings = append(findings, ops.AllAt(ops.Warn, ops.Unchecked(s, ops.PartDisks))...)
	for _, key := range c.Guessed {
		findings = append(findings, CodeOrderUnknown.OnPartition(key, "was not moved by a run or a plan that kops can see"))
	}
	return findings
}

// Steps implements Procedure.
func (c Cancel) Steps() []engine.Step {
	steps := cancelSteps("", c.Moves)
	if slices.ContainsFunc(c.Moves, func(move ops.Move) bool { return move.LogDirs != nil }) {
		steps = append(steps, cancelLogMovesStep("cancel-log-moves", c.Moves))
	}
	return steps
}

func cancellations(moves []ops.Move) []ops.Action {
	actions := make([]ops.Action, len(moves))
	for i, move := range moves {
		actions[i] = ops.CancelMove{TopicPartition: move.TopicPartition, Target: move.To}
	}
	return actions
}

// cancelSteps leaves alone any of the moves that has finished meanwhile.
func cancelSteps(prefix string, moves []ops.Move) []engine.Step {
	reorder := engine.Batches{
		ID: prefix + "restore-order", Title: "Restore the replica order", Size: mostInFlight,
		Scope: ops.Scope{Parts: ops.PartMoves | ops.PartDisks, Topics: topicsOf(moves)},
		Plan: func(s *ops.Snapshot, _ *engine.History) ([]ops.Action, []ops.Finding) {
			var reorders []ops.Action
			var skipped []ops.Finding
			for _, move := range moves {
				partition := move.Lookup(s)
				if partition == nil || move.IsReorder() || !ops.SameBrokers(partition.Replicas, move.From) || slices.Equal(partition.Replicas, move.From) {
					continue
				}
				// Kafka rejects a list that names a cordoned broker, and that must not hold up a rescue.
				reorder := ops.Move{TopicPartition: move.TopicPartition, TopicID: move.TopicID, From: partition.Replicas, To: move.From}
				if findings := ops.Guard(s, []ops.Action{reorder}, ops.Job{}); ops.AnyBlocks(findings) {
					skipped = append(skipped, findings...)
				} else {
					reorders = append(reorders, reorder)
				}
			}
			return reorders, ops.AllAt(ops.Warn, skipped)
		},
		Skip: isTopicGone,
	}
	return []engine.Step{awaitReverts(engine.Ensure(prefix+"cancel", "Cancel moves", cancellations(moves)), moves), reorder.Step()}
}

// awaitReverts keeps a step going while a partition still shows both its old
// and its new replicas: ZooKeeper cancels by moving back, and metadata lags.
func awaitReverts(step engine.Step, moves []ops.Move) engine.Step {
	cancel, scope := step.Next, ops.Scope{Parts: ops.PartMoves | ops.PartTopicConfigs, Topics: topicsOf(moves)}
	step.Scope = engine.FixedScope(scope)
	step.Next = func(s *ops.Snapshot, h *engine.History) engine.Decision {
		d := cancel(s, h)
		if d.Done && slices.ContainsFunc(moves, func(move ops.Move) bool {
			partition := move.Lookup(s)
			return partition != nil && len(partition.Replicas) > max(len(move.From), len(move.To)) &&
				h.Last(ops.CancelMove{TopicPartition: move.TopicPartition}) != nil
		}) {
			d.Done, d.Again = false, false
		}
		return d
	}
	return step
}

// AttemptedMoves returns the last move that a run attempted on each partition, leaving aside an abort's.
func AttemptedMoves(h *engine.History) []ops.Move {
	var moves []ops.Move
	for _, last := range h.Changes() {
		for last.Previous != nil && strings.HasPrefix(last.Step, engine.AbortPrefix) {
			last = last.Previous
		}
		move, isMove := last.Action.(ops.Move)
		if !isMove {
			continue
		}
		// A move that was cancelled and begun again starts from an order that Kafka made up.
		if earliest := FirstOnSameTopic(last); slices.Equal(earliest.To, move.To) {
			move.From = earliest.From
		}
		moves = append(moves, move)
	}
	slices.SortFunc(moves, func(a, b ops.Move) int { return a.Compare(b.TopicPartition) })
	return moves
}

// Verify implements Procedure.
func (c Cancel) Verify(s *ops.Snapshot, h *engine.History) []ops.Finding {
	return engine.NotShownBy(s, slices.Concat(cancellations(c.Moves), logCancellations(s, h, c.Moves))...)
}

// Reach implements Procedure. The plan names its moves, so no other topic matters.
func (Cancel) Reach() ops.Reach { return ops.VisibleTopics }

// CheckPlan implements Procedure.
func (c Cancel) CheckPlan() error { return engine.CheckEach("moves", c.Moves, checkMove) }

// CheckLive implements Procedure.
func (Cancel) CheckLive(context.Context, ops.Cluster, engine.Review) ([]ops.Finding, error) {
	return nil, nil
}

// Cleanup implements Procedure.
func (Cancel) Cleanup() engine.Cleanup { return engine.Cleanup{} }
