package runbooks

import (
	"context"
	"errors"
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
	"kops/runbooks/replicas"
)

// Undo reviews taking a run back. One that is unfinished is aborted first, and an
// undo that is unfinished is resumed. A pace with no throttle means the run's own.
func (o *Operator) Undo(ctx context.Context, id string, pace replicas.Pace, options Options) (change *Change, err error) {
	summary, err := o.Store.Find(id)
	if err != nil {
		return nil, err
	}
	if summary.UndoneBy != "" {
		change, err := o.Resume(ctx, summary.UndoneBy, options)
		if _, ended := errors.AsType[NothingToDoError](err); ended {
			err = NothingToDoError{RunID: id, Reason: "was already undone by run " + summary.UndoneBy}
		}
		return change, err
	}
	run, err := o.open(id)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			run.Close()
		}
	}()
	undoable, err := Undoable(o.Store, run)
	switch {
	case err != nil:
		return nil, err
	case len(undoable) == 0 && (run.IsClosed() || run.Header.Kind == KindWindow):
		return nil, NothingToDoError{RunID: id, Reason: "changed nothing that can be taken back"}
	case run.Header.Kind == KindWindow:
		return nil, WindowUndoError{RunIDs: undoable}
	}
	return o.reviewUndo(ctx, run, pace, options)
}

// reviewUndo rehearses the abort of an unfinished run and its undo on one copy of the cluster, so that they are approved together.
func (o *Operator) reviewUndo(ctx context.Context, run *engine.Run, pace replicas.Pace, options Options) (*Change, error) {
	if err := o.identify(ctx); err != nil {
		return nil, err
	}
	cluster := o.Cluster
	var abort engine.Review
	if !run.IsClosed() {
		run.Abort()
		snapshot, err := o.Observe(ctx, run.Brief().Scope.Union(replicas.ReassignScope))
		if err != nil {
			return nil, err
		}
		aborted := o.Simulate(snapshot)
		abort, err = o.rehearse(ctx, run, aborted, options.Waivers)
		if err != nil {
			return nil, err
		}
		cluster = aborted
	}
	undo, err := o.planUndo(ctx, cluster, run, pace)
	if err != nil {
		return nil, err
	}
	snapshot, err := cluster.Observe(ctx, undo.Brief().Scope)
	if err != nil {
		return nil, err
	}
	change, err := o.review(ctx, undo, snapshot, options)
	if err != nil {
		return nil, err
	}
	change.Review, change.undoes, change.pace = abort.Then(change.Review), run, pace
	return change, nil
}

func (o *Operator) planUndo(ctx context.Context, cluster ops.Cluster, run *engine.Run, pace replicas.Pace) (*engine.Run, error) {
	procedure, err := PlanUndo(ctx, cluster, run, pace)
	if err != nil {
		return nil, err
	}
	undo := o.Store.NewRun(procedure, run.Header.Target, o.Name)
	undo.Header.Undoes = run.Header.ID
	return undo, nil
}

// Undoable returns the ids of the runs whose undo would take this one back: its own, or those of a window's steps, the last first.
func Undoable(store journal.Store, run *engine.Run) ([]string, error) {
	if run.Header.Kind != KindWindow {
		if CanUndo(run) {
			return []string{run.Header.ID}, nil
		}
		return nil, nil
	}
	runs, err := store.List()
	var ids []string
	for _, summary := range slices.Backward(StepsOf(run, runs)) {
		if step, err := store.Read(summary.ID); err == nil && CanUndo(step) && summary.UndoneBy == "" {
			ids = append(ids, summary.ID)
		}
	}
	return ids, err
}
