package runbooks

import (
	"context"
	"fmt"
	"testing"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

// crash is the panic that stands in for kill -9.
type crash struct{}

// fuse crashes at its nth point. There is one before and one after every journal write and every action.
type fuse struct{ left int }

func (f *fuse) point() {
	if f.left--; f.left == 0 {
		panic(crash{})
	}
}

type crashingJournal struct {
	engine.Journal
	fuse *fuse
}

func (j crashingJournal) Append(events ...engine.Event) error {
	j.fuse.point()
	defer j.fuse.point()
	return j.Journal.Append(events...)
}

type crashingCluster struct {
	ops.Cluster
	fuse    *fuse
	applied func(ops.Action)
}

func (c crashingCluster) Apply(ctx context.Context, actions []ops.Action) []ops.Result {
	var results []ops.Result
	for _, action := range actions {
		c.fuse.point()
		c.applied(action)
		results = append(results, c.Cluster.Apply(ctx, []ops.Action{action})...)
		c.fuse.point()
	}
	return results
}

// abandonedLease stays held, as it does when a process dies.
type abandonedLease struct {
	ops.Lease
	fuse *fuse
}

func (l abandonedLease) Release(ctx context.Context) {
	if l.fuse.left != 0 {
		l.Lease.Release(ctx)
	}
}

func (c crashingCluster) Lock(ctx context.Context, holder ops.LockHolder) (ops.Lease, error) {
	lease, err := c.Cluster.Lock(ctx, holder)
	return abandonedLease{lease, c.fuse}, err
}

// sweepCase is a run to crash at every point.
type sweepCase struct {
	seed *ops.Snapshot
	// begin returns the run, after whatever must come before it.
	begin func(*bench) *engine.Run
	waive []engine.Waiver
	// mayRepeat says which actions are harmless twice. By default only config changes are.
	mayRepeat func(ops.Action) bool
}

// sweep crashes a run at each point in turn, and resumes it. Each time it must
// reach the end that it reaches undisturbed, and take no disruptive action twice.
func sweep(t *testing.T, c sweepCase) {
	t.Helper()
	calm := newBench(t, c.seed)
	run := c.begin(calm)
	before, want := calm.state(), engine.Done
	if run.IsAborting() {
		want = engine.Aborted
	}
	calm.drive(t.Context(), run, want, c.waive...)
	if calm.state() == before {
		t.Fatal("the run changes nothing, so the sweep would prove nothing")
	}
	for point, crashed := 1, true; crashed; point++ {
		if !t.Run(fmt.Sprint("point", point), func(t *testing.T) { crashed = crashAndResume(t, c, point, want, calm.state()) }) {
			return
		}
	}
}

func crashAndResume(t *testing.T, c sweepCase, point int, want engine.State, wantCluster string) (crashed bool) {
	b, fuse, taken := newBench(t, c.seed), &fuse{left: point}, map[string]bool{}
	run := c.begin(b)
	b.engine.Cluster = crashingCluster{b.engine.Cluster, fuse, func(action ops.Action) {
		harmless := action.Kind() == ops.KindSetConfig || (c.mayRepeat != nil && c.mayRepeat(action))
		if taken[action.String()] && !harmless {
			t.Errorf("taken twice: %s", action)
		}
		taken[action.String()] = true
	}}
	run.Journal = crashingJournal{run.Journal, fuse}
	if crashed = crashes(func() { b.drive(t.Context(), run, want, c.waive...) }); crashed {
		fuse.left = -1
		if runs, _ := b.store.List(); !hasRun(runs, run.Header.ID) {
			b.GiveLockTo(nil) // the crash came before the first line, so the operator waits for the lock and starts again
			b.drive(t.Context(), b.newRun(run.Procedure), want, c.waive...)
		} else if resumed := b.reopen(run); !resumed.IsClosed() {
			if run.IsAborting() {
				resumed.Abort()
			}
			b.drive(t.Context(), resumed, want)
		}
	}
	b.wantState(wantCluster)
	return crashed
}

func hasRun(runs []journal.Summary, id string) bool {
	_, err := journal.Find(runs, id)
	return err == nil
}

func crashes(work func()) (crashed bool) {
	defer func() {
		if cause := recover(); cause != nil {
			if _, crashed = cause.(crash); !crashed {
				panic(cause)
			}
		}
	}()
	work()
	return false
}
