package runbooks

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
	"kops/runbooks/replicas"
)

// LatestRun returns the latest run on the cluster that is not itself an undo. A window stands for its steps.
func (o *Operator) LatestRun(ctx context.Context) (journal.Summary, error) {
	return o.latest(ctx, func(journal.Summary) bool { return true })
}

// LatestToResume returns the run that a resume or an abort is for when none is named.
func (o *Operator) LatestToResume(ctx context.Context) (journal.Summary, error) {
	// A change of rate from another terminal must not hide the run that it was made for.
	latest, err := o.latest(ctx, func(run journal.Summary) bool { return !run.Rescue || !run.State.IsClosed() })
	if err == nil && latest.State.IsClosed() && latest.UndoneBy != "" {
		return o.Store.Find(latest.UndoneBy)
	}
	return latest, err
}

func (o *Operator) latest(ctx context.Context, wanted func(journal.Summary) bool) (journal.Summary, error) {
	runs, err := o.Store.List()
	if err != nil {
		return journal.Summary{}, err
	}
	if err := o.identify(ctx); err != nil {
		return journal.Summary{}, fmt.Errorf("%w; to bring back a node without the cluster, name its run (see runs list)", err)
	}
	return journal.Latest(runs, o.Target, wanted)
}

// UnfinishedRun returns the latest run on the cluster that can be resumed, and whether there is one.
func (o *Operator) UnfinishedRun() (journal.Summary, bool) {
	runs, _ := o.Store.List() // it is only an offer, so journals that cannot be read are passed over
	for _, run := range runs {
		if run.Step == nil && o.canResume(run) {
			return run, true
		}
	}
	return journal.Summary{}, false
}

func (o *Operator) canResume(run journal.Summary) bool {
	return run.Target == o.Target && !run.State.IsClosed() && run.State != engine.Running
}

// throttlesLeft finds the rates that a run would take for the brokers' own, and that earlier runs left there.
func (o *Operator) throttlesLeft(run *engine.Run, brokers []*ops.Broker) []ops.Finding {
	if len(brokers) == 0 {
		return nil
	}
	// A journal that cannot be read is shown as damaged in the list of runs, and cannot be resumed to restore anything.
	mayHaveLeft := func(other journal.Summary) bool { return other.State != engine.Done && other.ID != run.Header.ID }
	var findings []ops.Finding
	for other := range o.readableRuns(mayHaveLeft) {
		findings = append(findings, replicas.RatesLeftBy(other, brokers)...)
	}
	return findings
}

// UnfinishedMoves returns the moves of the cluster's unfinished runs. A rescue
// must not depend on journals, so those that cannot be read are passed over.
func (o *Operator) UnfinishedMoves() []ops.Move {
	var moves []ops.Move
	for run := range o.readableRuns(func(run journal.Summary) bool { return !run.State.IsClosed() }) {
		moves = append(moves, replicas.AttemptedMoves(run.History())...)
	}
	return moves
}

// readableRuns yields the cluster's wanted runs, and passes over journals that cannot be read.
func (o *Operator) readableRuns(wanted func(journal.Summary) bool) iter.Seq[*engine.Run] {
	return func(yield func(*engine.Run) bool) {
		summaries, _ := o.Store.List() // where no journal can be listed, no run can begin one either
		for _, summary := range summaries {
			if summary.Target != o.Target || !wanted(summary) {
				continue
			}
			if run, err := o.Store.Read(summary.ID); err == nil && !yield(run) {
				return
			}
		}
	}
}

// open opens a run to drive, on the kind of cluster that it was made on and no other.
func (o *Operator) open(id string) (*engine.Run, error) {
	open := o.Store.Open
	if o.step.isRehearsal() {
		open = o.Store.Read
	}
	run, err := open(id)
	if err != nil {
		return nil, err
	}
	madeInSimulation := run.Header.Simulation != ""
	if madeInSimulation != o.IsSimulated() {
		run.Close()
		madeOn := cmp.Or(run.Header.Simulation, "a real cluster")
		return nil, Refusal(ops.CodeWrongCluster.On(ops.WholeCluster, "run %s was made on %s, and this is %s", id, madeOn, o.Place))
	}
	return run, nil
}

// openUnfinished opens a run that has not ended for good.
func (o *Operator) openUnfinished(id string) (*engine.Run, error) {
	run, err := o.open(id)
	if err == nil && run.IsClosed() {
		run.Close()
		return nil, NothingToDoError{RunID: id, Reason: "has ended"}
	}
	return run, err
}
