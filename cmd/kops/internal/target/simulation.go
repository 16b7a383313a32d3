package target

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
)

func openSimulation(path string) (*Connection, error) {
	loaded, _ := os.Stat(path) // reading it reports what is wrong
	snapshot, err := plans.ReadSnapshot(path)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		absolute = resolved
	}
	return &Connection{
		Cluster: sim.New(snapshot), Place: "simulated in " + path, loaded: loaded, Close: func() {},
		Target: engine.Target{ClusterID: snapshot.ClusterID, Simulation: absolute},
	}, nil
}

// Change makes changes to the cluster. A simulated one is held against other processes meanwhile, and then written back.
func (c *Connection) Change(ctx context.Context, work func() error) error {
	if c.Target.Simulation == "" {
		return work()
	}
	path := c.Target.Simulation
	if c.loaded == nil || !c.loaded.Mode().IsRegular() {
		return plans.Invalid("changes cannot be written back to %s: it is not a regular file", path)
	}
	lock := flock.New(path)
	defer lock.Close()
	free, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", path, err)
	}
	now, err := os.Stat(path)
	unchanged := err == nil && os.SameFile(now, c.loaded) && now.ModTime().Equal(c.loaded.ModTime())
	if !free || !unchanged {
		finding := engine.CodeLocked.On(ops.WholeCluster, "another process is changing %s, or has just done so", path)
		return runbooks.Refusal(finding.WithRemedy("Run the command again."))
	}
	return errors.Join(work(), c.save(context.WithoutCancel(ctx)))
}

func (c *Connection) save(ctx context.Context) error {
	snapshot, err := c.Cluster.Observe(ctx, ops.Everything)
	if err != nil {
		return err
	}
	text, err := plans.EncodeSnapshot(snapshot)
	if err != nil {
		return err
	}
	if err := plans.WriteFile(c.Target.Simulation, text); err != nil {
		return err
	}
	c.loaded, err = os.Stat(c.Target.Simulation)
	return err
}

// Simulate returns a copy of a cluster for a dry run.
func Simulate(s *ops.Snapshot) ops.Simulation { return sim.New(s) }
