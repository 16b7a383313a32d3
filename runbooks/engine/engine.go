// Package engine holds the one loop that runs every procedure: observe, decide, guard,
// journal the intent, apply, journal the result. It knows no procedure, and touches no file.
package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"kops/ops"
)

// DefaultStallTimeout is how long a run goes without progress before it stops.
const DefaultStallTimeout = 15 * time.Minute

// Engine runs procedures on one cluster.
type Engine struct {
	Cluster ops.Cluster
	// Simulated must say whether Cluster is, so that a rehearsal is never resumed on a real cluster.
	Simulated bool
	// Hooks follows the hooks that Cluster launches.
	Hooks ops.HookRunner
	// Attended means that a person is there, to stop or start a node that has no hook.
	Attended bool
	// Ask, if set, puts a Question to the operator, who may not know.
	Ask func(question string) (answer, known bool)
	// Watch, if set, is told of each event.
	Watch        func(Event)
	StallTimeout time.Duration
	// HasRoom, if set, says whether the journal's disk has room to spare. If not, the run finishes what is half done and stops.
	HasRoom func() bool
	// Begun, if set, is called once the guards have let the run begin and it is in its journal, before any action.
	Begun func() error
	// Until, if set, is when the run stops starting anything new.
	Until time.Time
}

// Execute drives a run until it ends or must stop. Cancelling ctx starts
// nothing new and finishes what must not be left half done. The error is for a
// cluster that cannot be read at the start, or a journal that cannot be written.
func (e Engine) Execute(ctx context.Context, run *Run, approval Approval) (Ending, error) {
	d := newDriver(e, run)
	return d.execute(ctx, approval)
}

func (d *driver) execute(ctx context.Context, approval Approval) (Ending, error) {
	d.history.waivers.add(approval.Waivers)
	brief := d.run.Brief()
	madeInSimulation := d.run.Header.Simulation != ""
	if madeInSimulation != d.Simulated {
		return refusal(ops.CodeWrongCluster.On(ops.WholeCluster, "a run on a simulated cluster and a run on a real one can never stand in for each other")), nil
	}
	if unconfirmed := CheckConfirmed(brief.Irreversible, approval.Confirmed); unconfirmed != nil && !d.rehearsing {
		return refusal(unconfirmed...), nil
	}
	var findings []ops.Finding
	lockTopicMissing := false
	if brief.Exclusive {
		findings, lockTopicMissing = d.takeLock(ctx, approval.Operator)
		defer d.releaseLock(ctx)
	}
	d.history.gate = cmp.Or(approval.Gate, d.history.gate)
	if !d.history.HasActed() {
		d.callGate(ctx)
		findings = append(findings, d.gateFindings...)
	}
	// The cluster is read again because the lock, or a prompt, has taken time.
	if !approval.Prompted && !d.rehearsing {
		brief.Scope.Parts &^= ops.PartWriteRates
	}
	d.history.lookedAt = d.Cluster.Now()
	snapshot, err := d.Cluster.Observe(ctx, brief.Scope)
	if err != nil {
		return Ending{}, err
	}
	d.freshness.remember(d.snapshotAge())
	snapshot.Checklist = d.checklist
	if brief.Exclusive && !snapshot.Missed(ops.PartLock) && !d.run.IsAborting() {
		snapshot.Checked(checkLock)
	}
	findings = d.blockersAmong(append(findings, d.preflight(snapshot)...))
	if len(findings) > 0 {
		return refusal(findings...), nil
	}
	warned := len(d.warnings)
	if lockTopicMissing {
		findings = d.blockersAmong(d.createTopicAndLock(ctx, snapshot, approval.Operator))
		if len(findings) > 0 {
			return refusal(findings...), nil
		}
	}
	snapshot.Checklist = nil // the health that is noted below is no guard
	opening, err := d.run.opening(d.Cluster.Now(), approval)
	if len(d.warnings) > warned {
		opening = append(opening, Event{Type: EventWarning, Findings: d.warnings[warned:]})
	}
	if !d.history.HasActed() {
		opening = append(opening, Event{Type: EventNotes, Notes: []Note{healthNote.New(ops.TroubleOf(snapshot))}})
	}
	if err == nil {
		err = d.record(opening...)
	}
	if err == nil && d.Begun != nil {
		err = d.Begun()
	}
	if err != nil {
		return Ending{}, err
	}
	return d.drive(ctx)
}

func refusal(findings ...ops.Finding) Ending {
	return Ending{State: Refused, Reason: "a guard refuses", Findings: findings}
}

// preflight judges the whole plan, but only until the run has acted: after that the guards judge each action.
func (d *driver) preflight(s *ops.Snapshot) []ops.Finding {
	if wrong := CheckCluster(s, d.run.Header.ClusterID); wrong != nil || d.history.HasActed() || d.run.IsAborting() {
		return wrong
	}
	return d.run.Procedure.Preflight(s)
}

// CheckCluster refuses any cluster but the expected one. An empty id expects none in particular.
func CheckCluster(s *ops.Snapshot, expectedID string) []ops.Finding {
	if expectedID == "" || s.ClusterID == expectedID {
		return nil
	}
	return []ops.Finding{ops.CodeWrongCluster.On(ops.WholeCluster, "this is cluster %s, and the plan is for cluster %s", s.ClusterID, expectedID)}
}

// drive takes the steps in order. A run that is stopping still passes through
// the steps that have only half-done work to finish.
func (d *driver) drive(ctx context.Context) (Ending, error) {
	steps := d.run.Steps()
	unfinished := slices.ContainsFunc(steps, func(step Step) bool { return !d.history.Finished(step.ID) })
	repeats := !unfinished && d.run.Brief().Repeatable
	for i, step := range steps {
		if d.history.Finished(step.ID) && !repeats {
			continue
		}
		if err := d.record(Event{Type: EventStep, Step: step.ID, Stage: &Stage{i + 1, len(steps), step.Title}}); err != nil {
			return Ending{}, err
		}
		done, err := d.driveStep(ctx, step)
		if err != nil {
			return Ending{}, err
		}
		if !done {
			return d.end(*d.stop)
		}
		if err := d.record(Event{Type: EventStepDone, Step: step.ID}); err != nil {
			return Ending{}, err
		}
	}
	if d.run.IsAborting() {
		return d.end(Ending{State: Aborted})
	}
	look := newLastLook(d.run)
	done, err := d.driveStep(ctx, look.step())
	if err != nil {
		return Ending{}, err
	}
	if !done {
		return d.end(*d.stop)
	}
	return d.end(look.ending())
}

func (d *driver) end(ending Ending) (Ending, error) {
	if leftovers := d.run.Procedure.Cleanup().Leftovers; leftovers != nil {
		ending.Left = leftovers(d.history)
	}
	return ending, d.recordEnding(ending)
}

func (d *driver) recordEnding(ending Ending) error {
	ending.Findings = firstFew(ending.Findings)
	return d.record(Event{Type: EventEnded, Ending: &ending})
}

// firstFew keeps an event small when a whole cluster is in trouble.
func firstFew(findings []ops.Finding) []ops.Finding {
	const kept = 100
	return slices.Clip(findings[:min(len(findings), kept)])
}
