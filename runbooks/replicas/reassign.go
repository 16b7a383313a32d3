// Package replicas holds the procedures that move replicas and leaders: reassignments, throttles, cancellations and elections.
package replicas

import (
	"cmp"
	"context"
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

// KindReassign is the kind of Reassign.
const KindReassign engine.Kind = "reassign"

// ReassignScope is what planning and reviewing a reassignment read.
var ReassignScope = ops.Scope{Parts: MoveParts | ops.PartWriteRates | ops.PartQuorum | ops.PartControllers | ops.PartLock}

// electionsAtOnce paces elections, since clients must find each new leader.
const electionsAtOnce = 500

// Reassign moves replicas under a throttle, restores the throttles, and elects the preferred leaders.
type Reassign struct {
	Pace  Pace       `json:"pace"`
	Moves []ops.Move `json:"moves"`
}

// Kind implements Procedure.
func (Reassign) Kind() engine.Kind { return KindReassign }

// Brief implements Procedure.
func (r Reassign) Brief() engine.Brief {
	return engine.Brief{Title: "Reassign " + ops.Count(len(r.Moves), "partition"), Scope: ReassignScope, Exclusive: true, Empties: r.EmptiedBrokers}
}

// Preflight implements Procedure.
func (r Reassign) Preflight(s *ops.Snapshot) []ops.Finding {
	moves := slices.DeleteFunc(slices.Clone(r.Moves), func(move ops.Move) bool { return move.IsComplete(s) })
	actions := make([]ops.Action, 0, len(moves))
	for _, move := range moves {
		if !move.Holds(s) {
			actions = append(actions, move)
		}
		if partition := move.Lookup(s); partition != nil {
			actions = append(actions, ops.Batch(move.LogMoves(partition))...)
		}
	}
	return slices.Concat(ops.Guard(s, actions, ops.NewJob(moves)), r.Pace.check(s, moves), checkLeftovers(s, moves))
}

// Steps implements Procedure.
func (r Reassign) Steps() []engine.Step {
	throttles := NewThrottler(r.Pace)
	return []engine.Step{
		NewMover(r.Moves, throttles).step("move", "Move replicas"),
		throttles.releaseStep("restore-throttles"),
		ElectAfter("elect", r.Moves),
	}
}

// ElectAfter returns the step that elects the preferred leaders of the partitions that these moves changed.
func ElectAfter(id string, moves []ops.Move) engine.Step {
	job := ops.NewJob(moves)
	return ElectPreferred(id, ops.Scope{Topics: topicsOf(moves)}, func(_ *engine.History, elect ops.Elect) bool {
		_, moved := job.Moves[elect.TopicPartition]
		return moved
	}).Step()
}

// ElectPreferred returns the step that hands the chosen partitions to their
// preferred leaders. One whose preferred replica is out of sync is reported and left.
func ElectPreferred(id string, scope ops.Scope, chosen func(*engine.History, ops.Elect) bool) engine.Batches {
	scope.Parts |= ops.PartMoves
	return engine.Batches{
		ID: id, Title: "Elect preferred leaders", Scope: scope, Size: electionsAtOnce,
		Plan: func(s *ops.Snapshot, h *engine.History) ([]ops.Action, []ops.Finding) {
			var elections []ops.Action
			for topic, partition := range s.Partitions() {
				if elect, needed := ops.PreferredElection(topic, partition); needed && chosen(h, elect) {
					elections = append(elections, elect)
				}
			}
			return elections, ops.AllAt(ops.Warn, ops.Guard(s, elections, ops.Job{}))
		},
		Skip: func(s *ops.Snapshot, _ *engine.History, action ops.Action) bool {
			return !action.(ops.Elect).IsPossible(s)
		},
	}
}

// ReorderStep returns the step that changes the order of replicas, which copies nothing.
func ReorderStep(id, title string, reorders []ops.Move) engine.Step {
	change := engine.OneBatch(id, title, ops.Batch(reorders))
	change.Size, change.Skip = mostInFlight, isTopicGone
	return change.Step()
}

func isTopicGone(s *ops.Snapshot, _ *engine.History, move ops.Action) bool {
	return move.(ops.Move).Lookup(s) == nil
}

// Verify implements Procedure.
func (r Reassign) Verify(s *ops.Snapshot, _ *engine.History) []ops.Finding {
	return misplaced(s, r.Moves)
}

// misplaced finds the partitions that are not where their moves end. A topic that has been deleted was reported when it went.
func misplaced(s *ops.Snapshot, moves []ops.Move) []ops.Finding {
	var findings []ops.Finding
	for _, move := range moves {
		if move.Lookup(s) != nil && !move.IsComplete(s) {
			findings = append(findings, engine.CodeNotAsPlanned.OnPartition(move.TopicPartition, "%s", move.Shortfall(s)))
		}
	}
	return findings
}

// EmptiedBrokers returns the brokers that the moves leave with no replica.
func (r Reassign) EmptiedBrokers(s *ops.Snapshot) []ops.BrokerID {
	var emptied []ops.BrokerID
	for _, broker := range plans.EffectOf(s, r.Moves).Brokers {
		if broker.Before.Replicas > 0 && broker.After.Replicas == 0 {
			emptied = append(emptied, broker.ID)
		}
	}
	return emptied
}

// Reach implements Procedure.
func (Reassign) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (r Reassign) CheckPlan() error {
	return cmp.Or(engine.CheckEach("moves", r.Moves, checkMove),
		engine.Require(r.Pace.Throttle > 0, "the throttle must be above 0, or nothing would ever be copied"),
		engine.Require(min(int64(r.Pace.LogDirThrottle), int64(r.Pace.MaxMoves), r.Pace.MaxBytes) >= 0, "a limit of the pace is negative"))

}

// CheckLive implements Procedure.
func (Reassign) CheckLive(context.Context, ops.Cluster, engine.Review) ([]ops.Finding, error) {
	return nil, nil
}

// Cleanup implements Procedure.
func (Reassign) Cleanup() engine.Cleanup { return MoveCleanup(nil) }

func checkMove(move ops.Move) error {
	return cmp.Or(engine.CheckBrokers("from", move.From), engine.CheckBrokers("to", move.To),
		engine.Require(move.LogDirs == nil || len(move.LogDirs) == len(move.To), "log_dirs needs one entry for each broker in to"))
}

// CheckReorder checks a stored move that may only change the order of the replicas.
func CheckReorder(move ops.Move) error {
	return cmp.Or(checkMove(move), engine.Require(move.IsReorder(), "it may only change the order of replicas"))
}
