package runbooks

import "kops/ops"

// KindExec is the kind of Exec.
var KindExec = defineProcedure[Exec]("exec")

// Exec runs one of the operator's own commands, as a step of a window, and never twice by accident.
type Exec struct {
	Hooks Hooks `json:"hooks"`
}

// Kind implements Procedure.
func (Exec) Kind() Kind { return KindExec }

// Brief implements Procedure.
func (e Exec) Brief() Brief {
	return Brief{Title: "Run " + e.Hooks.Commands[ops.HookExec], Scope: ops.ScopeOf(nil), Unrehearsed: []string{"what the command does"}}
}

// Preflight implements Procedure.
func (Exec) Preflight(*ops.Snapshot) []ops.Finding { return nil }

// Steps implements Procedure.
func (e Exec) Steps() []Step {
	return []Step{{ID: "exec", Title: "Run the command", Scope: FixedScope(ops.ScopeOf(nil)), Next: func(_ *ops.Snapshot, h *History) Decision {
		var d Decision
		launch, done := e.Hooks.call(h, ops.HookExec, nil).complete(&d, h)
		d.Start, d.Done = launch, done
		return d
	}}}
}

// Verify implements Procedure. Only the operator knows what the command is to do.
func (Exec) Verify(*ops.Snapshot, *History) []ops.Finding { return nil }
