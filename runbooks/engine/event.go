package engine

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"kops/ops"
)

// EventType says what an event reports.
type EventType string

// The types of event. All but EventProgress are journalled.
const (
	EventStarted   EventType = "started"
	EventPlan      EventType = "plan"
	EventApproved  EventType = "approved"
	EventStep      EventType = "step"
	EventNotes     EventType = "notes"
	EventIntent    EventType = "intent"
	EventResult    EventType = "result"
	EventHookEnded EventType = "hook-ended"
	EventWarning   EventType = "warning"
	EventPaused    EventType = "paused"
	EventContinued EventType = "continued"
	EventStepDone  EventType = "step-done"
	EventEnded     EventType = "ended"
	EventProgress  EventType = "progress"
)

// Event is one thing that happened in a run. The same events feed the journal, the terminal and JSON output.
type Event struct {
	Type EventType `json:"type"`
	Time time.Time `json:"time"`
	// Step is the id of the step, and Stage its place and title.
	Step  string `json:"step,omitempty"`
	Stage *Stage `json:"stage,omitzero"`

	Header   *Header        `json:"run,omitzero"`
	Plan     jsontext.Value `json:"plan,omitzero"`
	Approval *Approval      `json:"approval,omitzero"`
	Notes    []Note         `json:"notes,omitempty"`
	Actions  ops.Actions    `json:"actions,omitempty"`
	// Results answer the Actions of the intent before them, in order.
	Results  []ops.Result  `json:"results,omitempty"`
	Hook     *ops.HookEnd  `json:"hook,omitzero"`
	Findings []ops.Finding `json:"findings,omitempty"`
	Progress *Progress     `json:"progress,omitzero"`
	Ending   *Ending       `json:"ending,omitzero"`
}

// Stage places a step in its procedure.
type Stage struct {
	Number int    `json:"number"`
	Of     int    `json:"of"`
	Title  string `json:"title"`
}

// Target is the cluster that a run belongs to.
type Target struct {
	ClusterID string `json:"cluster_id"`
	// Simulation is the snapshot file of a simulated cluster, and empty for a real one.
	Simulation string `json:"simulation,omitempty"`
}

// Header identifies a run.
type Header struct {
	ID    string `json:"id"`
	Kind  Kind   `json:"kind"`
	Title string `json:"title"`
	Target
	Operator string `json:"operator"`
	Rescue   bool   `json:"rescue,omitzero"`
	// Undoes is the id of the run that this one takes back.
	Undoes string `json:"undoes,omitempty"`
	// Window is the key of the window that this run is, and Step the place of a run that is part of one.
	Window string  `json:"window,omitempty"`
	Step   *StepOf `json:"step,omitzero"`
}

// Approval is an operator's consent to begin, resume or abort a run.
type Approval struct {
	Operator string `json:"operator"`
	Command  string `json:"command"`
	// Waivers name exactly the subjects that had each finding at approval.
	Waivers   []Waiver `json:"waivers,omitempty"`
	Confirmed []string `json:"confirmed,omitempty"`
	// Prompted means that a person was asked, so time has passed since the review.
	Prompted bool `json:"prompted,omitzero"`
	Abort    bool `json:"abort,omitzero"`
	// FinishOnly marks an execution that needed no consent, because it only brings back a node that the run stopped.
	FinishOnly bool `json:"settle_only,omitzero"`
	// Gate is the operator's health probe. It stays with the run until a later approval names another.
	Gate *ops.Hook `json:"gate,omitzero"`
}

// State is where a run stands.
type State string

// The states of a run. All but Done and Aborted can be resumed.
const (
	Done    State = "done"
	Aborted State = "aborted"
	Failed  State = "failed"
	Refused State = "refused"
	// Paused runs stalled, reached their deadline, or need a person.
	Paused      State = "paused"
	Interrupted State = "interrupted"
	Running     State = "running"
	// Crashed runs have no ending, and no process that drives them.
	Crashed State = "crashed"
)

// IsClosed reports whether nothing is left to resume.
func (s State) IsClosed() bool { return s == Done || s == Aborted }

// Ending says how an execution of a run ended.
type Ending struct {
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	// OutOfTime means that the deadline ended it.
	OutOfTime bool `json:"out_of_time,omitzero"`
	// Question is what the operator must answer before the run can go on.
	Question string `json:"question,omitempty"`
	// Left says what the run has set on the cluster and not yet taken away.
	Left     []string      `json:"left,omitempty"`
	Findings []ops.Finding `json:"findings,omitempty"`
}

// StepOf places a run in a window.
type StepOf struct {
	Window  string `json:"window"`
	Number  int    `json:"number"`
	Command string `json:"command"`
}
