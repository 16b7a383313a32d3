// Package runbooks holds kops's procedures, and the one engine that runs them:
// observe, decide, guard, journal the intent, apply, journal the result.
package runbooks

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kops/ops"
)

// Kind names a procedure in journals and saved plans.
type Kind string

// Procedure is a planned change. It is plain data, which is stored as JSON in
// the journal, so what resumes is what was approved.
type Procedure interface {
	Kind() Kind
	Brief() Brief
	// Preflight judges the whole plan before a run begins. It reads Brief().Scope.
	Preflight(*ops.Snapshot) []ops.Finding
	// Steps returns new steps at each call.
	Steps() []Step
	// Verify finds what the procedure promised and a last, fresh look does not show. It reads Brief().Scope.
	Verify(*ops.Snapshot, *History) []ops.Finding
}

// Brief is what the engine and the operator must know of a procedure beforehand.
type Brief struct {
	Title string
	// Scope covers all that Preflight and the steps read, since it seeds the rehearsal.
	Scope ops.Scope
	// Exclusive procedures hold the operator lock.
	Exclusive bool
	// Rescue procedures act on another run's work while it goes on.
	Rescue bool
	// Repeatable procedures take their steps again when they are resumed after a last look that failed.
	Repeatable bool
	// Final procedures cannot simply be undone once they are done.
	Final        bool
	Irreversible []Irreversible
	// Unrehearsed says what a dry run cannot show.
	Unrehearsed []string
}

// Irreversible is a consequence that no undo takes back. The operator confirms it by typing Name.
type Irreversible struct {
	Name        string `json:"name"`
	Consequence string `json:"consequence"`
}

// Step is one stage of a procedure. Its functions do no I/O. They may keep
// notes in memory, but only such as they can work out again after a crash.
type Step struct {
	// ID is stable across releases, and never an index.
	ID    string
	Title string
	// Scope says what the next call of Next must see.
	Scope func(*History) ops.Scope
	// Next is asked again until it says Done.
	Next func(*ops.Snapshot, *History) Decision
	// Blind, if set, is asked in place of Next while the cluster cannot be read. It may only settle.
	Blind func(*History) Decision
}

// Decision is what a step wants done now. Asking for the same action again is
// harmless: the engine gives the cluster time to show it before it is sent again.
type Decision struct {
	// Start is new disruption. It is guarded, and held back by a pause or a stop.
	Start []ops.Action
	// Settle finishes what was begun, and is never held back.
	Settle []ops.Action
	// Job tells the guards what else the run means to do.
	Job ops.Job
	// Findings are the step's own. One that blocks holds back Start.
	Findings []ops.Finding
	// Notes are journalled before any of the actions.
	Notes    []Note
	Progress Progress
	// WaitsFor names what the step is waiting for, in case the run stalls.
	WaitsFor []string
	// Again asks for another look at once.
	Again bool
	// NextLook, if set, is the longest that the next look may be put off.
	NextLook time.Duration
	// Unsettled keeps a run that is stopping going, because something is half done.
	Unsettled bool
	// Patient means that the step is waiting on purpose, which is no stall.
	Patient bool
	// Failure ends the run, which can still be resumed or aborted.
	Failure string
	// Pause ends the sitting on purpose, and says why. A dry run goes on past it.
	Pause string
	// Question is put to the operator. The run stops unless there is an answer.
	Question *Question
	Done     bool
}

// Question asks what the cluster cannot show: whether a hook did its work.
type Question struct {
	// Key is the note that the answer, true or false, is journalled under.
	Key  string
	Text string
}

// Progress is how far a step has come. The run has stalled when neither Done nor BytesDone grows.
type Progress struct {
	// Doing says in a few words what is going on.
	Doing      string `json:"doing,omitempty"`
	Done       int    `json:"done"`
	Total      int    `json:"total"`
	InFlight   int    `json:"in_flight,omitzero"`
	BytesDone  int64  `json:"bytes_done,omitzero"`
	BytesTotal int64  `json:"bytes_total,omitzero"`
	// Rate is the measured speed of the busiest broker, to set against Throttle.
	Rate        ops.Rate `json:"bytes_per_second,omitzero"`
	Throttle    ops.Rate `json:"throttle,omitzero"`
	SecondsLeft int64    `json:"seconds_left,omitzero"`
}

// FixedScope returns a Step.Scope that always asks for the same.
func FixedScope(scope ops.Scope) func(*History) ops.Scope {
	return func(*History) ops.Scope { return scope }
}

var decoders = map[Kind]func(jsontext.Value) (Procedure, error){}

// defineProcedure declares a kind of procedure, so that its plans and journals can be read.
func defineProcedure[P Procedure](kind Kind) Kind {
	decoders[kind] = func(raw jsontext.Value) (Procedure, error) {
		var procedure P
		err := json.Unmarshal(raw, &procedure, json.RejectUnknownMembers(true))
		return procedure, err
	}
	return kind
}

func decodeProcedure(kind Kind, raw jsontext.Value) (Procedure, error) {
	decode, known := decoders[kind]
	if !known {
		return nil, fmt.Errorf("this kops has no procedure called %q", kind)
	}
	return decode(raw)
}
