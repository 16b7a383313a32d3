package engine

import (
	"slices"
	"time"

	"kops/ops"
)

// AbortPrefix begins the id of every step of an abort.
const AbortPrefix = "abort-"

// abortScope shows the moves and throttles that any run may have to take down.
var abortScope = ops.Scope{Parts: ops.PartMoves | ops.PartDisks | ops.PartTopicConfigs | ops.PartBrokerConfigs}

// abortSteps take down what is unfinished. Finished work stays.
func abortSteps(procedure Procedure, h *History) []Step {
	var steps []Step
	if own := procedure.Cleanup().AbortSteps; own != nil {
		steps = own(h)
	}
	if isStopRunning(h) {
		steps = append(steps, awaitStops)
	}
	return steps
}

// awaitStops keeps a run open while a hook that outlived it is taking a node down, or the next run would count on that node.
var awaitStops = Step{
	ID: AbortPrefix + "await-stops", Title: "Wait for the hooks that are stopping nodes", Scope: FixedScope(ops.Scope{Topics: []string{}}),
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
