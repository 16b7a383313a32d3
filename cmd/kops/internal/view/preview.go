package view

import (
	"github.com/go-json-experiment/json/jsontext"

	"kops/ops"
	"kops/runbooks"
	"kops/runbooks/engine"
	"kops/runbooks/groups"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
	"kops/runbooks/settings"
	"kops/runbooks/topics"
)

// Preview is the picture of a plan. It is the same whether the plan comes from a command, a saved plan or a journal.
type Preview struct {
	// draw, if set, shows the plan, and details returns what JSON output shows beside it.
	draw    func(Page)
	details func() jsontext.Value
}

func detailsOf[T any](value T) func() jsontext.Value {
	return func() jsontext.Value { return JSON(value) }
}

// PreviewOf returns the picture of a plan on a snapshot of its scope. It reports false for a procedure that it does not know.
func PreviewOf(procedure engine.Procedure, snapshot *ops.Snapshot) (Preview, bool) {
	switch plan := procedure.(type) {
	case replicas.Reassign:
		return movesPreview(plan, snapshot), true
	case replicas.Cancel:
		return Preview{draw: func(p Page) { p.showCancels(plan) }}, true
	case replicas.Throttle:
		return actionsPreview(ops.Batch(plan.Changes)), true
	case replicas.ElectLeaders:
		return electionsPreview(plan, snapshot), true
	case nodes.Decommission:
		return decommissionPreview(plan, snapshot), true
	case nodes.Restart:
		return Preview{draw: func(p Page) { p.showRoll(snapshot, plan) }}, true
	case nodes.Finalize:
		return Preview{draw: func(p Page) { p.showFinalization(snapshot, plan) }}, true
	case settings.Configure:
		return configPreview(plan, snapshot), true
	case groups.ResetOffsets:
		details := func() jsontext.Value { return JSON(plan.Effect(snapshot)) }
		return Preview{draw: func(p Page) { p.showReset(plan, snapshot) }, details: details}, true
	case topics.NewTopic:
		return Preview{draw: func(p Page) { p.showNewTopic(plan.Create) }}, true
	case topics.GrowTopic:
		return Preview{draw: func(p Page) { p.showNewPartitions(plan) }, details: detailsOf(KeysOf(plan.Sample))}, true
	case topics.Replay:
		return Preview{draw: func(p Page) { p.showReplay(plan) }}, true
	case runbooks.Undo:
		return undoPreview(plan, snapshot), true
	case runbooks.Exec, runbooks.Window:
		return Preview{}, true // the title says it all
	}
	return Preview{}, false
}

func actionsPreview(actions []ops.Action) Preview {
	if len(actions) == 0 {
		return Preview{}
	}
	return Preview{draw: func(p Page) { p.showActions(actions) }}
}

func undoPreview(undo runbooks.Undo, snapshot *ops.Snapshot) Preview {
	changes := actionsPreview(undo.Changes)
	if len(undo.Moves.Moves) == 0 {
		return changes
	}
	moves := movesPreview(undo.Moves, snapshot)
	if changes.draw == nil {
		return moves
	}
	draw := func(p Page) {
		changes.draw(p)
		p.Blank()
		moves.draw(p)
	}
	return Preview{draw: draw, details: moves.details}
}

// previewOfChange has no picture for an abort, which does not carry the plan out.
func previewOfChange(change *runbooks.Change) Preview {
	if change.Run.IsAborting() {
		return Preview{}
	}
	preview, _ := PreviewOf(change.Run.Procedure, change.Snapshot)
	return preview
}
