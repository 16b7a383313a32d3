package engine

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"kops/ops"
)

const (
	// ShowDelay is how long the cluster is given to show an action before it is sent again.
	ShowDelay = 5 * time.Second
	// retryDelay spaces the attempts at an action that the cluster has put off.
	retryDelay   = time.Second
	shortestPoll = 20 * time.Millisecond
	longestPoll  = time.Second
	// watchfulPoll is for when a node is down, and every moment counts.
	watchfulPoll = 150 * time.Millisecond
)

// driver is one sitting of a run.
type driver struct {
	Engine
	run        *Run
	history    *History
	reach      ops.Reach
	lease      ops.Lease
	rehearsing bool
	// checklist is kept for a dry run.
	checklist *ops.Checklist
	// onlyFinishing is set while the only reason to stop is that the sitting was to settle and no more.
	onlyFinishing bool

	// stop is set once the sitting is going to end.
	stop *Ending
	// progressAt is when the step last got anywhere, and changeAt when anything last happened.
	progressAt, changeAt time.Time
	furthest             Progress
	pausedOn             []ops.Code
	freshness            freshness

	gateAskedAt   time.Time
	gateFindings  []ops.Finding
	gateJustAsked bool

	// Each warning and waived finding is kept once.
	seen             map[Waiver]bool
	warnings, waived []ops.Finding
	attempts         int
}

func newDriver(engine Engine, run *Run) *driver {
	engine.StallTimeout = cmp.Or(engine.StallTimeout, DefaultStallTimeout)
	run.history.leaveTimeout = min(longestLeave, engine.StallTimeout*3/4)
	return &driver{Engine: engine, run: run, history: run.history, reach: run.Reach(), seen: map[Waiver]bool{}}
}

// driveStep is the one loop. It reports whether the step is done; if not, d.stop says why.
func (d *driver) driveStep(ctx context.Context, step Step) (bool, error) {
	d.progressAt, d.changeAt, d.furthest = d.Cluster.Now(), d.Cluster.Now(), Progress{}
	for unsettled := false; ; {
		d.noticeStop(ctx)
		if err := d.pollHooks(step); err != nil {
			return false, err
		}
		warned, stopping := len(d.warnings), d.stop != nil
		d.history.lookedAt = d.Cluster.Now()
		decision, snapshot := d.decide(d.readContext(ctx), step)
		if snapshot != nil || step.Blind != nil {
			unsettled = decision.HalfDone
		}
		cost := d.Cluster.Now().Sub(d.history.lookedAt)
		d.noticeStop(ctx)
		putOff := d.consult(ctx, &decision)
		work := d.guard(snapshot, decision)
		work.unjudged = putOff
		if err := d.report(step, decision, d.warnings[warned:], work); err != nil {
			return false, err
		}
		aged := d.putOffIfAged(&work, decision.Done && step.ID == lastLookID)
		mustEnd, err := d.act(context.WithoutCancel(ctx), step, decision.Notes, work)
		if err != nil || (decision.Done && work.isEmpty() && !aged) {
			return err == nil, err
		}
		// The step must have had one look in the knowledge that the run is stopping.
		nothingHalfDone := (!unsettled || work.lockedOut) && !aged && len(d.history.running) == 0
		if mustEnd || d.noticeStall(decision, work.blockers) || (stopping && nothingHalfDone) {
			return false, nil
		}
		if work.isEmpty() && !aged && !decision.Again && stopping == (d.stop != nil) {
			delay := min(d.pollDelay(cost, unsettled), cmp.Or(decision.NextLook, time.Hour))
			_ = d.Cluster.Wait(d.readContext(ctx), delay) // cut short only by a stop, which the next turn sees
		}
	}
}

// readContext returns the context for reads and waits: a stop cuts them short once, and then lets the settling finish.
func (d *driver) readContext(ctx context.Context) context.Context {
	if d.stop != nil {
		return context.WithoutCancel(ctx)
	}
	return ctx
}

// decide returns no snapshot when the cluster could not be seen well enough to ask the step.
func (d *driver) decide(ctx context.Context, step Step) (Decision, *ops.Snapshot) {
	scope := step.Scope(d.history).Reaching(d.reach)
	snapshot, err := d.Cluster.Observe(ctx, scope)
	if ctx.Err() != nil {
		return Decision{}, nil
	}
	if err != nil {
		var decision Decision
		if step.Blind != nil {
			decision = step.Blind(d.history)
		}
		decision.Findings = append(decision.Findings, ops.CodeUnchecked.On("metadata", "%v", err))
		return decision, nil
	}
	// Without the list of moves, a partition that is moving would look as if its move had been cancelled.
	blind := append(CheckCluster(snapshot, d.run.Header.ClusterID), ops.Unchecked(snapshot, scope.Parts&ops.PartMoves)...)
	if blind = d.blockersAmong(blind); len(blind) > 0 {
		return Decision{Findings: blind}, nil
	}
	if step.ID != lastLookID { // that compares health, and holds nothing back for it
		snapshot.Checklist = d.checklist
	}
	return step.Next(snapshot, d.history), snapshot
}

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

