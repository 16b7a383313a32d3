package engine

import (
	"cmp"
	"context"
	"fmt"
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

// driver is one execution of a run.
type driver struct {
	Engine
	run        *Run
	history    *History
	reach      ops.Reach
	lease      ops.Lease
	rehearsing bool
	// checklist is kept for a dry run.
	checklist *ops.Checklist
	// onlyFinishing is set when the run was resumed only to finish half-done work. A real reason to stop replaces that one.
	onlyFinishing bool

	// stop is set once the execution is going to end.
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
	halfDone := false
	for {
		d.noticeStop(ctx)
		if err := d.pollHooks(step); err != nil {
			return false, err
		}
		warned, stopping := len(d.warnings), d.stop != nil
		d.history.lookedAt = d.Cluster.Now()
		decision, snapshot := d.decide(d.readContext(ctx), step)
		if snapshot != nil || step.Blind != nil {
			halfDone = decision.HalfDone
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
		nothingHalfDone := (!halfDone || work.lockedOut) && !aged && len(d.history.running) == 0
		if mustEnd || d.noticeStall(decision, work.blockers) || (stopping && nothingHalfDone) {
			return false, nil
		}
		justStopped := !stopping && d.stop != nil
		if work.isEmpty() && !aged && !decision.Again && !justStopped {
			delay := min(d.pollDelay(cost, halfDone), cmp.Or(decision.NextLook, time.Hour))
			_ = d.Cluster.Wait(d.readContext(ctx), delay) // cut short only by a stop, which the next turn sees
		}
	}
}

// readContext returns the context for reads and waits: a stop cuts them short once, and then lets half-done work finish.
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
	blind = d.blockersAmong(blind)
	if len(blind) > 0 {
		return Decision{Findings: blind}, nil
	}
	if step.ID != lastLookID { // that compares health, and holds nothing back for it
		snapshot.Checklist = d.checklist
	}
	return step.Next(snapshot, d.history), snapshot
}

// act journals and applies. It reports whether the run must end at once, because the cluster rejects even the work that must be finished.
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

// pollDelay looks often just after a change, and keeps a large cluster from being read flat out.
func (d *driver) pollDelay(cost time.Duration, halfDone bool) time.Duration {
	idle := d.Cluster.Now().Sub(d.changeAt)
	if d.rehearsing {
		return max(longestPoll, idle/8)
	}
	if halfDone {
		return min(max(idle/8, shortestPoll), watchfulPoll)
	}
	return max(min(3*cost, 5*longestPoll), min(max(idle/8, shortestPoll), longestPoll))
}
