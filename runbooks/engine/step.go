package engine

import (
	"time"

	"kops/ops"
)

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
	// Blind, if set, is asked in place of Next while the cluster cannot be read. It may only finish what is half done.
	Blind func(*History) Decision
}

// Decision is what a step wants done now. Asking for the same action again is
// harmless: the engine gives the cluster time to show it before it is sent again.
type Decision struct {
	// Start is new disruption. It is guarded, and held back by a pause or a stop.
	Start []ops.Action
	// Finish finishes what was begun, and is never held back.
	Finish []ops.Action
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
	// HalfDone keeps a run that is stopping going, because something is half done.
	HalfDone bool
	// WaitsOnPurpose means that the step is waiting on purpose, which is no stall.
	WaitsOnPurpose bool
	// Failure ends the run, which can still be resumed or aborted.
	Failure string
	// Pause ends the execution on purpose, and says why. A dry run goes on past it.
	Pause string
	// Question is put to the operator. The run stops unless there is an answer.
	Question *Question
	Done     bool
}

// Question asks what the cluster cannot show: whether a hook did its work.
type Question struct {
	// Key is the note that the answer, true or false, is journalled under.
	Key  NoteKey[bool]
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
