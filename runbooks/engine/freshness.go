package engine

import (
	"context"
	"slices"
	"time"

	"kops/ops"
)

// freshFor is how long after a read began its snapshot may still be acted on.
const freshFor = 3 * time.Second

// agedResult is journalled for an action whose snapshot aged while its intent was being written.
var agedResult = ops.Result{Outcome: ops.Deferred, Reason: "the snapshot had aged, so the cluster is read again"}

// freshness tells a snapshot that has aged from one of a cluster that is always slow to read.
type freshness struct {
	// recentAges holds the age of each of the last two snapshots when it was acted on or given up.
	// Only a delay that both had is allowed for, so one stall never excuses the next.
	recentAges [2]time.Duration
}

func (f *freshness) allows(age time.Duration) bool {
	return age <= freshFor+slices.Min(f.recentAges[:])
}

func (f *freshness) remember(age time.Duration) {
	copy(f.recentAges[1:], f.recentAges[:])
	f.recentAges[0] = age
}

// snapshotAge returns the time since the latest read began.
func (d *driver) snapshotAge() time.Duration {
	return ops.Elapsed(d.history.lookedAt, d.Cluster.Now())
}

// bringsNodeBack reports whether an action of a Decision's Finish is a hook. Those finish
// a restart, and wait for neither a fresh snapshot nor the lock.
func bringsNodeBack(action ops.Action) bool {
	_, isHook := action.(ops.HookAction)
	return isHook
}

// putOffIfAged drops the work of a snapshot that has aged, and reports whether the cluster must be read again.
func (d *driver) putOffIfAged(work *guardedWork, endsRun bool) bool {
	age := d.snapshotAge()
	if (len(work.rest) == 0 && !endsRun) || d.freshness.allows(age) {
		return false
	}
	d.freshness.remember(age)
	work.rest = nil
	return true
}

// applyIfFresh looks at the snapshot's age once more, since writing the journal can take any time.
func (d *driver) applyIfFresh(ctx context.Context, work guardedWork) []ops.Result {
	if len(work.rest) == 0 {
		return d.Cluster.Apply(ctx, work.hooks)
	}
	age := d.snapshotAge()
	fresh := d.freshness.allows(age)
	d.freshness.remember(age)
	if fresh {
		return d.Cluster.Apply(ctx, slices.Concat(work.hooks, work.rest))
	}
	return append(d.Cluster.Apply(ctx, work.hooks), slices.Repeat([]ops.Result{agedResult}, len(work.rest))...)
}
