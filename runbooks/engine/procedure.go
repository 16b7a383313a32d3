package engine

import (
	"context"

	"kops/ops"
)

// Kind names a procedure in journals and saved plans.
type Kind string

// Procedure is a planned change. It is plain data, which is stored as JSON in
// the journal, so what resumes is what was approved.
type Procedure interface {
	Kind() Kind
	Brief() Brief
	// Reach says which hidden topics hold the run back. The engine applies it to every read.
	Reach() ops.Reach
	// CheckPlan refuses a saved plan that kops could not have planned, since one may be edited. Above all, no action
	// may ride in a procedure that would not pace it or ask for its confirmation. What depends on the cluster is left
	// to the guards. Journals are not checked so: they have checksums, and a run that has begun must always open.
	CheckPlan() error
	// CheckLive asks a real cluster what the dry run could not know. It changes nothing, and cluster.Live() is not nil.
	CheckLive(ctx context.Context, cluster ops.Cluster, dryRun Review) ([]ops.Finding, error)
	// Preflight judges the whole plan before a run begins. It reads Brief().Scope.
	Preflight(*ops.Snapshot) []ops.Finding
	// Steps returns new steps at each call.
	Steps() []Step
	// Verify finds what the procedure promised and a last, fresh look does not show. It reads Brief().Scope.
	Verify(*ops.Snapshot, *History) []ops.Finding
	Cleanup() Cleanup
}

// Cleanup says how the work of a procedure is taken down or back. A function is nil where there is nothing to do.
type Cleanup struct {
	// AbortSteps take down what is unfinished. Their ids begin with AbortPrefix.
	AbortSteps func(*History) []Step
	// Restore puts back what the run set for its own sake, before the last look. It reports whether that is done.
	Restore func(*Decision, *ops.Snapshot, *History) bool
	// Leftovers says, from the journal alone, what the run has set and not yet taken away.
	Leftovers func(*History) []string
	// HasNodeDown reports whether a node that the run stopped is still to be started.
	HasNodeDown func(*History) bool
	// Undo may refuse or change the inverses of the run's actions. If it returns a procedure, that replaces them.
	Undo func(ctx context.Context, cluster ops.Cluster, h *History, inverses *Inverses) (Procedure, error)
}

// Inverses is what takes back a run's actions, but for its moves.
type Inverses struct {
	// RunID is that of the run, and Title that of the undo.
	RunID, Title string
	// Actions has the latest first.
	Actions ops.Actions
	// Kept says what cannot be taken back.
	Kept []string
}

// CodeNotUndone names what an undo leaves as it is.
var CodeNotUndone = ops.Define("not-undone", ops.Rule{
	Title: "Some changes cannot be taken back", Level: ops.Warn,
	Remedy: "The rest is undone.",
})

// Refresher is a procedure that holds what it read of records, which goes out of date.
type Refresher interface {
	// Refresh returns the procedure with those reads made again, before a dry run on this snapshot.
	Refresh(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot) Procedure
}

// Brief is what the engine and the operator must know of a procedure beforehand.
type Brief struct {
	Title string
	// Scope covers all that Preflight and the steps read, since it seeds the rehearsal.
	Scope ops.Scope
	// Exclusive procedures hold the operator lock.
	Exclusive bool
	// Rescue procedures act on another run's work while it goes on.
	Rescue bool
	// Repeatable procedures take their steps again when they are resumed after a last look that failed.
	Repeatable bool
	// Final procedures cannot simply be undone once they are done.
	Final        bool
	Irreversible []Irreversible
	// Unrehearsed says what a dry run cannot show.
	Unrehearsed []string
	// Empties, if set, returns the brokers that the procedure takes every replica off.
	Empties func(*ops.Snapshot) []ops.BrokerID
}
