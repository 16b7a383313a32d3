package engine

import (
	"reflect"
	"slices"

	"kops/ops"
)

// guardedWork is what may be done on one snapshot.
type guardedWork struct {
	// hooks bring a node back, and nothing holds them up. The rest need a fresh snapshot.
	hooks, rest []ops.Action
	// blockers hold back what is not here.
	blockers []ops.Finding
	// lockedOut means that another operator may hold the lock, so that even throttles must be left alone.
	lockedOut bool
	// unjudged means that what was to start has not met the guards, so no pause has cleared.
	unjudged bool
}

func (w guardedWork) isEmpty() bool { return len(w.hooks)+len(w.rest) == 0 }

// guard returns the actions that may go ahead now, and the findings that hold the rest back.
func (d *driver) guard(s *ops.Snapshot, decision Decision) guardedWork {
	var work guardedWork
	for _, action := range d.due(decision.Finish) {
		if bringsNodeBack(action) {
			work.hooks = append(work.hooks, action)
		} else {
			work.rest = append(work.rest, action)
		}
	}
	findings, start := decision.Findings, d.due(decision.Start)
	if d.stop != nil {
		start = nil
	}
	if len(start) > 0 {
		findings = slices.Concat(findings, ops.Guard(s, start, decision.Job), d.gateFindings)
	}
	if err := d.lockErr(); err != nil {
		// The other operator restores the throttles that it found, and this run restores its own after that.
		work.lockedOut = mayBeHeldByAnother(err) && len(work.rest) > 0 && !d.history.Waived(lockFinding(err))
		if work.lockedOut || len(start) > 0 {
			findings = append(findings, lockFinding(err))
		}
	}
	if work.lockedOut {
		work.rest = nil
	}
	work.blockers = d.blockersAmong(findings)
	if slices.ContainsFunc(work.blockers, func(f ops.Finding) bool { return f.Level == ops.Refuse }) {
		d.halt(refusal(work.blockers...))
	}
	if decision.Failure != "" {
		d.halt(Ending{State: Failed, Reason: decision.Failure, Findings: work.blockers})
	}
	if len(work.blockers) == 0 {
		d.needPerson(start)
	}
	if len(work.blockers) > 0 || d.stop != nil {
		start = nil
	}
	if slices.ContainsFunc(start, func(action ops.Action) bool { return !d.isRepeat(action) }) {
		d.progressAt = d.Cluster.Now()
	}
	work.rest = append(work.rest, start...)
	return work
}

// blockersAmong returns the findings that block and are not waived, and keeps the rest for the record.
func (d *driver) blockersAmong(findings []ops.Finding) []ops.Finding {
	var blockers []ops.Finding
	for _, finding := range findings {
		key, waived := Waiver{finding.Code, finding.Subject}, d.history.Waived(finding)
		switch {
		case finding.Blocks() && !waived:
			blockers = append(blockers, finding)
		case d.seen[key]:
		case waived:
			d.seen[key], d.waived = true, append(d.waived, finding)
		default:
			d.seen[key], d.warnings = true, append(d.warnings, finding)
		}
	}
	return blockers
}

func (d *driver) isRepeat(action ops.Action) bool {
	last := d.history.Last(action)
	return d.history.IsRecent(last) && reflect.DeepEqual(last.Action, action)
}

// due leaves out the actions that were sent too recently for the cluster to have shown them.
func (d *driver) due(actions []ops.Action) []ops.Action {
	return slices.DeleteFunc(actions, func(action ops.Action) bool {
		if !d.isRepeat(action) {
			return false
		}
		last := d.history.Last(action)
		if last.Outcome == ops.Deferred {
			return d.Cluster.Now().Sub(last.At) < retryDelay
		}
		return d.Cluster.Now().Sub(last.At) < ShowDelay
	})
}
