package nodes

import (
	"fmt"
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
)

func stopStepID(node ops.Node) string { return "stop-" + node.ID.String() }

// answeredNote says whether a broker answered at its address when its stop hook was last due, and has not hung since.
var answeredNote = engine.DefineNote[bool]("answered")

func hadAnswered(h *engine.History, node ops.Node) bool {
	answered, _ := answeredNote.For(node.ID.String()).Latest(h)
	return answered
}

// unseenStopNote says that a broker counts as stopped only on the operator's word, or because it fell silent.
var unseenStopNote = engine.DefineNote[bool]("unseen-stop")

// WasSeenToStop reports whether kops saw a leaving broker stop, and did not just go by silence or the operator's word.
func WasSeenToStop(h *engine.History, node ops.Node) bool {
	unseen, _ := unseenStopNote.For(node.ID.String()).Latest(h)
	return !unseen
}

// noteStop returns the note that says whether a stop was seen, unless that is known. An exit stays seen if the machine is then removed.
func noteStop(h *engine.History, node ops.Node, exited bool) []engine.Note {
	key := unseenStopNote.For(node.ID.String())
	unseen, noted := key.Latest(h)
	if !noted || (unseen && exited) {
		return []engine.Note{key.New(!exited)}
	}
	return nil
}

// retire is done when a node has stopped and is no voter.
func (d Decommission) retire(s *ops.Snapshot, h *engine.History, node ops.Node) engine.Decision {
	stop := d.Hooks.Call(h, ops.HookStop, &node)
	decision := d.stop(s, h, node, stop)
	voter := s.Quorum.Voter(node.ID)
	planned := slices.ContainsFunc(d.Voters, func(removal ops.RemoveVoter) bool { return removal.ID == node.ID })
	switch {
	case voter != nil && !planned:
		finding := ops.CodeFixedVoter.OnBroker(node.ID, "has become a voter since this run was planned")
		finding.Remedy = "Remove it with Kafka's metadata-quorum tool and resume, or abort the run and plan again."
		return engine.Decision{Findings: []ops.Finding{finding}}
	case !decision.Done:
		return decision
	case s.Quorum == nil && !d.ZooKeeper:
		decision.Done = false
		decision.Findings = append(decision.Findings, ops.Unchecked(s, ops.PartQuorum)...)
	case voter != nil:
		// A stopped voter costs the quorum a failure that it could have tolerated, so nothing holds its removal back.
		decision.Done, decision.HalfDone = false, true
		decision.Progress.Doing = fmt.Sprintf("removing node %d from the quorum", node.ID)
		// A node's controller stops after its broker, and until then it could join again.
		if voter.Lagging {
			decision.Finish = []ops.Action{ops.RemoveVoter{ID: node.ID, DirectoryID: voter.DirectoryID}}
		}
	}
	// The hook may do more than stop the node.
	decision.Done = decision.Done && !stop.IsRunning()
	return decision
}

// stop is done when the node's process has gone.
func (d Decommission) stop(s *ops.Snapshot, h *engine.History, node ops.Node, stop engine.HookCall) engine.Decision {
	decision := engine.Decision{Progress: engine.Progress{Doing: fmt.Sprintf("waiting for %s to go down", node)}}
	if hasStopped(s, h, node, stop) {
		decision.Done, decision.Notes = true, noteStop(h, node, s.HasExited(node))
		return decision
	}
	// A frozen process falls silent too, once its queue of connections is full.
	if hadAnswered(h, node) && s.Probes[node.ID] == ops.Hangs {
		decision.Notes = []engine.Note{answeredNote.For(node.ID.String()).New(false)}
	}
	fenced := !s.IsUp(node.ID)
	doubt := ops.StopUnconfirmed(s, node)
	if hasNoAddress(s, node) {
		doubt = stopCannotBeSeen(node)
	}
	switch {
	case fenced && h.Waived(doubt):
		decision.Done, decision.Findings = true, []ops.Finding{doubt}
		if WasSeenToStop(h, node) {
			decision.Notes = append(decision.Notes, unseenStopNote.For(node.ID.String()).New(true))
		}
	case stop.IsRunning():
	case hasNoAddress(s, node):
		// A hook would get no host, and the id may be mistyped, or that of another cluster's broker.
		decision.Findings = []ops.Finding{doubt}
	case isStopDue(s, h, stop):
		decision.Start = []ops.Action{ops.RetireNode{Hook: stop.Next}}
		answers := !fenced && s.Probes[node.ID] == ops.Answers
		if answers != hadAnswered(h, node) {
			decision.Notes = []engine.Note{answeredNote.For(node.ID.String()).New(answers)}
		}
		// An exit that was seen earlier says nothing about the process that is to be stopped now.
		key := unseenStopNote.For(node.ID.String())
		if unseen, noted := key.Latest(h); noted && !unseen {
			decision.Notes = append(decision.Notes, key.New(true))
		}
		if fenced {
			decision.Findings = []ops.Finding{doubt.At(ops.Warn)}
		}
	case stop.Next.IsManual():
		decision.WaitsOnPurpose = true
		if fenced && s.Probes[node.ID] != ops.Answers {
			decision.Findings = []ops.Finding{doubt}
		}
	case fenced && stop.Ended(ops.HookFailed):
		doubt.Detail += "; " + stop.Failure()
		decision.Findings = []ops.Finding{doubt.At(ops.Refuse)}
	case fenced && stop.DidNothing(s, h):
		doubt.Detail += "; its stop hook has run"
		decision.Findings = []ops.Finding{doubt.At(ops.Refuse)}
	case stop.Ended(ops.HookFailed):
		decision.Failure = stop.Failure()
	case stop.DidNothing(s, h):
		decision.Failure = stop.DidNothingFailure(h)
	}
	return decision
}

