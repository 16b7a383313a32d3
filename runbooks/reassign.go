package runbooks

import (
	"slices"

	"kops/ops"
)

// KindReassign is the kind of Reassign.
var KindReassign = defineProcedure[Reassign]("reassign")

// ReassignScope is what planning and reviewing a reassignment read.
var ReassignScope = ops.Scope{Parts: moveParts | ops.PartWriteRates | ops.PartQuorum | ops.PartControllers | ops.PartLock}

// electionsAtOnce paces elections, since clients must find each new leader.
const electionsAtOnce = 500

// Reassign moves replicas under a throttle, restores the throttles, and elects the preferred leaders.
type Reassign struct {
	Pace  Pace       `json:"pace"`
	Moves []ops.Move `json:"moves"`
}

// Kind implements Procedure.
func (Reassign) Kind() Kind { return KindReassign }

// Brief implements Procedure.
func (r Reassign) Brief() Brief {
	return Brief{Title: "Reassign " + ops.Count(len(r.Moves), "partition"), Scope: ReassignScope, Exclusive: true}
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
func (r Reassign) Steps() []Step {
	throttles := newThrottler(r.Pace)
	return []Step{
		newMover(r.Moves, throttles).step("move", "Move replicas"),
		throttles.releaseStep("restore-throttles"),
		electAfter("elect", r.Moves),
	}
}

// electAfter returns the step that elects the preferred leaders of the partitions that these moves changed.
func electAfter(id string, moves []ops.Move) Step {
	job := ops.NewJob(moves)
	return electPreferred(id, ops.Scope{Topics: topicsOf(moves)}, func(_ *History, elect ops.Elect) bool {
		_, moved := job.Moves[elect.TopicPartition]
		return moved
	}).step()
}

// electPreferred returns the step that hands the chosen partitions to their
// preferred leaders. One whose preferred replica is out of sync is reported and left.
func electPreferred(id string, scope ops.Scope, chosen func(*History, ops.Elect) bool) batches {
	scope.Parts |= ops.PartMoves
	return batches{
		id: id, title: "Elect preferred leaders", scope: scope, size: electionsAtOnce,
		plan: func(s *ops.Snapshot, h *History) ([]ops.Action, []ops.Finding) {
			var elections []ops.Action
			for topic, partition := range s.Partitions() {
				if elect, needed := ops.PreferredElection(topic, partition); needed && chosen(h, elect) {
					elections = append(elections, elect)
				}
			}
			return elections, ops.AllAt(ops.Warn, ops.Guard(s, elections, ops.Job{}))
		},
		moot: func(s *ops.Snapshot, _ *History, action ops.Action) bool { return !action.(ops.Elect).IsPossible(s) },
	}
}

// reorderStep returns the step that changes the order of replicas, which copies nothing.
func reorderStep(id, title string, reorders []ops.Move) Step {
	change := oneBatch(id, title, ops.Batch(reorders))
	change.size, change.moot = mostInFlight, isTopicGone
	return change.step()
}

func isTopicGone(s *ops.Snapshot, _ *History, move ops.Action) bool {
	return move.(ops.Move).Lookup(s) == nil
}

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
