package engine

import (
	"context"
	"fmt"
	"time"

	"kops/ops"
)

// halt makes the execution end once nothing is half done. The first reason stands.
func (d *driver) halt(ending Ending) {
	if d.stop == nil || d.onlyFinishing {
		d.stop, d.history.stopping, d.progressAt, d.onlyFinishing = &ending, true, d.Cluster.Now(), false
	}
}

func (d *driver) noticeStop(ctx context.Context) {
	switch {
	case d.HasRoom != nil && !d.HasRoom():
		d.halt(Ending{State: Paused, Reason: "the disk of the state directory is full; make room there"})
	case d.stop != nil:
	case !d.Until.IsZero() && !d.Cluster.Now().Before(d.Until):
		d.halt(d.outOfTime())
	case ctx.Err() != nil:
		d.halt(Ending{State: Interrupted, Reason: "it was interrupted"})
	}
}

func (d *driver) outOfTime() Ending {
	return Ending{State: Paused, Reason: "the time ran out at " + d.Until.Format(time.RFC3339), OutOfTime: true}
}

// noticeStall stops a run that is getting nowhere. It reports whether even the half-done work has stalled.
func (d *driver) noticeStall(decision Decision, blockers []ops.Finding) bool {
	now, progress := d.Cluster.Now(), decision.Progress
	if progress.Done > d.furthest.Done {
		d.changeAt = now
	}
	// A wait with no end in sight is for a person, and none comes to a dry run.
	waiting := decision.WaitsOnPurpose && len(blockers) == 0 && (!d.rehearsing || decision.NextLook > 0 || progress.SecondsLeft > 0)
	if progress.Done > d.furthest.Done || progress.BytesDone > d.furthest.BytesDone || waiting || len(d.history.running) > 0 {
		d.progressAt = now
	}
	// A step that takes on more work counts from the start again.
	if progress.Total > 0 && progress.Total != d.furthest.Total {
		d.furthest = progress
	}
	d.furthest.Done, d.furthest.BytesDone = max(d.furthest.Done, progress.Done), max(d.furthest.BytesDone, progress.BytesDone)
	if now.Sub(d.progressAt) < d.StallTimeout {
		return false
	}
	finishing := d.stop != nil || decision.HalfDone
	d.halt(Ending{State: Paused, Reason: d.describeStall(decision), Findings: blockers})
	return finishing
}

func (d *driver) describeStall(decision Decision) string {
	stall := "nothing got further for " + ops.Span(d.StallTimeout)
	if d.rehearsing || d.Simulated {
		stall = "the run gets no further" // no time has passed, but for the simulator's
	}
	for _, attempt := range d.history.awaiting {
		if d.history.IsRecent(attempt) && attempt.Reason != "" {
			return fmt.Sprintf("%s; the last try to %s met: %s", stall, attempt.Action, attempt.Reason)
		}
	}
	waitsFor := decision.WaitsFor
	if waitsFor == nil {
		for _, action := range decision.Start {
			waitsFor = append(waitsFor, "the cluster has yet to "+action.String())
		}
	}
	switch {
	case len(waitsFor) > 0:
		return stall + ": " + ops.Some(waitsFor)
	case decision.Progress.Doing != "":
		return stall + " while " + decision.Progress.Doing
	}
	return stall
}