// hasNoAddress reports whether a broker is down with no address to try. Before Kafka 4.0, the cluster does not list such a broker.
func hasNoAddress(s *ops.Snapshot, node ops.Node) bool {
	return !s.IsUp(node.ID) && s.AddressOf(node) == "" && s.Probes[node.ID] == ops.Silent
}

// stopCannotBeSeen names only the waiver, since stopping the process would change nothing that kops can see.
func stopCannotBeSeen(node ops.Node) ops.Finding {
	finding := ops.CodeStopUnconfirmed.OnBroker(node.ID, "must be seen to stop, but the cluster does not list it, so its address is unknown")
	return finding.At(ops.Refuse).WithRemedy(fmt.Sprintf("kops runs no stop hook for it. Once you know that its process is gone, pass --waive %s:%d.",
		ops.CodeStopUnconfirmed, node.ID))
}

// unseeableStops refuses at the start a run that could end only with a waiver. It names a way to repair the partitions without one.
func (d Decommission) unseeableStops(s *ops.Snapshot) []ops.Finding {
	var findings []ops.Finding
	for _, node := range d.Nodes {
		if d.DrainOnly || !hasNoAddress(s, node) {
			continue
		}
		finding := stopCannotBeSeen(node)
		if s.Broker(node.ID) != nil {
			finding.Remedy += " Until then, --drain-only replaces its replicas."
		}
		findings = append(findings, finding)
	}
	return findings
}

// hasStopped also accepts silence from a broker that answered until its hook ran, since a hook may remove the whole machine.
// A frozen machine is silent too, so such a stop does not count as seen.
func hasStopped(s *ops.Snapshot, h *engine.History, node ops.Node, stop engine.HookCall) bool {
	hookSucceeded := !stop.Next.IsManual() && stop.Ended(ops.HookSucceeded)
	fellSilent := hadAnswered(h, node) && hookSucceeded && s.Probes[node.ID] == ops.Silent
	return !s.IsUp(node.ID) && (s.HasExited(node) || fellSilent)
}

func isStopDue(s *ops.Snapshot, h *engine.History, stop engine.HookCall) bool {
	if stop.Due {
		return true
	}
	resumed := !h.IsRecent(stop.Last)
	askAgain := resumed && stop.Next.IsManual()
	tryAgain := (resumed || stop.Ended(ops.HookCutShort)) && stop.DidNothing(s, h)
	return askAgain || tryAgain
}

// onceRetired looks at each node again before it decides. One that was down when
// its turn came has had no hook, so nothing has kept its supervisor from starting it.
func (d Decommission) onceRetired(decide func(*ops.Snapshot, *engine.History) engine.Decision) func(*ops.Snapshot, *engine.History) engine.Decision {
	return func(s *ops.Snapshot, h *engine.History) engine.Decision {
		var waived []ops.Finding
		var notes []engine.Note
		for _, node := range d.Nodes {
			stop := d.Hooks.Call(h, ops.HookStop, &node)
			// A broker that returns from a stop that this execution made is for the operator to look into.
			seenThrough := stop.Watched && stop.Last.Step == stopStepID(node)
			if seenThrough && s.IsUp(node.ID) {
				return engine.Decision{Findings: []ops.Finding{ops.CodeStillRunning.OnBroker(node.ID, "is up")}}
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

// unregister goes by the journal where no read shows a registration. The adapter has then had the controller's word that it is gone.
func (d Decommission) unregister(s *ops.Snapshot, h *engine.History) engine.Decision {
	var decision engine.Decision
	for _, node := range d.Nodes {
		action := ops.Unregister{Broker: node.ID}
		confirmed := !s.ListsDownBrokers && h.WasApplied(action)
		if !confirmed && !action.Holds(s) {
			decision.Start = append(decision.Start, action)
		}
	}
	for _, id := range d.Controllers {
		action := ops.UnregisterController{Controller: id}
		if d.UnregistersControllers && !h.WasApplied(action) {
			decision.Start = append(decision.Start, action)
		}
	}
	decision.Done = len(decision.Start) == 0
	return decision
}
