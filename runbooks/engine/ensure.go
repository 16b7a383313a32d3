package engine

import (
	"slices"

	"kops/ops"
)

// Ensure returns a step that takes the actions and is done when the cluster shows them all.
func Ensure(id, title string, actions []ops.Action) Step { return OneBatch(id, title, actions).Step() }

// OneBatch sends all the actions together.
func OneBatch(id, title string, actions []ops.Action) Batches {
	return Batches{
		ID: id, Title: title, Scope: ops.ScopeOf(actions), Size: len(actions),
		Plan: func(*ops.Snapshot, *History) ([]ops.Action, []ops.Finding) { return actions, nil },
	}
}

// Batches describes a step that works out its actions at its first look, and
// takes them a batch at a time, each once the cluster shows the one before.
type Batches struct {
	ID, Title string
	// Scope is what plan must see.
	Scope ops.Scope
	Plan  func(*ops.Snapshot, *History) ([]ops.Action, []ops.Finding)
	Size  int
	// Skip, if set, says which actions have lost their point and are passed over.
	Skip func(*ops.Snapshot, *History, ops.Action) bool
}

// Step returns the step that sends the batches in turn.
func (b Batches) Step() Step {
	var batch, queue []ops.Action
	planned, total := false, 0
	scope := func(*History) ops.Scope {
		if !planned {
			return b.Scope
		}
		return ops.ScopeOf(batch)
	}
	next := func(s *ops.Snapshot, h *History) Decision {
		var d Decision
		isOver := func(action ops.Action) bool { return action.Holds(s) || (b.Skip != nil && b.Skip(s, h, action)) }
		batch = slices.DeleteFunc(batch, isOver)
		if !planned {
			queue, d.Findings = b.Plan(s, h)
			queue = slices.DeleteFunc(slices.Clone(queue), isOver)
			planned, total = true, len(queue)
		}
		if len(batch) == 0 {
			size := min(b.Size, len(queue))
			batch, queue = queue[:size:size], queue[size:]
			d.Done, d.Again = size == 0, true
		} else {
			d.Start = slices.Clone(batch)
		}
		d.Progress = Progress{Done: total - len(batch) - len(queue), Total: total}
		return d
	}
	return Step{ID: b.ID, Title: b.Title, Scope: scope, Next: next}
}
