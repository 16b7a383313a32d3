package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"kops/ops"
)

// Hooks holds the operator's commands for a procedure. Without the one that is needed, the operator is asked to act.
type Hooks struct {
	Commands map[ops.HookName]string `json:"commands,omitempty"`
	// Dir is where they run.
	Dir            string `json:"dir,omitempty"`
	TimeoutSeconds int64  `json:"timeout_seconds,omitzero"`
}

// Has reports whether there is a command for a hook.
func (hooks Hooks) Has(name ops.HookName) bool { return hooks.Commands[name] != "" }

// HookCall is where one hook stands for one node.
type HookCall struct {
	// Next is the call to make, if it is due.
	Next ops.Hook
	// Last is the latest call that ran, or nil.
	Last *Attempt
	// Due means that it has not run, or that it failed before the run was resumed.
	Due bool
	// Watched means that this execution launched the last call, and so has watched the cluster ever since.
	Watched bool
}

// Call looks up where a hook stands for a node.
func (hooks Hooks) Call(h *History, name ops.HookName, node *ops.Node) HookCall {
	command := hooks.Commands[name]
	if name == ops.HookBootIDAfter {
		command = hooks.Commands[ops.HookBootID]
	}
	c := HookCall{Next: ops.Hook{Name: name, Command: command, Dir: hooks.Dir, Node: node, TimeoutSeconds: hooks.TimeoutSeconds, Try: 1}}
	c.Last = h.Last(ops.RunHook{Hook: c.Next})
	if c.Last != nil {
		c.Next.Try = hookOf(c.Last).Try + 1
	}
	for c.Last != nil && c.Ended(ops.HookNeverRan) {
		c.Last = c.Last.Previous
	}
	c.Due = c.Last == nil || (c.Ended(ops.HookFailed) && !h.IsRecent(c.Last))
	c.Watched = c.Last != nil && c.Last.number > h.earlierAttempts
	return c
}

// Follows reports whether both hooks have run, and this one the later.
func (c HookCall) Follows(other HookCall) bool {
	return c.Last != nil && other.Last != nil && c.Last.number > other.Last.number
}

func hookOf(attempt *Attempt) ops.Hook { return attempt.Action.(ops.HookAction).Call() }

// IsRunning reports whether the last call has no recorded end.
func (c HookCall) IsRunning() bool { return c.Last != nil && c.Last.End == nil }

// Ended reports whether the last call ended with this outcome.
func (c HookCall) Ended(outcome ops.HookOutcome) bool {
	return c.Last != nil && c.Last.End != nil && c.Last.End.Outcome == outcome
}

// BootID returns what the last call of a boot id hook printed, or "" if that is not known.
func (c HookCall) BootID() string {
	if !c.Ended(ops.HookSucceeded) {
		return ""
	}
	return c.Last.End.BootID
}

// Failure words a call that has failed.
func (c HookCall) Failure() string {
	text := fmt.Sprintf("the %s failed: %s", c.Next.Subject(), c.Last.End.Reason)
	if said := c.Last.End.LastLine(); said != "" {
		text += fmt.Sprintf(", saying %q", said)
	}
	return text
}

var answerNote = DefineNote[bool]("answer")

// Question asks whether the last call did its work.
func (c HookCall) Question(text string) *Question {
	return &Question{Key: answerNote.For(hookOf(c.Last).Key()), Text: text}
}

// Answer returns what the operator said to the question about the last call.
func (c HookCall) Answer(h *History) (answer, given bool) {
	if c.Last == nil {
		return false, false
	}
	return c.Question("").Key.Latest(h)
}

// Complete takes a hook whose work the cluster cannot show through to success.
// It returns the call to make, if one is due, and whether the hook is done.
func (c HookCall) Complete(d *Decision, h *History) (launch []ops.Action, done bool) {
	answer, answered := c.Answer(h)
	switch {
	case c.Due || (answered && !answer):
		return []ops.Action{ops.RunHook{Hook: c.Next}}, false
	case c.Ended(ops.HookFailed):
		d.Failure = c.Failure()
	case c.Ended(ops.HookCutShort) && !answered:
		d.Question = c.Question(fmt.Sprintf("The %s was cut short. Did it do its work?", c.Next.Subject()))
	case c.IsRunning():
		d.Progress.Doing = "running the " + c.Next.Subject()
	default:
		return nil, true
	}
	return nil, false
}

// longestLeave is the leaveTimeout of a run, unless its stall timeout is shorter.
const longestLeave = 2 * time.Minute

// DidNothing reports whether a hook that has ended has had long enough to take its node down.
func (c HookCall) DidNothing(s *ops.Snapshot, h *History) bool {
	return c.Last != nil && c.Last.End != nil && !c.Next.IsManual() && s.Time.Sub(c.Last.At) >= h.leaveTimeout
}

// DidNothingFailure returns the failure of a hook that succeeded and had no effect.
func (c HookCall) DidNothingFailure(h *History) string {
	return fmt.Sprintf("the %s exited with 0, but %s did not go down within %s", c.Next.Subject(), c.Next.Node, ops.Span(h.leaveTimeout))
}

// plannedHooks are those that a procedure may call. A hook's name becomes part of a file's.
var plannedHooks = []ops.HookName{ops.HookStop, ops.HookStart, ops.HookRestart, ops.HookInstall, ops.HookProtocol, ops.HookBootID, ops.HookExec}

// Check refuses hooks in a saved plan that kops could not have planned.
func (hooks Hooks) Check() error {
	for _, name := range slices.Sorted(maps.Keys(hooks.Commands)) {
		if !slices.Contains(plannedHooks, name) {
			return fmt.Errorf("there is no hook called %q", name)
		}
	}
	return CheckSeconds("timeout_seconds", float64(hooks.TimeoutSeconds))
}
