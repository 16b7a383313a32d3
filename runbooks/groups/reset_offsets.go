// Package groups holds the procedure that resets the committed offsets of consumer groups.
package groups

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"kops/ops"
	"kops/plans/offsets"
	"kops/runbooks/engine"
)

// KindResetOffsets is the kind of ResetOffsets.
const KindResetOffsets engine.Kind = "reset-offsets"

// CodeFollowedStart tells of the one way in which a commit may differ from its preview.
var CodeFollowedStart = ops.Define("followed-start", ops.Rule{
	Title: "Retention has moved the log's start since the plan was made", Level: ops.Warn,
	Remedy: "The new start is committed.",
})

// ResetOffsets commits a plan's offsets, once nothing else has committed for the quiet period.
type ResetOffsets struct {
	offsets.Plan
	QuietMillis int64 `json:"quiet_period_ms"`
}

// Kind implements Procedure.
func (ResetOffsets) Kind() engine.Kind { return KindResetOffsets }

// Brief implements Procedure.
func (r ResetOffsets) Brief() engine.Brief {
	groups := r.Groups()
	who := ops.Count(len(groups), "group")
	if len(groups) == 1 {
		who = "group " + groups[0]
	}
	brief := engine.Brief{Title: "Reset " + who + " " + r.Target, Scope: r.scope()}
	if r.QuietMillis > 0 {
		brief.Unrehearsed = []string{"the watch for consumers that commit without being members"}
	}
	return brief
}

func (r ResetOffsets) scope() ops.Scope {
	// One change for each group and topic names them all.
	var samples []ops.Action
	for i, change := range r.Changes {
		if i == 0 || change.Group != r.Changes[i-1].Group || change.Topic != r.Changes[i-1].Topic {
			samples = append(samples, change.CommitOffset)
		}
	}
	scope := ops.ScopeOf(samples)
	scope.Parts |= ops.PartOffsets
	return scope
}

// Preflight implements Procedure. It judges positions that would not change
// too, so that an active group is never told that all is as planned.
func (r ResetOffsets) Preflight(s *ops.Snapshot) []ops.Finding {
	var findings []ops.Finding
	actions, seen := make([]ops.Action, len(r.Changes)), make(map[string]bool, len(r.Changes))
	for i, change := range r.Changes {
		subject := change.Subject()
		if seen[subject] {
			findings = append(findings, change.Finding(ops.CodeInvalidPlan, "is in the plan twice"))
		}
		actions[i], seen[subject] = change.Action(s), true
	}
	return append(findings, ops.Guard(s, actions, ops.Job{})...)
}

// Steps implements Procedure. The commit step shares the watch, and keeps it
// again if it is stale: after a resume, or after a guard has held the run back.
func (r ResetOffsets) Steps() []engine.Step {
	watch := newQuietWatch(time.Duration(r.QuietMillis)*time.Millisecond, r.scope())
	commit := engine.Step{ID: "commit", Title: "Commit the offsets, and read them back", Scope: watch.scope,
		Next: func(s *ops.Snapshot, h *engine.History) engine.Decision {
			return r.next(s, h, watch)
		}}
	if r.QuietMillis <= 0 {
		return []engine.Step{commit}
	}
	quiet := engine.Step{ID: "quiet-period", Title: "Watch for other commits for " + watch.period.String(),
		Scope: watch.scope, Next: func(s *ops.Snapshot, h *engine.History) engine.Decision {
			d := r.next(s, h, watch)
			d.Done, d.Start = d.Done || len(d.Start) > 0, nil
			return d
		}}
	return []engine.Step{quiet, commit}
}

func (r ResetOffsets) next(s *ops.Snapshot, h *engine.History, watch *quietWatch) engine.Decision {
	if watch.isCalm(s) {
		return watch.look(s, nil)
	}
	d := engine.Decision{Start: make([]ops.Action, 0, len(r.Changes))}
	var overwritten []string
	left := 0
	for _, change := range r.Changes {
		now, known := change.Found(s)
		switch last := h.Last(change.CommitOffset); {
		case known && (ops.SamePosition(now, change.To) || landed(last, now) != nil):
			continue
		case known && last != nil && last.Outcome == ops.Applied:
			// Even if it is back where it began: a consumer may have replayed all the way there.
			overwritten = append(overwritten, change.Subject()+" is at "+ops.ShowPosition(now))
		default:
			d.Start, d.Findings = appendCommit(d, s, h, change)
		}
		left++
	}
	d.Progress, d.Done = engine.Progress{Done: len(r.Changes) - left, Total: len(r.Changes)}, left == 0
	if overwritten != nil {
		return engine.Decision{Failure: "something has committed since this run did, so it will not commit again: " + ops.Some(overwritten)}
	}
	if d.Done {
		return d
	}
	if findings := ops.Guard(s, d.Start, ops.Job{}); h.Blocks(findings) {
		// A position that moves under the watch is better explained by the watch.
		findings = append(watch.strangers(s), findings...)
		watch.restart()
		return engine.Decision{Findings: findings, Progress: d.Progress}
	}
	if !watch.isOver() {
		return watch.look(s, watch.strangers(s))
	}
	return d
}

func appendCommit(d engine.Decision, s *ops.Snapshot, h *engine.History, change offsets.Change) ([]ops.Action, []ops.Finding) {
	action := change.Action(s)
	if action.To != change.To {
		d.Findings = append(d.Findings, action.Finding(CodeFollowedStart, "goes to %d, not %d", action.To.Offset, change.To.Offset))
	}
	// Under a waiver the journal must still hold what was really overwritten.
	if moved := action.CheckUnmoved(s); moved != nil && !h.Blocks(moved) {
		action.From, _ = action.Found(s)
	}
	return append(d.Start, action), d.Findings
}

