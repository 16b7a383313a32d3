package engine

import (
	"time"

	"kops/ops"
)

// CodeNotAsPlanned keeps a run from being called done when the cluster does not show its result.
var CodeNotAsPlanned = ops.Define("not-as-planned", ops.Rule{
	Title: "The cluster does not show what the run was to do", Level: ops.Wait,
	Remedy: "Something has changed it since, or cannot be read. Resume once that is put right, or abort and plan again.",
})

const (
	lastLookID = "last-look"
	// lastLookGrace lets every broker's metadata catch up with the run's last action.
	lastLookGrace = 3 * time.Second
)

var healthNote = DefineNote[ops.Trouble]("health-at-start")

// lastLook reads the cluster afresh once the steps are done. It is never journalled as done, so a resume looks again.
type lastLook struct {
	run     *Run
	cleanup Cleanup
	// doubtedSince is when the cluster first showed anything but what was promised.
	doubtedSince time.Time
	// worse holds the trouble that the cluster did not have when the run began.
	worse []ops.Finding
}

func newLastLook(run *Run) *lastLook { return &lastLook{run: run, cleanup: run.Procedure.Cleanup()} }

func (l *lastLook) step() Step {
	scope := l.run.Procedure.Brief().Scope
	scope.Parts &^= ops.PartWriteRates | ops.PartLock
	return Step{ID: lastLookID, Scope: FixedScope(scope), Next: l.next}
}

func (l *lastLook) next(s *ops.Snapshot, h *History) Decision {
	var d Decision
	if l.cleanup.Restore != nil && !l.cleanup.Restore(&d, s, h) {
		return d
	}
	unmet := l.run.Procedure.Verify(s, h)
	// A journal without the note cannot tell old trouble from new, so all of it is reported.
	atStart, _ := healthNote.Latest(h)
	l.worse = ops.AllAt(ops.Warn, atStart.Worsened(s))
	kept := !h.Blocks(unmet)
	if l.doubtedSince.IsZero() {
		l.doubtedSince = s.Time
	}
	if (!kept || len(l.worse) > 0) && s.Time.Sub(l.doubtedSince) < lastLookGrace {
		d.HalfDone, d.Progress.Doing = true, "checking the result"
		return d
	}
	d.Findings, d.Done = append(d.Findings, unmet...), kept
	if !kept {
		d.Failure = "its steps are over, but the cluster does not show their result"
	}
	return d
}

// ending is for a run whose promise holds.
func (l *lastLook) ending() Ending {
	if len(l.worse) == 0 {
		return Ending{State: Done}
	}
	if !healthNote.Exists(l.run.History()) {
		return Ending{State: Done, Reason: "the cluster is not healthy", Findings: l.worse}
	}
	return Ending{State: Done, Reason: "the cluster is less healthy than when the run began", Findings: l.worse}
}

// NotShownBy finds the actions whose result the cluster does not show.
func NotShownBy[A ops.Action](s *ops.Snapshot, actions ...A) []ops.Finding {
	var findings []ops.Finding
	for _, action := range actions {
		if !action.Holds(s) {
			findings = append(findings, CodeNotAsPlanned.On(ops.WholeCluster, "the run was to %s, and the cluster does not show that", action))
		}
	}
	return findings
}
