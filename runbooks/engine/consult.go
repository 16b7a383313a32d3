package engine

import (
	"context"
	"slices"
	"time"

	"kops/ops"
)

// CodeGateClosed is the operator's own health probe saying no.
var CodeGateClosed = ops.Define("gate-closed", ops.Rule{
	Title: "The gate command holds the run back", Level: ops.Wait,
	Remedy: "Nothing new starts until it exits 0.",
})

// gateLifetime is how long the gate's answer stands.
const gateLifetime = 3 * time.Second

// pollHooks journals the hooks that have ended. It comes before each read, so
// that a step which sees a hook's end also sees the cluster after it.
func (d *driver) pollHooks(step Step) error {
	var events []Event
	for _, call := range d.history.running {
		end, ended := ops.HookEnd{Key: hookOf(call).Key(), Outcome: ops.HookFailed, Reason: call.Reason}, true
		switch call.Outcome {
		case ops.Rejected:
		case ops.Deferred:
			end.Outcome = ops.HookNeverRan
		default:
			end, ended = d.Hooks.PollHook(hookOf(call))
		}
		if ended {
			events = append(events, Event{Type: EventHookEnded, Step: step.ID, Hook: &end})
			d.progressAt, d.changeAt = d.Cluster.Now(), d.Cluster.Now()
		}
	}
	return d.record(events...)
}

// consult takes a decision to those outside the cluster who have a say: the operator, and the gate.
// It reports whether it has put off what was to start, so that the guards have not had their say.
func (d *driver) consult(ctx context.Context, decision *Decision) (putOff bool) {
	if decision.Pause != "" && !d.rehearsing {
		d.halt(Ending{State: Paused, Reason: decision.Pause, Findings: d.blockersAmong(decision.Findings)})
	}
	// A question waits for a person, so another node that is down is brought back first.
	bringingBack := len(decision.Finish)+len(d.history.running) > 0
	if question := decision.Question; question != nil && d.stop == nil && !bringingBack {
		answer, known := false, false
		if d.Ask != nil {
			answer, known = d.Ask(question.Text)
		}
		if known {
			decision.Notes, decision.Again = append(decision.Notes, question.Key.New(answer)), true
			decision.Start, d.progressAt = nil, d.Cluster.Now() // the answer took time, so the cluster is read again
		} else {
			d.halt(Ending{State: Paused, Reason: "the cluster cannot show it, so you must say", Question: question.Text})
		}
	}
	if len(decision.Start) == 0 || d.stop != nil || !d.isGateStale(decision.Start) {
		return false
	}
	// The gate takes time, so the cluster is read again before anything starts.
	if asked := d.callGate(ctx); !asked || d.gateFindings != nil {
		return false
	}
	decision.Start, decision.Again = nil, true
	return true
}

// isGateStale also asks afresh before each node is stopped. An answer stands for at least one read, however slow.
func (d *driver) isGateStale(start []ops.Action) bool {
	stops := len(ops.Only[ops.StopNode](start))+len(ops.Only[ops.RetireNode](start)) > 0
	stale := !d.gateJustAsked && (d.Cluster.Now().Sub(d.gateAskedAt) > gateLifetime || (stops && d.gateFindings == nil))
	d.gateJustAsked = stale
	return stale
}

// callGate reports whether there was a gate to ask. A rescue has none.
func (d *driver) callGate(ctx context.Context) bool {
	if d.history.gate == nil || d.rehearsing || d.run.Header.Rescue || d.run.IsAborting() {
		return false
	}
	d.gateFindings = nil
	if err := d.Hooks.CallGate(ctx, *d.history.gate); err != nil {
		d.gateFindings = []ops.Finding{CodeGateClosed.On(ops.WholeCluster, "the gate says no: %v", err)}
	}
	d.gateAskedAt = d.Cluster.Now()
	return true
}

// needPerson stops an unattended run at something that has no hook.
func (d *driver) needPerson(start []ops.Action) {
	if i := slices.IndexFunc(start, IsManual); i >= 0 && !d.Attended {
		d.halt(Ending{State: Paused, Reason: "it is now safe to " + start[i].String() + ", and there is no hook for that; do it, then resume"})
	}
}

// IsManual reports whether an action is for the operator to do by hand.
func IsManual(action ops.Action) bool {
	hooked, isHook := action.(ops.HookAction)
	return isHook && hooked.Call().IsManual()
}

// HasHalfDoneWork reports whether the run left a hook running, or a node down that it could bring back.
func (r *Run) HasHalfDoneWork() bool {
	hasNodeDown := r.Procedure.Cleanup().HasNodeDown
	return len(r.history.running) > 0 || (hasNodeDown != nil && !r.IsAborting() && hasNodeDown(r.history))
}

// FinishHalfDone finishes what a run left half done, and starts nothing new. It needs no
// snapshot, lock or consent. It reports whether the run is then ready to be
// reloaded and resumed.
func (e Engine) FinishHalfDone(ctx context.Context, run *Run, approval Approval) (ending Ending, ready bool, err error) {
	d := newDriver(e, run)
	approval.FinishOnly, approval.Abort = true, run.IsAborting()
	if err := d.record(Event{Type: EventApproved, Approval: &approval}); err != nil {
		return Ending{}, false, err
	}
	d.halt(Ending{State: Paused, Reason: "what it left half done is finished"})
	d.onlyFinishing = true
	ending, err = d.drive(ctx)
	return ending, err == nil && d.onlyFinishing && !ending.State.IsClosed(), err
}