// landed returns the attempt, this one or an earlier, that committed a position, or nil.
func landed(attempt *engine.Attempt, position *ops.Commit) *engine.Attempt {
	for ; attempt != nil; attempt = attempt.Previous {
		if commit, isCommit := attempt.Action.(ops.CommitOffset); isCommit && ops.SamePosition(commit.To, position) {
			break
		}
	}
	return attempt
}

// planUndo makes the undo a reset too, so that it has the same guards and a quiet period.
func (r ResetOffsets) planUndo(ctx context.Context, live ops.Cluster, h *engine.History, inverses *engine.Inverses) (engine.Procedure, error) {
	s, err := live.Observe(ctx, r.scope())
	if err != nil {
		return nil, err
	}
	undo := ResetOffsets{Plan: offsets.Plan{Target: "back to before run " + inverses.RunID}, QuietMillis: max(r.QuietMillis, DefaultQuietPeriod.Milliseconds())}
	for _, change := range r.Changes {
		now, _ := change.Found(s)
		attempt := h.Last(change.CommitOffset)
		if !mayHaveLanded(attempt) {
			continue
		}
		if change.Lookup(s) == nil {
			undo.LeftOut = append(undo.LeftOut, fmt.Sprintf("topic %s: it has been deleted since", change.Topic))
			continue
		}
		back := offsets.Change{CommitOffset: cmp.Or(landed(attempt, now), attempt).Action.Inverse().(ops.CommitOffset)}
		// Kafka drops a group that has no offsets left, so its absence is no typo here.
		back.CreatesGroup, back.MayLeaveLog = true, change.WasOutside
		if back.To != nil && !change.Lookup(s).HoldsOffset(back.To.Offset) {
			back.Note = offsets.OutsideLog
		}
		undo.Changes = append(undo.Changes, back)
	}
	undo.LeftOut = slices.Compact(undo.LeftOut)
	return undo, nil
}

func mayHaveLanded(attempt *engine.Attempt) bool {
	for ; attempt != nil; attempt = attempt.Previous {
		if attempt.Outcome == ops.Applied || attempt.Outcome == ops.Unknown {
			return true
		}
	}
	return false
}

// CommitOutcome is what became of one of a reset's positions.
type CommitOutcome struct {
	Group string `json:"group"`
	ops.TopicPartition
	Before *ops.Commit `json:"before"`
	Wanted *ops.Commit `json:"wanted"`
	Found  *ops.Commit `json:"found"`
	// Result is committed, unchanged, or why the position is not as wanted.
	Result string `json:"result"`
	OK     bool   `json:"ok"`
}

// Outcomes sets a run's journal against a fresh read of its groups.
func (r ResetOffsets) Outcomes(s *ops.Snapshot, h *engine.History) []CommitOutcome {
	outcomes := make([]CommitOutcome, len(r.Changes))
	for i, change := range r.Changes {
		commit, last := change.CommitOffset, h.Last(change.CommitOffset)
		if last != nil {
			commit = last.Action.(ops.CommitOffset)
		}
		now, known := commit.Found(s)
		outcome := CommitOutcome{Group: commit.Group, TopicPartition: commit.TopicPartition,
			Before: commit.From, Wanted: commit.To, Found: now, OK: commit.Holds(s)}
		switch {
		case !known:
			outcome.Result = "could not be read back"
		case outcome.OK && last == nil:
			outcome.Result = "unchanged"
		case outcome.OK:
			outcome.Result = "committed"
		case last == nil:
			outcome.Result = "not attempted"
		case last.Outcome == ops.Applied:
			outcome.Result = "overwritten since"
		default:
			// Kafka's errors begin with their code, which is all that a row has room for.
			code, _, _ := strings.Cut(last.Reason, ": ")
			outcome.Result = strings.TrimSpace(string(last.Outcome) + " " + code)
		}
		outcomes[i] = outcome
	}
	return outcomes
}

// Verify implements Procedure.
func (r ResetOffsets) Verify(s *ops.Snapshot, h *engine.History) []ops.Finding {
	var findings []ops.Finding
	for _, change := range r.Changes {
		switch now, known := change.Found(s); {
		case !known:
			findings = append(findings, change.Finding(engine.CodeNotAsPlanned, "cannot be read back"))
		case !ops.SamePosition(now, change.To) && landed(h.Last(change.CommitOffset), now) == nil:
			findings = append(findings, change.Finding(engine.CodeNotAsPlanned, "is at %s, not %s", ops.ShowPosition(now), ops.ShowPosition(change.To)))
		}
	}
	return findings
}

// Reach implements Procedure.
func (ResetOffsets) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (r ResetOffsets) CheckPlan() error {
	return cmp.Or(
		engine.CheckSeconds("quiet_period_ms", float64(r.QuietMillis)/1000),
		engine.CheckEach("changes", r.Changes, checkCommit),
	)
}

// CheckLive implements Procedure.
func (ResetOffsets) CheckLive(context.Context, ops.Cluster, engine.Review) ([]ops.Finding, error) {
	return nil, nil
}

// Cleanup implements Procedure.
func (r ResetOffsets) Cleanup() engine.Cleanup { return engine.Cleanup{Undo: r.planUndo} }

func checkCommit(change offsets.Change) error {
	return cmp.Or(engine.Require(change.Group != "", "it names no group"),
		engine.Require(change.To == nil || change.To.Offset >= 0, "the new offset is negative"))
}
