package nodes

import (
	"fmt"
	"slices"
	"time"

	"kops/ops"
	"kops/runbooks/engine"
)

// exitGrace is how long a node is given to flush its logs and exit once its
// port has closed, when its stop hook did not wait for that.
const exitGrace = 5 * time.Second

// advanceNode takes one node from its stop to its return. The snapshot is nil when the cluster cannot be read.
func (r *roller) advanceNode(d *engine.Decision, s *ops.Snapshot, h *engine.History, node ops.Node) stage {
	stop := r.stopCall(h, node)
	if stop.Last == nil {
		return beforeStop
	}
	if s == nil {
		r.blindAfter[node.ID] = stop.Last
	}
	if s != nil && isCountedOut(s, h, node) {
		r.outAfter[node.ID] = stop.Last
	}
	if s != nil && s.Probes[node.ID] == ops.Hangs && !r.hasLeft(node) {
		r.state.Stalled = mark(r.state.Stalled, node.ID, true)
	}
	left, serving := r.hasLeft(node) || r.showsLeaving(s, h, node, stop), r.showsServing(s, node)
	refuses := s != nil && s.Probes[node.ID] == ops.Refuses
	if refuses || !r.hasLeft(node) {
		r.state.Unseen = mark(r.state.Unseen, node.ID, left && !refuses)
	}
	r.state.Left = mark(r.state.Left, node.ID, left)
	worked, answered := stop.Answer(h)
	switch {
	case stop.IsRunning():
		d.Progress.Doing = "running the " + stop.Next.Subject()
		return restarting
	case answered && !worked, stop.Due && serving && !left:
		return beforeStop
	case r.plan.isSplit():
		if reached := r.bringBack(d, s, h, node, stop, serving); reached != back || r.aborting {
			return reached
		}
	case stop.Due && s != nil && (left || s.HasLeft(node)) && !serving && !answered && !r.isBack(node):
		// A node that is recovering its logs looks like one that was never started, and a restart would make it begin again.
		d.Question = stop.Question(fmt.Sprintf("The %s failed, and the node is down. Did it start the node, which may still be recovering its logs?",
			stop.Next.Subject()))
		return stuck
	case stop.Ended(ops.HookFailed) && !stop.Due && (!left || !serving):
		d.Failure = stop.Failure()
		return stuck
	}
	if !serving {
		d.Progress.Doing, d.WaitsOnPurpose = fmt.Sprintf("waiting for %s to come back", node), stop.Next.IsManual()
		return restarting
	}
	if !left && !answered {
		return r.prove(d, s, h, node, stop)
	}
	if slices.Contains(r.state.Unseen, node.ID) {
		d.Findings = append(d.Findings, stopNotSeen(node))
	}
	r.state.Left, r.state.Back = mark(r.state.Left, node.ID, true), mark(r.state.Back, node.ID, true)
	return back
}

