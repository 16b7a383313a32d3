package runbooks

import (
	"fmt"
	"slices"

	"kops/ops"
)

func stopStepID(node ops.Node) string { return "stop-" + node.ID.String() }

// answeredNote says whether a broker answered at its address when its stop hook was last due, and has not hung since.
func answeredNote(node ops.Node) string { return "answered " + node.ID.String() }

func hadAnswered(h *History, node ops.Node) bool {
	answered, _ := Recall[bool](h, answeredNote(node))
	return answered
}

// unseenStopNote says that a broker counts as stopped only on the operator's word.
func unseenStopNote(node ops.Node) string { return "unseen-stop " + node.ID.String() }

// WasSeenToStop reports whether kops saw a leaving broker stop, and did not just take the operator's word for it.
func WasSeenToStop(h *History, node ops.Node) bool {
	unseen, _ := Recall[bool](h, unseenStopNote(node))
	return !unseen
}

// retire is done when a node has stopped and is no voter.
func (d Decommission) retire(s *ops.Snapshot, h *History, node ops.Node) Decision {
	stop := d.Hooks.call(h, ops.HookStop, &node)
	decision := d.stop(s, h, node, stop)
	voter := s.Quorum.Voter(node.ID)
	planned := slices.ContainsFunc(d.Voters, func(removal ops.RemoveVoter) bool { return removal.ID == node.ID })
	switch {
	case voter != nil && !planned:
		finding := ops.CodeFixedVoter.OnBroker(node.ID, "has become a voter since this run was planned")
		return Decision{Findings: []ops.Finding{finding.WithRemedy("Remove it with Kafka's metadata-quorum tool and resume, or abort the run and plan again.")}}
	case !decision.Done:
		return decision
	case s.Quorum == nil && !d.ZooKeeper:
		decision.Done = false
		decision.Findings = append(decision.Findings, ops.Unchecked(s, ops.PartQuorum)...)
	case voter != nil:
		// A stopped voter costs the quorum a failure that it could have tolerated, so nothing holds its removal back.
		decision.Done, decision.Unsettled = false, true
		decision.Progress.Doing = fmt.Sprintf("removing node %d from the quorum", node.ID)
		// A node's controller stops after its broker, and until then it could join again.
		if voter.Lagging {
			decision.Settle = []ops.Action{ops.RemoveVoter{ID: node.ID, DirectoryID: voter.DirectoryID}}
		}
	}
	// The hook may do more than stop the node.
	decision.Done = decision.Done && !stop.isRunning()
	return decision
}

// stop is done when the node's process has gone.
func (d Decommission) stop(s *ops.Snapshot, h *History, node ops.Node, stop call) Decision {
	decision := Decision{Progress: Progress{Doing: fmt.Sprintf("waiting for %s to go down", node)}}
	if hasStopped(s, h, node, stop) {
		decision.Done = true
		return decision
	}
	// A frozen process falls silent too, once its queue of connections is full.
	if hadAnswered(h, node) && s.Probes[node.ID] == ops.Hangs {
		decision.Notes = []Note{NewNote(answeredNote(node), false)}
	}
	fenced := !s.IsUp(node.ID)
	nothingToWatch := s.AddressOf(node) == "" && s.Probes[node.ID] == ops.Silent
	doubt := ops.StopUnconfirmed(s, node)
	switch {
	case fenced && h.Waived(doubt):
		decision.Done, decision.Findings = true, []ops.Finding{doubt}
		if WasSeenToStop(h, node) {
			decision.Notes = append(decision.Notes, NewNote(unseenStopNote(node), true))
		}
	case stop.isRunning():
	case isStopDue(s, h, stop):
		decision.Start = []ops.Action{ops.RetireNode{Hook: stop.next}}
		answers := !fenced && s.Probes[node.ID] == ops.Answers
		if answers != hadAnswered(h, node) {
			decision.Notes = []Note{NewNote(answeredNote(node), answers)}
		}
		if fenced {
			decision.Findings = []ops.Finding{doubt.At(ops.Warn)}
		}
	case stop.next.IsManual():
		decision.Patient = true
		if fenced && s.Probes[node.ID] != ops.Answers {
			decision.Findings = []ops.Finding{doubt}
		}
	case fenced && stop.ended(ops.HookFailed):
		doubt.Detail += "; " + stop.failure()
		decision.Findings = []ops.Finding{doubt.At(ops.Refuse)}
	case fenced && (stop.didNothing(s, h) || nothingToWatch):
		doubt.Detail += "; its stop hook has run"
		decision.Findings = []ops.Finding{doubt.At(ops.Refuse)}
	case stop.ended(ops.HookFailed):
		decision.Failure = stop.failure()
	case stop.didNothing(s, h):
		decision.Failure = stop.didNothingFailure(h)
	}
	return decision
}

// hasStopped also accepts silence from a broker that answered until its hook ran, since a hook may remove the whole machine.
func hasStopped(s *ops.Snapshot, h *History, node ops.Node, stop call) bool {
	hookSucceeded := !stop.next.IsManual() && stop.ended(ops.HookSucceeded)
	fellSilent := hadAnswered(h, node) && hookSucceeded && s.Probes[node.ID] == ops.Silent
	return !s.IsUp(node.ID) && (s.HasExited(node) || fellSilent)
}

func isStopDue(s *ops.Snapshot, h *History, stop call) bool {
	if stop.due {
		return true
	}
	resumed := !h.IsRecent(stop.last)
	askAgain := resumed && stop.next.IsManual()
	tryAgain := (resumed || stop.ended(ops.HookCutShort)) && stop.didNothing(s, h)
	return askAgain || tryAgain
}

// onceRetired looks at each node again before it decides. One that was down when
// its turn came has had no hook, so nothing has kept its supervisor from starting it.
func (d Decommission) onceRetired(decide func(*ops.Snapshot, *History) Decision) func(*ops.Snapshot, *History) Decision {
	return func(s *ops.Snapshot, h *History) Decision {
		var waived []ops.Finding
		var notes []Note
		for _, node := range d.Nodes {
			stop := d.Hooks.call(h, ops.HookStop, &node)
			// A broker that returns from the stop of this very sitting is for the operator to look into.
			seenThrough := stop.watched && stop.last.Step == stopStepID(node)
			if seenThrough && s.IsUp(node.ID) {
				return Decision{Findings: []ops.Finding{ops.CodeStillRunning.OnBroker(node.ID, "is up")}}
			}
			retiring := d.retire(s, h, node)
			if !retiring.Done {
				return retiring
			}
			waived, notes = append(waived, retiring.Findings...), append(notes, retiring.Notes...)
		}
		decision := decide(s, h)
		decision.Findings, decision.Notes = append(waived, decision.Findings...), append(notes, decision.Notes...)
		return decision
	}
}

func (d Decommission) unregister(s *ops.Snapshot, h *History) Decision {
	var decision Decision
	for _, node := range d.Nodes {
		action := ops.Unregister{Broker: node.ID}
		confirmed := !s.ListsDownBrokers && wasApplied(h, action)
		if !confirmed && !action.Holds(s) {
			decision.Start = append(decision.Start, action)
		}
	}
	for _, id := range d.Controllers {
		action := ops.UnregisterController{Controller: id}
		if d.UnregistersControllers && !wasApplied(h, action) {
			decision.Start = append(decision.Start, action)
		}
	}
	decision.Done = len(decision.Start) == 0
	return decision
}

// wasApplied is for what no read shows. The adapter has then had the controller's word that the registration is gone.
func wasApplied(h *History, action ops.Action) bool {
	last := h.Last(action)
	return last != nil && last.Outcome == ops.Applied
}