// act journals and applies. It reports whether the run must end at once, because even its settling is rejected.
func (d *driver) act(ctx context.Context, step Step, notes []Note, work guardedWork) (mustEnd bool, err error) {
	var events []Event
	if len(notes) > 0 {
		events = append(events, Event{Type: EventNotes, Step: step.ID, Notes: notes})
	}
	actions := slices.Concat(work.hooks, work.rest)
	if len(actions) > 0 {
		events = append(events, Event{Type: EventIntent, Step: step.ID, Actions: actions})
	}
	if err := d.record(events...); err != nil || len(actions) == 0 {
		return false, err
	}
	results := d.applyIfFresh(ctx, work)
	d.attempts, d.changeAt = d.attempts+len(actions), d.Cluster.Now()
	var rejections []string
	for i, result := range results {
		if result.Outcome == ops.Rejected {
			rejections = append(rejections, fmt.Sprintf("%s (%s)", actions[i], result.Reason))
		}
	}
	if len(rejections) > 0 {
		mustEnd = d.stop != nil
		d.halt(Ending{State: Failed, Reason: "could not " + ops.Some(rejections)})
	}
	return mustEnd, d.record(Event{Type: EventResult, Step: step.ID, Results: results})
}

// report tells of warnings, of pauses as they begin and end, and of progress.
func (d *driver) report(step Step, decision Decision, warnings []ops.Finding, work guardedWork) error {
	blockers := work.blockers
	var events []Event
	if len(warnings) > 0 {
		events = append(events, Event{Type: EventWarning, Step: step.ID, Findings: warnings})
	}
	var codes []ops.Code
	for _, blocker := range blockers {
		if !slices.Contains(codes, blocker.Code) {
			codes = append(codes, blocker.Code)
		}
	}
	slices.Sort(codes)
	if work.unjudged && len(codes) == 0 {
		codes = d.pausedOn
	}
	switch {
	case d.stop != nil || slices.Equal(codes, d.pausedOn):
	case len(codes) > 0:
		events = append(events, Event{Type: EventPaused, Step: step.ID, Findings: firstFew(blockers)})
	default:
		events = append(events, Event{Type: EventContinued, Step: step.ID})
	}
	d.pausedOn = codes
	err := d.record(events...)
	if d.Watch != nil && decision.Progress != (Progress{}) {
		d.Watch(Event{Type: EventProgress, Time: d.Cluster.Now().UTC(), Step: step.ID, Progress: &decision.Progress})
	}
	return err
}

func (d *driver) record(events ...Event) error {
	if len(events) == 0 {
		return nil
	}
	for i := range events {
		events[i].Time = d.Cluster.Now().UTC()
	}
	if err := d.run.record(events...); err != nil || d.Watch == nil {
		return err
	}
	for _, event := range events {
		d.Watch(event)
	}
	return nil
}

// halt makes the sitting end once it has settled. The first reason stands.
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

// noticeStall stops a run that is getting nowhere. It reports whether even the settling has stalled.
func (d *driver) noticeStall(decision Decision, blockers []ops.Finding) bool {
	now, progress := d.Cluster.Now(), decision.Progress
	if progress.Done > d.furthest.Done {
		d.changeAt = now
	}
	// A wait with no end in sight is for a person, and none comes to a dry run.
	patient := decision.WaitsOnPurpose && len(blockers) == 0 && (!d.rehearsing || decision.NextLook > 0 || progress.SecondsLeft > 0)
	if progress.Done > d.furthest.Done || progress.BytesDone > d.furthest.BytesDone || patient || len(d.history.running) > 0 {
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
	settling := d.stop != nil || decision.HalfDone
	d.halt(Ending{State: Paused, Reason: d.describeStall(decision), Findings: blockers})
	return settling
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

// pollDelay looks often just after a change, and keeps a large cluster from being read flat out.
func (d *driver) pollDelay(cost time.Duration, unsettled bool) time.Duration {
	idle := d.Cluster.Now().Sub(d.changeAt)
	if d.rehearsing {
		return max(longestPoll, idle/8)
	}
	if unsettled {
		return min(max(idle/8, shortestPoll), watchfulPoll)
	}
	return max(min(3*cost, 5*longestPoll), min(max(idle/8, shortestPoll), longestPoll))
}
