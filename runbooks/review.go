package runbooks

import (
	"cmp"
	"context"
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

// Proposal is a planned change that has yet to be reviewed.
type Proposal struct {
	Procedure engine.Procedure
	// Snapshot, if it covers the procedure's scope, saves reading the cluster again.
	Snapshot *ops.Snapshot
	// ClusterID is the cluster that a plan from a file was made for.
	ClusterID string
	// Waivers come with the plan, beside those of the Options.
	Waivers []engine.Waiver
	// Findings are the planner's own, about what the procedure does not show.
	Findings []ops.Finding
}

// Change is a run that has been reviewed, and can be executed unless the review refuses. The caller must Close it.
type Change struct {
	Run *engine.Run
	// Snapshot is what the dry run began from.
	Snapshot *ops.Snapshot
	Review   engine.Review
	// Confirmed holds the irreversible changes that were confirmed with the window that this is a step of.
	Confirmed []string

	options Options
	// undoes is the run that Run takes back, if it is still open, and pace is for planning the undo again.
	undoes *engine.Run
	pace   replicas.Pace
}

// HasWork reports whether executing the change would do anything, if only to close a run.
func (c *Change) HasWork() bool { return c.Review.Actions > 0 || c.Run.IsStored() || c.abortsFirst() }

func (c *Change) abortsFirst() bool { return c.undoes != nil && !c.undoes.IsClosed() }

// Close lets other processes drive the change's runs.
func (c *Change) Close() {
	c.Run.Close()
	if c.undoes != nil {
		c.undoes.Close()
	}
}

// Review makes the dry run of a new change, and asks the cluster what a dry run cannot show. It changes nothing.
func (o *Operator) Review(ctx context.Context, proposal Proposal, options Options) (*Change, error) {
	procedure, snapshot := proposal.Procedure, proposal.Snapshot
	if _, err := findInCatalogue(procedure.Kind()); err != nil {
		return nil, err
	}
	if snapshot == nil || o.Target.ClusterID == "" {
		var err error
		scope := procedure.Brief().Scope.Union(ops.Scope{Parts: ops.PartLock, Topics: []string{}})
		snapshot, err = o.Observe(ctx, scope.Reaching(procedure.Reach()))
		if err != nil {
			return nil, err
		}
	}
	target := o.Target
	target.ClusterID = cmp.Or(proposal.ClusterID, target.ClusterID)
	run := o.Store.NewRun(procedure, target, o.Name)
	if o.step != nil {
		run.Header.Step = &o.step.place
	}
	options = o.step.amend(options)
	options.Waivers = slices.Concat(options.Waivers, proposal.Waivers)
	change, err := o.review(ctx, run, snapshot, options)
	if err != nil {
		return nil, err
	}
	change.Review.Add(proposal.Findings, o.step.withHealed(options.Waivers))
	return change, nil
}

// review is the one way to a Change.
func (o *Operator) review(ctx context.Context, run *engine.Run, snapshot *ops.Snapshot, options Options) (*Change, error) {
	if stale, refreshes := run.Procedure.(engine.Refresher); refreshes && !run.IsAborting() {
		run.Procedure = stale.Refresh(ctx, o.Cluster, snapshot)
	}
	change := &Change{Run: run, Snapshot: snapshot, options: options}
	var simulation ops.Simulation
	if o.step.isRehearsal() && options.Execute {
		simulation = o.step.simulation // the later steps are to find what this one does
	} else {
		simulation = o.Simulate(snapshot)
	}
	if o.step != nil {
		change.Confirmed = o.step.confirmed
	}
	var err error
	waivers := o.step.withHealed(options.Waivers)
	change.Review, err = o.rehearse(ctx, run, simulation, waivers)
	if err == nil && !run.History().HasActed() {
		change.Review.Add(o.throttlesLeft(run, replicas.BrokersWithRates(snapshot, change.Review.Taken)), waivers)
	}
	return change, err
}

// rehearse makes a dry run, which changes the simulation, and adds what only the cluster and the journals can tell.
func (o *Operator) rehearse(ctx context.Context, run *engine.Run, simulation ops.Simulation, waivers []engine.Waiver) (engine.Review, error) {
	review, err := engine.Rehearse(ctx, run, simulation, waivers)
	if err != nil {
		return review, err
	}
	for _, check := range []func(context.Context, *engine.Run, engine.Review) ([]ops.Finding, error){o.checkPermissions, o.checkLive, o.checkJournals} {
		findings, err := check(ctx, run, review)
		if err != nil {
			return review, err
		}
		review.Add(findings, waivers)
	}
	return review, nil
}

func (o *Operator) checkLive(ctx context.Context, run *engine.Run, dryRun engine.Review) ([]ops.Finding, error) {
	if o.Cluster.Live() == nil || run.IsAborting() {
		return nil, nil
	}
	return run.Procedure.CheckLive(ctx, o.Cluster, dryRun)
}

func (o *Operator) checkJournals(_ context.Context, run *engine.Run, _ engine.Review) ([]ops.Finding, error) {
	return CheckReplay(o.Store, run)
}
