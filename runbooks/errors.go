package runbooks

import (
	"fmt"

	"kops/ops"
	"kops/runbooks/engine"
)

// RefusedError is a refusal that comes before a run begins, so nothing was changed.
type RefusedError struct{ Findings []ops.Finding }

// Refusal returns a RefusedError, or nil if there are no findings.
func Refusal(findings ...ops.Finding) error {
	if len(findings) == 0 {
		return nil
	}
	return RefusedError{findings}
}

func (e RefusedError) Error() string { return e.Findings[0].Detail }

// NothingToDoError means that a run needs no resume, abort or undo. It is no failure.
type NothingToDoError struct {
	RunID string
	// Reason follows the run's name in a sentence.
	Reason string
}

func (e NothingToDoError) Error() string { return "run " + e.RunID + " " + e.Reason }

// EndedError means that a run ended again while it was finishing what it had left half done, before any review.
type EndedError struct {
	Run    *engine.Run
	Ending engine.Ending
}

func (e EndedError) Error() string {
	return fmt.Sprintf("run %s is %s: %s", e.Run.Header.ID, e.Ending.State, e.Ending.Reason)
}

// UnfinishedWindowError means that a window of the same name has begun under another start.
type UnfinishedWindowError struct{ Name, RunID string }

func (e UnfinishedWindowError) Error() string {
	return fmt.Sprintf("window %q is unfinished under another start, and a new one would repeat its steps", e.Name)
}

// WindowUndoError means that a window was asked to be undone whole. Each step needs its
// own review, on the cluster as the undo before it leaves it.
type WindowUndoError struct {
	// RunIDs names the steps to undo, the last first.
	RunIDs []string
}

func (WindowUndoError) Error() string { return "a window is undone a step at a time, the last first" }
