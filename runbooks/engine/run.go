package engine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kops/ops"
)

// Run is one carrying-out of a procedure, which may take several executions.
type Run struct {
	Header    Header
	Procedure Procedure
	// Events holds the journal as it was when the run was opened.
	Events []Event

	// Journal is nil for a run that leaves no trace.
	Journal Journal

	history *History
	// stored means that the journal has been begun.
	stored bool
	// Close lets another process drive the run.
	Close func()
}

// Journal is where a run's events are kept.
type Journal interface {
	// Append returns once the events would survive a crash.
	Append(events ...Event) error
}

// JSONOptions are for whatever goes into a journal. A hook or a broker may say anything, and that must not stop it being written.
var JSONOptions = jsontext.AllowInvalidUTF8(true)

// NewRun returns a run that keeps no journal. Store.NewRun returns one that does.
func NewRun(procedure Procedure, target Target, operator string) *Run {
	brief := procedure.Brief()
	id := time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	return &Run{
		Header:    Header{ID: id, Kind: procedure.Kind(), Title: brief.Title, Target: target, Operator: operator, Rescue: brief.Rescue},
		Procedure: procedure, history: foldHistory(nil), Close: func() {},
	}
}

// Decoder reads a procedure back from its JSON.
type Decoder func(Kind, jsontext.Value) (Procedure, error)

// LoadRun returns the run that the events of a journal describe.
func LoadRun(events []Event, decode Decoder) (*Run, error) {
	if len(events) < 2 || events[1].Type != EventPlan {
		return nil, errors.New("it ends before the plan, so the run never acted")
	}
	procedure, err := decode(events[0].Header.Kind, events[1].Plan)
	if err != nil {
		return nil, fmt.Errorf("line 2: %w", err)
	}
	for i, event := range events {
		for _, note := range event.Notes {
			if err := note.check(); err != nil {
				return nil, fmt.Errorf("line %d: %w", i+1, err)
			}
		}
	}
	return &Run{Header: *events[0].Header, Procedure: procedure, Events: events, history: foldHistory(events), stored: true, Close: func() {}}, nil
}

// Rewind makes the run stand as its journal, read again, says. It can then be rehearsed and executed once more.
func (r *Run) Rewind(events []Event) { r.Events, r.history = events, foldHistory(events) }

// History returns what the run has done so far.
func (r *Run) History() *History { return r.history }

// IsStored reports whether the run has a journal to resume from.
func (r *Run) IsStored() bool { return r.stored }

// IsClosed reports whether the run is done or aborted.
func (r *Run) IsClosed() bool { return r.history.ending != nil && r.history.ending.State.IsClosed() }

// Abort makes the run's next execution take down its unfinished work, instead of carrying on.
func (r *Run) Abort() { r.history.aborting = true }

// IsAborting reports whether an abort has been asked for, in this execution or an earlier one.
func (r *Run) IsAborting() bool { return r.history.aborting }

// Brief describes the run's next execution.
func (r *Run) Brief() Brief {
	brief := r.Procedure.Brief()
	if r.IsAborting() {
		return Brief{Title: "Abort: " + brief.Title, Scope: brief.Scope.Union(abortScope).Reaching(r.Reach()), Exclusive: brief.Exclusive}
	}
	brief.Scope.Reach = r.Reach()
	if brief.Exclusive {
		brief.Scope.Parts |= ops.PartLock
	}
	return brief
}

// Reach is the procedure's, but for an abort, which is a rescue.
func (r *Run) Reach() ops.Reach {
	if r.IsAborting() {
		return ops.VisibleTopics
	}
	return r.Procedure.Reach()
}

// Steps returns the steps of the run's next execution, finished ones included.
func (r *Run) Steps() []Step {
	if r.IsAborting() {
		return abortSteps(r.Procedure, r.history)
	}
	return r.Procedure.Steps()
}

// lockRunID lets an undo take over the lock of the run that it takes back, which may have crashed holding it.
func (r *Run) lockRunID() string {
	if r.Header.Undoes != "" {
		return r.Header.Undoes
	}
	return r.Header.ID
}

// record journals events and folds them into the history.
func (r *Run) record(events ...Event) error {
	if r.Journal != nil {
		if err := r.Journal.Append(events...); err != nil {
			return err
		}
		r.stored = true
	}
	for _, event := range events {
		r.history.fold(event)
	}
	return nil
}

// opening returns the events that begin an execution.
func (r *Run) opening(now time.Time, approval Approval) ([]Event, error) {
	approval.Abort = r.IsAborting()
	events := []Event{{Type: EventApproved, Time: now, Approval: &approval}}
	if r.stored {
		return events, nil
	}
	var plan []byte
	if r.Journal != nil {
		var err error
		if plan, err = json.Marshal(r.Procedure, json.Deterministic(true), JSONOptions); err != nil {
			return nil, err
		}
	}
	return slices.Insert(events, 0, Event{Type: EventStarted, Time: now, Header: &r.Header}, Event{Type: EventPlan, Time: now, Plan: plan}), nil
}

// Rehearsal returns a copy of a run that has just been made or opened. Driving the copy leaves no trace.
func (r *Run) Rehearsal() *Run {
	copied := &Run{Header: r.Header, Procedure: r.Procedure, Events: r.Events, history: foldHistory(r.Events), Close: func() {}}
	copied.history.aborting = r.IsAborting()
	return copied
}
