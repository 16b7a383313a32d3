package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"kops/ops"
)

// CodeRehearsalFailed reports a dry run that did not reach its end.
var CodeRehearsalFailed = ops.Define("rehearsal-failed", ops.Rule{
	Title: "The dry run did not finish", Level: ops.Refuse,
	Remedy: "Remove the cause. The dry run is a model, so waive this if you know the real cluster to differ.",
})

// Review is what a dry run found.
type Review struct {
	Title string `json:"title"`
	// Stages lists the steps that are still to do.
	Stages []Stage `json:"stages"`
	// Findings holds the warnings, and what blocks the run.
	Findings []ops.Finding `json:"findings"`
	Waived   []ops.Finding `json:"waived"`
	// Refused means that the run would not begin.
	Refused bool `json:"refused"`
	// Actions counts what the rehearsal did. With none, the cluster is already as planned.
	Actions int `json:"actions"`
	// EstimatedSeconds is the simulator's time, and 0 if the rehearsal did not finish.
	EstimatedSeconds int64          `json:"estimated_seconds"`
	Irreversible     []Irreversible `json:"irreversible"`
	Unrehearsed      []string       `json:"unrehearsed"`
	// Waivers is what to approve: the operator's waivers, narrowed to the subjects that have each finding.
	Waivers []Waiver `json:"-"`
	// Checks lists what the guards looked at.
	Checks []*ops.Check `json:"-"`
	// Taken holds the first action of the rehearsal on each subject.
	Taken []ops.Action `json:"-"`
}

// Add takes in findings that only the real cluster could give.
func (r *Review) Add(findings []ops.Finding, waive []Waiver) {
	waivers := waiverSet{}
	waivers.add(waive)
	for _, finding := range findings {
		if waivers.covers(finding) {
			r.Waived, r.Waivers = append(r.Waived, finding), append(r.Waivers, Waiver{finding.Code, finding.Subject})
		} else {
			r.Findings, r.Refused = append(r.Findings, finding), r.Refused || finding.Blocks()
		}
	}
}

// Rehearse is a dry run: the same engine, on a simulated cluster that was
// seeded from a snapshot of run.Brief().Scope. It changes only that cluster.
func Rehearse(ctx context.Context, run *Run, simulated ops.Simulation, waive []Waiver) (Review, error) {
	brief, rehearsal := run.Brief(), run.Rehearsal()
	review := Review{Title: brief.Title, Irreversible: brief.Irreversible, Unrehearsed: brief.Unrehearsed}
	steps := rehearsal.Steps()
	for i, step := range steps {
		if !rehearsal.history.Finished(step.ID) {
			review.Stages = append(review.Stages, Stage{i + 1, len(steps), step.Title})
		}
	}
	assumeDone := func(string) (bool, bool) { return true, true }
	d := newDriver(Engine{Cluster: simulated, Hooks: simulated, Simulated: run.Header.Simulation != "", Attended: true, Ask: assumeDone}, rehearsal)
	d.rehearsing, d.checklist = true, &ops.Checklist{}
	begin := simulated.Now()
	ending, err := d.execute(ctx, Approval{Waivers: waive})
	if err != nil || ctx.Err() != nil {
		return Review{}, cmp.Or(ctx.Err(), err)
	}

	blockers := ending.Findings
	if ending.State.IsClosed() {
		review.EstimatedSeconds = int64(simulated.Now().Sub(begin).Round(time.Second).Seconds())
	} else if len(blockers) == 0 {
		blockers = []ops.Finding{CodeRehearsalFailed.On(ops.WholeCluster, "%s", ending.Reason)}
	}
	// A run that has begun pauses on what can heal. In the simulator nothing does, so that is no refusal.
	if run.history.HasActed() && ending.State != Refused {
		blockers = ops.AllAt(ops.Warn, blockers)
	}
	blockers = d.blockersAmong(blockers)
	review.Findings, review.Waived = slices.Concat(blockers, d.warnings), d.waived
	review.Refused, review.Actions = len(blockers) > 0, d.attempts
	review.Waivers, review.Checks = narrow(waive, d.waived), d.checklist.Made
	for first, last := range rehearsal.history.Changes() {
		if rehearsal.history.IsRecent(last) {
			review.Taken = append(review.Taken, first.Action)
		}
	}
	return review, nil
}

func narrow(asked []Waiver, waived []ops.Finding) []Waiver {
	var narrowed []Waiver
	for _, finding := range waived {
		narrowed = append(narrowed, Waiver{finding.Code, finding.Subject})
	}
	// Whether the lock can be had, and what the gate says, show only on trying.
	for _, code := range []ops.Code{CodeLockUnavailable, CodeGateClosed} {
		if slices.Contains(asked, Waiver{Code: code}) || slices.Contains(asked, Waiver{code, ops.WholeCluster}) {
			narrowed = append(narrowed, Waiver{code, ops.WholeCluster})
		}
	}
	return narrowed
}

// Then returns the review of two runs that follow each other, under the title of the second.
func (r Review) Then(next Review) Review {
	next.Stages = slices.Concat(r.Stages, next.Stages)
	for i := range next.Stages {
		next.Stages[i].Number, next.Stages[i].Of = i+1, len(next.Stages)
	}
	next.Findings, next.Waived = slices.Concat(r.Findings, next.Findings), slices.Concat(r.Waived, next.Waived)
	next.Irreversible, next.Unrehearsed = slices.Concat(r.Irreversible, next.Irreversible), slices.Concat(r.Unrehearsed, next.Unrehearsed)
	next.Waivers, next.Refused = slices.Concat(r.Waivers, next.Waivers), r.Refused || next.Refused
	next.Taken = slices.Concat(r.Taken, next.Taken)
	next.Actions, next.EstimatedSeconds = r.Actions+next.Actions, r.EstimatedSeconds+next.EstimatedSeconds
	return next
}
