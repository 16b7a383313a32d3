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
	stop := r.stopCall(h, node)
	if stop.last == nil {
		return beforeStop
	}
	if s == nil {
		r.blindAfter[node.ID] = stop.last
	}
	if s != nil && isCountedOut(s, h, node) {
		r.outAfter[node.ID] = stop.last
	}
	if s != nil && s.Probes[node.ID] == ops.Hangs && !r.hasLeft(node) {
		r.state.Stalled = mark(r.state.Stalled, node.ID, true)
	}
	left, serving := r.hasLeft(node) || r.showsLeaving(s, h, node, stop), r.showsServing(s, node)
	r.state.Left = mark(r.state.Left, node.ID, left)
	worked, answered := stop.answer(h)
	switch {
	case stop.isRunning():
		d.Progress.Doing = "running the " + stop.next.Subject()
		return inHand
	case answered && !worked, stop.due && serving && !left:
		return beforeStop
	case r.plan.isSplit():
		if reached := r.bringBack(d, s, h, node, stop, serving); reached != back || r.aborting {
			return reached
		}
	case stop.due && s != nil && (left || s.HasLeft(node)) && !serving && !answered && !r.isBack(node):
		// A node that is recovering its logs looks like one that was never started, and a restart would make it begin again.
		d.Question = stop.question(fmt.Sprintf("The %s failed, and the node is down. Did it start the node, which may still be recovering its logs?",
			stop.next.Subject()))
		return stuck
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

// showsServing reports whether the cluster counts the node in, and it answers if it did before.
func (r *roller) showsServing(s *ops.Snapshot, node ops.Node) bool {
	if s == nil || !s.IsServing(node) {
		return false
	}
	if slices.Contains(r.state.Answering, node.ID) {
		return s.Probes[node.ID] == ops.Answers
	}
	return s.Probes[node.ID] != ops.Hangs
}

// showsLeaving reports whether this look proves that the node has gone down. The cluster also counts a frozen node out, so that is not enough.
func (r *roller) showsLeaving(s *ops.Snapshot, h *History, node ops.Node, stop call) bool {
	// Silence is all that a rebooting machine or a closed listener shows. It will not do after a sign of freezing, or where a boot id can do better.
	silenceWillDo := !slices.Contains(r.state.Stalled, node.ID) && r.call(h, ops.HookBootID, node).bootID() == ""
	switch {
	case s == nil:
		return silenceWillDo && r.plan.OnlyBroker && node.Broker && stop.watched
	case s.Probes[node.ID] == ops.Refuses:
		return slices.Contains(r.state.Answering, node.ID) || isCountedOut(s, h, node)
	case s.Probes[node.ID].FindsProcess():
		return false
	}
	return silenceWillDo && isCountedOut(s, h, node)
}

// isCountedOut allows for a quorum of one or two voters, which cannot be read at all while one is down.
func isCountedOut(s *ops.Snapshot, h *History, node ops.Node) bool {
	losesMajority := !node.Broker && h.Waived(ops.CodeOutage.On(ops.QuorumSubject, ""))
	return s.HasLeft(node) || (losesMajority && s.Quorum == nil && s.Missed(ops.PartQuorum))
}

// bringBack runs the hooks that follow a stop. It returns back once the start hook has run.
func (r *roller) bringBack(d *Decision, s *ops.Snapshot, h *History, node ops.Node, stop call, serving bool) stage {
	start := r.call(h, ops.HookStart, node)
	started := start.follows(stop)
	switch {
	case started && start.isRunning():
		d.Progress.Doing = "running the " + start.next.Subject()
		return inHand
	case started && (serving || start.ended(ops.HookSucceeded)):
		return back
	case started && start.ended(ops.HookFailed) && !start.due:
		d.Failure = start.failure()
		return stuck
	case s != nil && !r.mayBeDown(s, h, node, stop):
		return r.awaitLeaving(d, s, h, node, stop)
	case serving && r.plan.Upgrade == nil:
		return back // something else has started it
	case serving:
		r.state.Left = mark(r.state.Left, node.ID, false)
		d.Failure = fmt.Sprintf("%s came back by itself before its hooks could run; keep its supervisor from restarting it", node)
		return stuck
	case !r.hasExited(d, s, h, node):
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

// mayBeDown asks for less than proof, so that a node that kops may have stopped is always started. The proof is sought when it is back.
func (r *roller) mayBeDown(s *ops.Snapshot, h *History, node ops.Node, stop call) bool {
	saidToBeDown, _ := stop.answer(h)
	silent := isCountedOut(s, h, node) && !s.Probes[node.ID].FindsProcess()
	return r.hasLeft(node) || saidToBeDown || silent
}

// awaitLeaving is for a node whose process is still there after its stop hook.
func (r *roller) awaitLeaving(d *Decision, s *ops.Snapshot, h *History, node ops.Node, stop call) stage {
	r.outlived[node.ID] = s.Time
	switch {
	case stop.ended(ops.HookFailed) && !stop.due && s.Time.Sub(stop.last.At) >= min(showDelay, h.leaveTimeout):
		d.Failure = stop.failure()
		return stuck
	case stop.due && s.HasLeft(node):
		return beforeStop
	case !stop.didNothing(s, h):
		d.Progress.Doing = fmt.Sprintf("waiting for %s to go down", node)
		return inHand
	case s.HasLeft(node):
		// A proxy can hold the port of a node that has stopped, and that node must still be started.
		text := fmt.Sprintf("kops did not see %s go down: it has left the cluster, but its port is open, as if it were frozen. Has it stopped?", node)
		d.Question = stop.question(text)
		return stuck
	case stop.watched:
		d.Failure = stop.didNothingFailure(h)
		return stuck
	}
	return beforeStop
}

// hasExited keeps a start from meeting the old process, since a stop script may return before that has gone.
func (r *roller) hasExited(d *Decision, s *ops.Snapshot, h *History, node ops.Node) bool {
	if s != nil && s.Probes[node.ID] == ops.Answers {
		r.outlived[node.ID] = s.Time
	}
	d.Progress.Doing = fmt.Sprintf("waiting for %s to exit", node)
	return h.lookedAt.Sub(r.outlived[node.ID]) >= exitGrace
}

// prove is for a node that is serving, and was not seen to leave.
func (r *roller) prove(d *Decision, s *ops.Snapshot, h *History, node ops.Node, stop call) stage {
	watched, unseen := stop.watched && !r.plan.isSplit(), stop.question(fmt.Sprintf("kops did not see %s go down. Was it restarted?", node))
	// No time limit ends the wait for a person, who may have done it all while the cluster could not be read.
	if stop.next.IsManual() && r.blindAfter[node.ID] == stop.last {
		d.Question = unseen
		return stuck
	}
	before, after := r.call(h, ops.HookBootID, node), r.call(h, ops.HookBootIDAfter, node)
	sameProcess := false
	if before.bootID() != "" {
		// A restart hook may return before the restart, so an unchanged id is read again when time is up.
		after.due = after.due || !after.follows(stop) ||
			(after.last.End != nil && stop.didNothing(s, h) && after.last.At.Sub(stop.last.At) < h.leaveTimeout)
		launch, done := after.complete(d, h)
		d.Settle = append(d.Settle, launch...)
		if !done {
			return stuck
		}
		sameProcess = after.bootID() == before.bootID()
		if !sameProcess && after.bootID() != "" {
			r.state.Left, d.Again = mark(r.state.Left, node.ID, true), true
			return inHand
		}
	}
	switch {
	case sameProcess && !watched && (stop.didNothing(s, h) || stop.next.IsManual()):
		return beforeStop
	case !sameProcess && (!watched || r.outAfter[node.ID] == stop.last):
		d.Question = unseen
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
