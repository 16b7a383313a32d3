package runbooks

import (
	"fmt"
	"slices"
	"time"

	"kops/ops"
)

// exitGrace is how long a node is given to flush its logs and exit once its
// port has closed, when its stop hook did not wait for that.
const exitGrace = 5 * time.Second

// advanceNode takes one node from its stop to its return. The snapshot is nil when the cluster cannot be read.
func (r *roller) advanceNode(d *Decision, s *ops.Snapshot, h *History, node ops.Node) stage {
	stop := r.call(h, r.plan.stopHook(), node)
	if stop.last == nil {
		return beforeStop
	}
	left := slices.Contains(r.state.Left, node.ID) || r.showsLeaving(s, node, stop)
	r.state.Left = mark(r.state.Left, node.ID, left)
	serving := s != nil && s.IsServing(node) && (!slices.Contains(r.state.Answering, node.ID) || s.Probes[node.ID] == ops.Answers)
	restarted, answered := stop.answer(h)
	switch {
	case stop.isRunning():
		d.Progress.Doing = "running the " + stop.next.Subject()
		return inHand
	case answered && !restarted, stop.due && s != nil && left != serving && (serving || !r.plan.isSplit()):
		// The last try did nothing, or was a restart that left the node down.
		return beforeStop
	case r.plan.isSplit():
		if reached := r.bringBack(d, s, h, node, stop, serving); reached != back || r.aborting {
			return reached
		}
	case stop.ended(ops.HookFailed) && !stop.due && (!left || !serving):
		d.Failure = stop.failure()
		return stuck
	}
	if !serving {
		d.Progress.Doing, d.Patient = fmt.Sprintf("waiting for %s to come back", node), stop.next.IsManual()
		return inHand
	}
	if !left && !answered {
		return r.prove(d, s, h, node, stop)
	}
	r.state.Left, r.state.Back = mark(r.state.Left, node.ID, true), mark(r.state.Back, node.ID, true)
	return back
}

// showsLeaving reports whether this look proves that the node has gone down.
func (r *roller) showsLeaving(s *ops.Snapshot, node ops.Node, stop call) bool {
	if s == nil {
		return r.plan.OnlyBroker && node.Broker && r.watched[hookOf(stop.last).Key()]
	}
	if slices.Contains(r.state.Answering, node.ID) {
		return s.HasLeft(node) || s.Probes[node.ID] == ops.Refuses
	}
	// With one or two voters, the quorum cannot be read at all while one is down.
	return s.HasLeft(node) || (!node.Broker && s.Quorum == nil && s.Missed(ops.PartQuorum))
}

// bringBack runs the hooks that follow a stop. It returns back once the start hook has run.
func (r *roller) bringBack(d *Decision, s *ops.Snapshot, h *History, node ops.Node, stop call, serving bool) stage {
	start, left := r.call(h, ops.HookStart, node), slices.Contains(r.state.Left, node.ID)
	started := start.last != nil && !start.last.At.Before(stop.last.At)
	switch {
	case started && start.isRunning():
		d.Progress.Doing = "running the " + start.next.Subject()
		return inHand
	case started && (serving || start.ended(ops.HookSucceeded)):
		return back
	case started && start.ended(ops.HookFailed) && !start.due:
		d.Failure = start.failure()
		return stuck
	case s != nil && !left:
		return r.awaitLeaving(d, s, h, node, stop)
	case serving && r.plan.Upgrade == nil:
		return back // something else has started it
	case serving:
		r.state.Left = mark(r.state.Left, node.ID, false)
		d.Failure = fmt.Sprintf("%s came back by itself before its hooks could run; keep its supervisor from restarting it", node)
		return stuck
	case s != nil && !r.hasExited(d, s, node):
		return inHand
	}
	if !r.aborting {
		launch, done := r.completeAll(d, h, node, ops.HookInstall, ops.HookProtocol)
		if d.Settle = append(d.Settle, launch...); !done && (d.Failure != "" || d.Question != nil) {
			return stuck
		} else if !done {
			return inHand
		}
	}
	d.Settle = append(d.Settle, ops.StartNode{Hook: start.next})
	return inHand
}

// awaitLeaving is for a node that is still up after its stop hook.
func (r *roller) awaitLeaving(d *Decision, s *ops.Snapshot, h *History, node ops.Node, stop call) stage {
	r.outlived[node.ID] = s.Time
	switch {
	case stop.ended(ops.HookFailed) && !stop.due && s.Time.Sub(stop.last.At) >= min(showDelay, h.leaveTimeout):
		d.Failure = stop.failure()
		return stuck
	case !stop.didNothing(s, h):
		d.Progress.Doing = fmt.Sprintf("waiting for %s to go down", node)
		return inHand
	case r.watched[hookOf(stop.last).Key()]:
		d.Failure = stop.didNothingFailure(h)
		return stuck
	}
	return beforeStop
}

// hasExited keeps a start from meeting the old process, since a stop script may return before that has gone.
func (r *roller) hasExited(d *Decision, s *ops.Snapshot, node ops.Node) bool {
	if s.Probes[node.ID] == ops.Answers {
		r.outlived[node.ID] = s.Time
	}
	d.Progress.Doing = fmt.Sprintf("waiting for %s to exit", node)
	return s.Time.Sub(r.outlived[node.ID]) >= exitGrace
}

// prove is for a node that is serving, and was not seen to leave.
func (r *roller) prove(d *Decision, s *ops.Snapshot, h *History, node ops.Node, stop call) stage {
	watched := r.watched[hookOf(stop.last).Key()] && !r.plan.isSplit()
	before, after := r.call(h, ops.HookBootID, node), r.call(h, ops.HookBootIDAfter, node)
	if before.ended(ops.HookSucceeded) {
		// A restart hook may return before the restart, so an unchanged id is read again when time is up.
		after.due = after.due || after.last.At.Before(stop.last.At) ||
			(after.last.End != nil && stop.didNothing(s, h) && after.last.At.Sub(stop.last.At) < h.leaveTimeout)
		launch, done := after.complete(d, h)
		if d.Settle = append(d.Settle, launch...); !done {
			return stuck
		}
		if after.last.End.Output != before.last.End.Output {
			r.state.Left, d.Again = mark(r.state.Left, node.ID, true), true
			return inHand
		}
		if !watched && (stop.didNothing(s, h) || stop.next.IsManual()) {
			return beforeStop
		}
	} else if !watched {
		d.Question = stop.question(fmt.Sprintf("kops did not see %s go down. Was it restarted?", node))
		return stuck
	}
	if stop.didNothing(s, h) {
		d.Failure = stop.didNothingFailure(h)
		return stuck
	}
	d.Progress.Doing = fmt.Sprintf("waiting for %s to go down", node)
	if stop.next.IsManual() {
		// The operator may take a while, and must be told if it stops being safe.
		d.Patient, d.Findings = true, append(d.Findings, ops.AllAt(ops.Wait, ops.Unrepaired(s, ops.Job{}))...)
		return stuck
	}
	return inHand
}