// stopNotSeen only warns, since silence is all that a machine shows while it reboots.
func stopNotSeen(node ops.Node) ops.Finding {
	finding := ops.CodeStopUnconfirmed.On(node.ID.String(), "kops did not see %s stop: it fell silent and came back, as a frozen node would too", node)
	return finding.At(ops.Warn).WithRemedy("Check that its process is a new one. With --boot-id-cmd, kops checks that itself.")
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

// showsLeaving reports whether this look lets the node count as gone down. The cluster also counts a frozen node out, so that is not enough.
func (r *roller) showsLeaving(s *ops.Snapshot, h *engine.History, node ops.Node, stop engine.HookCall) bool {
	// Silence is all that a rebooting machine or a closed listener shows. It will not do after a sign of freezing, or where a boot id can do better.
	silenceWillDo := !slices.Contains(r.state.Stalled, node.ID) && r.call(h, ops.HookBootID, node).BootID() == ""
	switch {
	case s == nil:
		return silenceWillDo && r.plan.OnlyBroker && node.Broker && stop.Watched
	case s.Probes[node.ID] == ops.Refuses:
		return slices.Contains(r.state.Answering, node.ID) || isCountedOut(s, h, node)
	case s.Probes[node.ID].FindsProcess():
		return false
	}
	return silenceWillDo && isCountedOut(s, h, node)
}

// isCountedOut allows for a quorum of one or two voters, which cannot be read at all while one is down.
func isCountedOut(s *ops.Snapshot, h *engine.History, node ops.Node) bool {
	losesMajority := !node.Broker && h.Waived(ops.CodeOutage.On(ops.QuorumSubject, ""))
	return s.HasLeft(node) || (losesMajority && s.Quorum == nil && s.Missed(ops.PartQuorum))
}

// bringBack runs the hooks that follow a stop. It returns back once the start hook has run.
func (r *roller) bringBack(d *engine.Decision, s *ops.Snapshot, h *engine.History, node ops.Node, stop engine.HookCall, serving bool) stage {
	start := r.call(h, ops.HookStart, node)
	started := start.Follows(stop)
	switch {
	case started && start.IsRunning():
		d.Progress.Doing = "running the " + start.Next.Subject()
		return restarting
	case started && (serving || start.Ended(ops.HookSucceeded)):
		return back
	case started && start.Ended(ops.HookFailed) && !start.Due:
		d.Failure = start.Failure()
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
		return restarting
	}
	if !r.aborting {
		launch, done := r.completeAll(d, h, node, ops.HookInstall, ops.HookProtocol)
		d.Finish = append(d.Finish, launch...)
		if !done && (d.Failure != "" || d.Question != nil) {
			return stuck
		}
		if !done {
			return restarting
		}
	}
	d.Finish = append(d.Finish, ops.StartNode{Hook: start.Next})
	return restarting
}

// mayBeDown asks for less than proof, so that a node that kops may have stopped is always started. The proof is sought when it is back.
func (r *roller) mayBeDown(s *ops.Snapshot, h *engine.History, node ops.Node, stop engine.HookCall) bool {
	saidToBeDown, _ := stop.Answer(h)
	silent := isCountedOut(s, h, node) && !s.Probes[node.ID].FindsProcess()
	return r.hasLeft(node) || saidToBeDown || silent
}

// awaitLeaving is for a node whose process is still there after its stop hook.
func (r *roller) awaitLeaving(d *engine.Decision, s *ops.Snapshot, h *engine.History, node ops.Node, stop engine.HookCall) stage {
	r.outlived[node.ID] = s.Time
	switch {
	case stop.Ended(ops.HookFailed) && !stop.Due && s.Time.Sub(stop.Last.At) >= min(engine.ShowDelay, h.LeaveTimeout()):
		d.Failure = stop.Failure()
		return stuck
	case stop.Due && s.HasLeft(node):
		return beforeStop
	case !stop.DidNothing(s, h):
		d.Progress.Doing = fmt.Sprintf("waiting for %s to go down", node)
		return restarting
	case s.HasLeft(node):
		// A proxy can hold the port of a node that has stopped, and that node must still be started.
		text := fmt.Sprintf("kops did not see %s go down: it has left the cluster, but its port is open, as if it were frozen. Has it stopped?", node)
		d.Question = stop.Question(text)
		return stuck
	case stop.Watched:
		d.Failure = stop.DidNothingFailure(h)
		return stuck
	}
	return beforeStop
}

// hasExited keeps a start from meeting the old process, since a stop script may return before that has gone.
func (r *roller) hasExited(d *engine.Decision, s *ops.Snapshot, h *engine.History, node ops.Node) bool {
	if s != nil && s.Probes[node.ID] == ops.Answers {
		r.outlived[node.ID] = s.Time
	}
	d.Progress.Doing = fmt.Sprintf("waiting for %s to exit", node)
	return h.LookedAt().Sub(r.outlived[node.ID]) >= exitGrace
}

// prove is for a node that is serving, and was not seen to leave.
func (r *roller) prove(d *engine.Decision, s *ops.Snapshot, h *engine.History, node ops.Node, stop engine.HookCall) stage {
	watched, unseen := stop.Watched && !r.plan.isSplit(), stop.Question(fmt.Sprintf("kops did not see %s go down. Was it restarted?", node))
	// No time limit ends the wait for a person, who may have done it all while the cluster could not be read.
	if stop.Next.IsManual() && r.blindAfter[node.ID] == stop.Last {
		d.Question = unseen
		return stuck
	}
	before, after := r.call(h, ops.HookBootID, node), r.call(h, ops.HookBootIDAfter, node)
	sameProcess := false
	if before.BootID() != "" {
		// A restart hook may return before the restart, so an unchanged id is read again when time is up.
		after.Due = after.Due || !after.Follows(stop) ||
			(after.Last.End != nil && stop.DidNothing(s, h) && after.Last.At.Sub(stop.Last.At) < h.LeaveTimeout())
		launch, done := after.Complete(d, h)
		d.Finish = append(d.Finish, launch...)
		if !done {
			return stuck
		}
		sameProcess = after.BootID() == before.BootID()
		if !sameProcess && after.BootID() != "" {
			r.state.Left, d.Again = mark(r.state.Left, node.ID, true), true
			return restarting
		}
	}
	switch {
	case sameProcess && !watched && (stop.DidNothing(s, h) || stop.Next.IsManual()):
		return beforeStop
	case !sameProcess && (!watched || r.outAfter[node.ID] == stop.Last):
		d.Question = unseen
		return stuck
	}
	if stop.DidNothing(s, h) {
		d.Failure = stop.DidNothingFailure(h)
		return stuck
	}
	d.Progress.Doing = fmt.Sprintf("waiting for %s to go down", node)
	if stop.Next.IsManual() {
		// The operator may take a while, and must be told if it stops being safe.
		d.WaitsOnPurpose, d.Findings = true, append(d.Findings, ops.AllAt(ops.Wait, ops.Unrepaired(s, ops.Job{}))...)
		return stuck
	}
	return restarting
}
