package engine

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"kops/ops"
)

// Attempt is an action that a run has tried.
type Attempt struct {
	Action ops.Action
	// Result is Unknown when the journal has the intent and no result.
	ops.Result
	Step string
	At   time.Time
	// End is how a hook's call ended, or nil while it runs.
	End *ops.HookEnd
	// Previous is the attempt before it on the same subject, or nil.
	Previous *Attempt
	// execution counts the approvals before it, which tells this process's attempts from an earlier one's.
	execution int
	// number places it among all the run's attempts, which no clock can be trusted to.
	number int
}

// History is a run's journal, folded: what was approved, attempted and overwritten.
type History struct {
	execution int
	// attempts counts the run's attempts, and earlierAttempts those of the executions before this one.
	attempts, earlierAttempts int

	aborting     bool
	stopping     bool
	leaveTimeout time.Duration
	lookedAt     time.Time
	waivers      waiverSet
	gate         *ops.Hook

	subjects  []*subjectHistory
	bySubject map[string]*subjectHistory
	// awaiting holds the attempts of the last intent, until its result comes.
	awaiting []*Attempt
	// running holds the calls of hooks that have not been seen to end.
	running  []*Attempt
	notes    map[string]jsontext.Value
	noteKeys []string
	begun    map[string]bool
	finished map[string]bool
	ending   *Ending
}

type subjectHistory struct{ first, last *Attempt }

func foldHistory(events []Event) *History {
	h := &History{
		waivers: waiverSet{}, bySubject: map[string]*subjectHistory{}, notes: map[string]jsontext.Value{},
		begun: map[string]bool{}, finished: map[string]bool{},
	}
	for _, event := range events {
		h.fold(event)
	}
	return h
}

func (h *History) fold(event Event) {
	switch event.Type {
	case EventApproved:
		h.execution, h.earlierAttempts = h.execution+1, h.attempts
		h.ending, h.stopping, h.aborting = nil, false, h.aborting || event.Approval.Abort
		h.waivers.add(event.Approval.Waivers)
		h.gate = cmp.Or(event.Approval.Gate, h.gate)
	case EventStep:
		h.begun[event.Step] = true
	case EventStepDone:
		h.finished[event.Step] = true
	case EventNotes:
		for _, note := range event.Notes {
			if h.notes[note.Key] == nil {
				h.noteKeys = append(h.noteKeys, note.Key)
			}
			h.notes[note.Key] = note.Value
		}
	case EventIntent:
		h.awaiting = h.awaiting[:0]
		for _, action := range event.Actions {
			h.attempt(&Attempt{Action: action, Result: ops.Result{Outcome: ops.Unknown}, Step: event.Step, At: event.Time, execution: h.execution})
		}
	case EventResult:
		for i := range min(len(event.Results), len(h.awaiting)) {
			h.awaiting[i].Result, h.awaiting[i].At = event.Results[i], event.Time
		}
	case EventHookEnded:
		h.running = slices.DeleteFunc(h.running, func(call *Attempt) bool {
			if hookOf(call).Key() == event.Hook.Key {
				call.End, call.At, call.execution = event.Hook, event.Time, h.execution
			}
			return call.End != nil
		})
	case EventEnded:
		h.ending = event.Ending
	}
}

func (h *History) attempt(attempt *Attempt) {
	h.attempts++
	h.awaiting, attempt.number = append(h.awaiting, attempt), h.attempts
	if _, isHook := attempt.Action.(ops.HookAction); isHook {
		h.running = append(h.running, attempt)
	}
	subject := attempt.Action.Subject()
	if known := h.bySubject[subject]; known != nil {
		known.last, attempt.Previous = attempt, known.last
		return
	}
	h.bySubject[subject] = &subjectHistory{attempt, attempt}
	h.subjects = append(h.subjects, h.bySubject[subject])
}

// Last returns the latest attempt on the same subject as an action, or nil.
func (h *History) Last(like ops.Action) *Attempt {
	if known := h.bySubject[like.Subject()]; known != nil {
		return known.last
	}
	return nil
}

// Unreverted returns a value other than the original that the run may have left in a config, and whether there is one.
func (h *History) Unreverted(resource ops.Resource, key string, original ops.ConfigValue) (ops.ConfigValue, bool) {
	for attempt := range h.MayBeInForce(ops.SetConfig{Resource: resource, Key: key}) {
		if written := attempt.Action.(ops.SetConfig).To; !ops.SameValue(written, original) {
			return written, true
		}
	}
	return nil, false
}

// MayBeInForce yields, latest first, the attempts on a subject that may be the last to have taken effect.
func (h *History) MayBeInForce(like ops.Action) iter.Seq[*Attempt] {
	return func(yield func(*Attempt) bool) {
		for attempt := h.Last(like); attempt != nil; attempt = attempt.Previous {
			mayHaveLanded := attempt.Outcome == ops.Applied || attempt.Outcome == ops.Unknown
			if mayHaveLanded && (!yield(attempt) || attempt.Outcome == ops.Applied) {
				return
			}
		}
	}
}

// Changes yields the first and the last attempt on each subject, in the order that they were begun.
func (h *History) Changes() iter.Seq2[*Attempt, *Attempt] {
	return func(yield func(first, last *Attempt) bool) {
		for _, subject := range h.subjects {
			if !yield(subject.first, subject.last) {
				return
			}
		}
	}
}

// HasActed reports whether the run has attempted anything.
func (h *History) HasActed() bool { return len(h.subjects) > 0 }

// IsRecent reports whether this process made the attempt, and not one before a resume.
func (h *History) IsRecent(attempt *Attempt) bool {
	return attempt != nil && attempt.execution == h.execution
}

// Began reports whether a step has been reached.
func (h *History) Began(step string) bool { return h.begun[step] }

// Finished reports whether a step is done.
func (h *History) Finished(step string) bool { return h.finished[step] }

// Stopping reports whether the run is about to stop, so that nothing more will start.
func (h *History) Stopping() bool { return h.stopping }

// Gate returns the operator's health probe for the run, or nil.
func (h *History) Gate() *ops.Hook { return h.gate }

// Waived reports whether the operator has set a finding aside.
func (h *History) Waived(finding ops.Finding) bool { return h.waivers.covers(finding) }

// Blocks reports whether any of the findings blocks, and has not been waived.
func (h *History) Blocks(findings []ops.Finding) bool {
	return slices.ContainsFunc(findings, func(f ops.Finding) bool { return f.Blocks() && !h.Waived(f) })
}

// LookedAt returns when the latest read began, which a step must know even if the read failed.
func (h *History) LookedAt() time.Time { return h.lookedAt }

// LeaveTimeout returns how long after its hook has ended a node must show some sign of going down.
func (h *History) LeaveTimeout() time.Duration { return h.leaveTimeout }

// Ending returns how the run last ended, or nil if it has been approved since.
func (h *History) Ending() *Ending { return h.ending }

// WasApplied reports whether the cluster accepted the latest attempt on the same subject as an action.
func (h *History) WasApplied(like ops.Action) bool {
	last := h.Last(like)
	return last != nil && last.Outcome == ops.Applied
}
