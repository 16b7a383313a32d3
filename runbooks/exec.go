package runbooks

import (
	"cmp"
	"context"

	"kops/ops"
	"kops/runbooks/engine"
)

// KindExec is the kind of Exec.
const KindExec engine.Kind = "exec"

// Exec runs one of the operator's own commands, as a step of a window, and never twice by accident.
type Exec struct {
	Hooks engine.Hooks `json:"hooks"`
}

// Kind implements Procedure.
func (Exec) Kind() engine.Kind { return KindExec }

// Brief implements Procedure.
func (e Exec) Brief() engine.Brief {
	return engine.Brief{Title: "Run " + e.Hooks.Commands[ops.HookExec], Scope: ops.ScopeOf(nil), Unrehearsed: []string{"what the command does"}}
}

// Preflight implements Procedure.
func (Exec) Preflight(*ops.Snapshot) []ops.Finding { return nil }

// Steps implements Procedure.
func (e Exec) Steps() []engine.Step {
	return []engine.Step{{ID: "exec", Title: "Run the command", Scope: engine.FixedScope(ops.ScopeOf(nil)),
		Next: func(_ *ops.Snapshot, h *engine.History) engine.Decision {
			var d engine.Decision
			launch, done := e.Hooks.Call(h, ops.HookExec, nil).Complete(&d, h)
			d.Start, d.Done = launch, done
			return d
		}}}
}

// Verify implements Procedure. Only the operator knows what the command is to do.
func (Exec) Verify(*ops.Snapshot, *engine.History) []ops.Finding { return nil }

// Reach implements Procedure.
func (Exec) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (e Exec) CheckPlan() error {
	return cmp.Or(engine.Require(e.Hooks.Has(ops.HookExec), "it has no command to run"), e.Hooks.Check())

}

// CheckLive implements Procedure.
func (Exec) CheckLive(context.Context, ops.Cluster, engine.Review) ([]ops.Finding, error) {
	return nil, nil
}

// Cleanup implements Procedure.
func (Exec) Cleanup() engine.Cleanup { return engine.Cleanup{} }
