package runbooks

import (
	"fmt"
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

// call is where one hook stands for one node.
type call struct {
	// next is the call to make, if it is due.
	next ops.Hook
	// last is the latest call that ran, or nil.
	last *Attempt
	// due means that it has not run, or that it failed before the run was resumed.
	due bool
	// watched means that this sitting launched the last call, and so has watched the cluster ever since.
	watched bool
}

func (hooks Hooks) call(h *History, name ops.HookName, node *ops.Node) call {
	command := hooks.Commands[name]
	if name == ops.HookBootIDAfter {
		command = hooks.Commands[ops.HookBootID]
	}
	c := call{next: ops.Hook{Name: name, Command: command, Dir: hooks.Dir, Node: node, TimeoutSeconds: hooks.TimeoutSeconds, Try: 1}}
	if c.last = h.Last(ops.RunHook{Hook: c.next}); c.last != nil {
		c.next.Try = hookOf(c.last).Try + 1
	}
	for c.last != nil && c.ended(ops.HookNeverRan) {
		c.last = c.last.Previous
	}
	c.due = c.last == nil || (c.ended(ops.HookFailed) && !h.IsRecent(c.last))
	c.watched = c.last != nil && c.last.number > h.earlierAttempts
	return c
}

// follows reports whether both hooks have run, and this one the later.
func (c call) follows(other call) bool {
	return c.last != nil && other.last != nil && c.last.number > other.last.number
}

func hookOf(attempt *Attempt) ops.Hook { return attempt.Action.(ops.HookAction).Call() }

func (c call) isRunning() bool { return c.last != nil && c.last.End == nil }

func (c call) ended(outcome ops.HookOutcome) bool {
	return c.last != nil && c.last.End != nil && c.last.End.Outcome == outcome
}

// bootID returns what the last call of a boot id hook printed, or "" if that is not known.
func (c call) bootID() string {
	if !c.ended(ops.HookSucceeded) {
		return ""
	}
	return c.last.End.BootID
}

// failure words a call that has failed.
func (c call) failure() string {
	text := fmt.Sprintf("the %s failed: %s", c.next.Subject(), c.last.End.Reason)
	if said := c.last.End.LastLine(); said != "" {
		text += fmt.Sprintf(", saying %q", said)
	}
	return text
}

// question asks whether the last call did its work.
func (c call) question(text string) *Question {
	return &Question{Key: "answer " + hookOf(c.last).Key(), Text: text}
}

// answer returns what the operator said to the question about the last call.
func (c call) answer(h *History) (answer, given bool) {
	if c.last == nil {
		return false, false
	}
	return Recall[bool](h, c.question("").Key)
}

// complete takes a hook whose work the cluster cannot show through to success.
// It returns the call to make, if one is due, and whether the hook is done.
func (c call) complete(d *Decision, h *History) (launch []ops.Action, done bool) {
	answer, answered := c.answer(h)
	switch {
	case c.due || (answered && !answer):
		return []ops.Action{ops.RunHook{Hook: c.next}}, false
	case c.ended(ops.HookFailed):
		d.Failure = c.failure()
	case c.ended(ops.HookCutShort) && !answered:
		d.Question = c.question(fmt.Sprintf("The %s was cut short. Did it do its work?", c.next.Subject()))
	case c.isRunning():
		d.Progress.Doing = "running the " + c.next.Subject()
	default:
		return nil, true
	}
	return nil, false
}

// longestLeave is the leaveTimeout of a run, unless its stall timeout is shorter.
const longestLeave = 2 * time.Minute

// didNothing reports whether a hook that has ended has had long enough to take its node down.
func (c call) didNothing(s *ops.Snapshot, h *History) bool {
	return c.last != nil && c.last.End != nil && !c.next.IsManual() && s.Time.Sub(c.last.At) >= h.leaveTimeout
}

func (c call) didNothingFailure(h *History) string {
	return fmt.Sprintf("the %s exited with 0, but %s did not go down within %s", c.next.Subject(), c.next.Node, ops.Span(h.leaveTimeout))
}
