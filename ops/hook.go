package ops

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// HookName says what one of the operator's commands is for.
type HookName string

// The hooks.
const (
	HookStop     HookName = "stop"
	HookStart    HookName = "start"
	HookRestart  HookName = "restart"
	HookInstall  HookName = "install"
	HookProtocol HookName = "protocol"
	// The boot id is read before and after a restart.
	HookBootID      HookName = "boot-id"
	HookBootIDAfter HookName = "boot-id-after"
	HookExec        HookName = "exec"
	HookGate        HookName = "gate"
	HookNotify      HookName = "notify"
)

// DefaultHookTimeout is how long a hook may run.
const DefaultHookTimeout = 10 * time.Minute

// Hook is one call of one of the operator's commands.
type Hook struct {
	Name HookName `json:"name"`
	// Command is run by sh. With none, the operator is asked to act by hand.
	Command string `json:"command,omitempty"`
	// Dir is its working directory, so that a resumed run finds the same files.
	Dir  string `json:"dir,omitempty"`
	Node *Node  `json:"node,omitzero"`
	// Version is the release that an upgrade is going to.
	Version        string `json:"version,omitempty"`
	TimeoutSeconds int64  `json:"timeout_seconds,omitzero"`
	// Try counts the calls of this hook for this node in one run, from 1.
	Try int `json:"try"`
}

// HookAction is an action that a hook carries out. Apply only launches it.
type HookAction interface {
	Action
	Call() Hook
}

// Call implements HookAction.
func (h Hook) Call() Hook { return h }

// Subject implements Action.
func (h Hook) Subject() string {
	if h.Node == nil {
		return string(h.Name) + " hook"
	}
	return fmt.Sprintf("%s hook of %s", h.Name, h.Node)
}

// Key names this call among all of a run's, and is safe as a file name.
func (h Hook) Key() string {
	if h.Node == nil {
		return fmt.Sprintf("%s-try%d", h.Name, h.Try)
	}
	return fmt.Sprintf("%s-node%d-try%d", h.Name, h.Node.ID, h.Try)
}

// Inverse implements Action.
func (Hook) Inverse() Action { return nil }

// IsManual reports whether the operator is to do it by hand.
func (h Hook) IsManual() bool { return h.Command == "" }

// ReadsBootID reports whether the call's standard output is a boot id.
func (h Hook) ReadsBootID() bool { return h.Name == HookBootID || h.Name == HookBootIDAfter }

// HookOutcome says how a call ended.
type HookOutcome string

// The outcomes of a call.
const (
	HookSucceeded HookOutcome = "succeeded"
	HookFailed    HookOutcome = "failed"
	// HookNeverRan means that kops died between the intent and the launch.
	HookNeverRan HookOutcome = "never-ran"
	// HookCutShort means that it began, and that nothing recorded how it ended.
	HookCutShort HookOutcome = "cut-short"
)

// HookEnd is the end of a call. It proves nothing about the cluster.
type HookEnd struct {
	Key     string      `json:"key"`
	Outcome HookOutcome `json:"outcome"`
	// Reason says how it failed.
	Reason string `json:"reason,omitempty"`
	// Output holds the last of what it wrote, and Log names the file with the rest.
	Output string `json:"output,omitempty"`
	Log    string `json:"log,omitempty"`
	// BootID is the standard output of a boot id hook. An empty one proves nothing.
	BootID string `json:"boot_id,omitempty"`
}

// LastLine returns the line of output that is most likely to say what went wrong.
func (e HookEnd) LastLine() string { return e.Output[strings.LastIndexByte(e.Output, '\n')+1:] }

// HookRunner is a cluster whose Apply also launches hooks.
type HookRunner interface {
	Cluster
	// PollHook returns how a call ended, or false while it is running. A process that has died may have launched it.
	PollHook(Hook) (HookEnd, bool)
	// CallGate runs the operator's health probe to its end.
	CallGate(context.Context, Hook) error
}

// KindRunHook is the kind of RunHook.
var KindRunHook = defineKind("run-hook", func(*Snapshot, []RunHook, Job) []Finding { return nil })

// RunHook runs a command that takes no node down.
type RunHook struct{ Hook }

// Kind implements Action.
func (RunHook) Kind() Kind { return KindRunHook }

func (r RunHook) String() string { return "run the " + r.Subject() }

// Holds implements Action. The cluster cannot show it.
func (RunHook) Holds(*Snapshot) bool { return false }

func (RunHook) needs() need { return need{} }
