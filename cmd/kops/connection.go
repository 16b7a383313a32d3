package main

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
	"kops/runbooks/engine"
)

// connection is the cluster that a session works on.
type connection struct {
	cluster ops.Cluster
	// target gets its cluster id from the first read.
	target engine.Target
	// place says where the cluster is, for people.
	place string
	// expectedID, if set, is the only cluster id that is accepted.
	expectedID string
	// readOnly, if set, says why nothing may be changed.
	readOnly string
	close    func()
	// loaded is the simulation's file as it was read.
	loaded os.FileInfo
}

// cluster connects, once the flags that were read so far are known to be good.
func (s *session) cluster() (ops.Cluster, error) {
	if s.mistake != nil {
		return nil, s.mistake
	}
	if s.connection == nil {
		var err error
		if s.connection, err = s.connect(); err != nil {
			return nil, err
		}
	}
	return s.connection.cluster, nil
}

func (c *connection) identify(snapshot *ops.Snapshot) error {
	if c.target.ClusterID == "" {
		c.target.ClusterID = snapshot.ClusterID
	}
	if c.expectedID != "" && c.expectedID != snapshot.ClusterID {
		return refusedError{[]ops.Finding{ops.CodeWrongCluster.On(ops.WholeCluster, "%s is cluster %s, and cluster %s is expected", c.place, snapshot.ClusterID, c.expectedID)}}
	}
	return nil
}

// name says which cluster this is. Every preview and confirmation uses it.
func (c *connection) name() string {
	return fmt.Sprintf("cluster %s (%s)", c.target.ClusterID, c.place)
}

func (c *connection) isSimulated() bool { return c.target.Simulation != "" }

func openSimulation(path string) (*connection, error) {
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
	return &connection{
		cluster: sim.New(snapshot), place: "simulated in " + path, loaded: loaded, close: func() {},
		target: engine.Target{ClusterID: snapshot.ClusterID, Simulation: absolute},
	}, nil
}

// wholeCluster is all that a snapshot file holds.
var wholeCluster = ops.Scope{Parts: ops.PartHealth | ops.PartControllers | ops.PartOffsets | ops.PartGroups, AllSettings: true}

// change makes changes to the cluster. A simulated one is held against other processes meanwhile, and then written back.
func (c *connection) change(ctx context.Context, work func() error) error {
	if !c.isSimulated() {
		return work()
	}
	path := c.target.Simulation
	if c.loaded == nil || !c.loaded.Mode().IsRegular() {
		return plans.Invalid("changes cannot be written back to %s: it is not a regular file", path)
	}
	lock := flock.New(path)
	defer lock.Close()
	free, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", path, err)
	}
	if now, err := os.Stat(path); !free || err != nil || !os.SameFile(now, c.loaded) || !now.ModTime().Equal(c.loaded.ModTime()) {
		return refusedError{[]ops.Finding{engine.CodeLocked.On(ops.WholeCluster, "another process is changing %s, or has just done so", path).WithRemedy("Run the command again.")}}
	}
	return errors.Join(work(), c.save(context.WithoutCancel(ctx)))
}

func (c *connection) save(ctx context.Context) error {
	snapshot, err := c.cluster.Observe(ctx, everyPart)
	if err != nil {
		return err
	}
	text, err := plans.EncodeSnapshot(snapshot)
	if err != nil {
		return err
	}
	if err := plans.WriteFile(c.target.Simulation, text); err != nil {
		return err
	}
	c.loaded, err = os.Stat(c.target.Simulation)
	return err
}
