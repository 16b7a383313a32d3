package runbooks

import (
	"slices"
	"time"

	"kops/ops"
)

const abortPrefix = "abort-"

var abortScope = ops.Scope{Parts: moveParts}

// aborter is a procedure with more to take down than moves and throttles.
type aborter interface {
	// abortSteps come first. Their ids begin with abortPrefix.
	abortSteps(*History) []Step
}

// abortSteps cancel the run's own moves and restore its throttles. Finished work stays.
func abortSteps(procedure Procedure, h *History) []Step {
	var steps []Step
	if own, ok := procedure.(aborter); ok {
		steps = own.abortSteps(h)
	}
	if isStopRunning(h) {
		steps = append(steps, awaitStops)
	}
	if moves := slices.DeleteFunc(AttemptedMoves(h), ops.Move.IsReorder); len(moves) > 0 {
		steps = append(steps, cancelSteps(abortPrefix, moves)...)
	}
	if moves := attemptedLogMoves(h); len(moves) > 0 {
		steps = append(steps, cancelLogMovesStep(abortPrefix+"cancel-log-moves", moves))
	}
	if _, throttled := h.notes[rateNote]; throttled {
		steps = append(steps, newThrottler(Pace{}).releaseStep(abortPrefix+"restore-throttles"))
	}
	return steps
}

// awaitStops keeps a run open while a hook that outlived it is taking a node down, or the next run would count on that node.
var awaitStops = Step{
	ID: abortPrefix + "await-stops", Title: "Wait for the hooks that are stopping nodes", Scope: FixedScope(ops.Scope{Topics: []string{}}),
	Next: func(_ *ops.Snapshot, h *History) Decision { return Decision{Done: !isStopRunning(h)} },
}

func isStopRunning(h *History) bool {
	return slices.ContainsFunc(h.running, func(call *Attempt) bool {
		return call.Action.Kind() == ops.KindStopNode || call.Action.Kind() == ops.KindRetireNode
	})
}

// Abandon closes a run as it stands, for one whose work another run takes over or has taken down.
func (r *Run) Abandon(approval Approval, reason string, now time.Time) error {
	approval.Abort, approval.Waivers, approval.Confirmed = true, nil, nil
	return r.record(
		Event{Type: EventApproved, Time: now.UTC(), Approval: &approval},
		Event{Type: EventEnded, Time: now.UTC(), Ending: &Ending{State: Aborted, Reason: reason}},
	)
}
