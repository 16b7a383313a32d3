package runbooks

import (
	"slices"

	"kops/ops"
)

// Ensure returns a step that takes the actions and is done when the cluster shows them all.
func Ensure(id, title string, actions []ops.Action) Step { return oneBatch(id, title, actions).step() }

func oneBatch(id, title string, actions []ops.Action) batches {
	return batches{
		id: id, title: title, scope: ops.ScopeOf(actions), size: len(actions),
		plan: func(*ops.Snapshot, *History) ([]ops.Action, []ops.Finding) { return actions, nil },
	}
}

// batches describes a step that works out its actions at its first look, and
// takes them a batch at a time, each once the cluster shows the one before.
type batches struct {
	id, title string
	// scope is what plan must see.
	scope ops.Scope
	plan  func(*ops.Snapshot, *History) ([]ops.Action, []ops.Finding)
	size  int
	// moot, if set, says which actions have lost their point and are passed over.
	moot func(*ops.Snapshot, *History, ops.Action) bool
}

func (b batches) step() Step {
	var batch, queue []ops.Action
	planned, total := false, 0
	scope := func(*History) ops.Scope {
		if !planned {
			return b.scope
		}
		return ops.ScopeOf(batch)
	}
	next := func(s *ops.Snapshot, h *History) Decision {
		var d Decision
		isOver := func(action ops.Action) bool { return action.Holds(s) || (b.moot != nil && b.moot(s, h, action)) }
		if batch = slices.DeleteFunc(batch, isOver); !planned {
			queue, d.Findings = b.plan(s, h)
			queue = slices.DeleteFunc(slices.Clone(queue), isOver)
			planned, total = true, len(queue)
		}
		if len(batch) == 0 {
			size := min(b.size, len(queue))
			batch, queue = queue[:size:size], queue[size:]
			d.Done, d.Again = size == 0, true
		} else {
			d.Start = slices.Clone(batch)
		}
		d.Progress = Progress{Done: total - len(batch) - len(queue), Total: total}
		return d
	}
	return Step{ID: b.id, Title: b.title, Scope: scope, Next: next}
}
