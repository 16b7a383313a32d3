// Package kafkalab runs real Apache Kafka clusters on loopback, from jars that Maven resolves.
//
// A cluster's state lives in a directory, so that separate processes can drive it: a test
// can start a cluster whose brokers are then stopped and started by hooks.
package kafkalab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Cluster is a handle on the cluster in one directory. It is safe for concurrent use.
type Cluster struct {
	dir string
	// lifeline is set in the process whose death must end the cluster.
	lifeline *os.File
}

// Up starts a cluster and returns once every broker sees every other unfenced. The nodes
// outlive this process. If Up fails, it stops what it started.
func Up(ctx context.Context, options Options) (*Cluster, error) {
	return up(ctx, options, false)
}

func up(ctx context.Context, options Options, tethered bool) (*Cluster, error) {
	options = options.WithDefaults()
	if err := options.validate(); err != nil {
		return nil, err
	}
	r, err := options.install(ctx, options.Version)
	if err != nil {
		return nil, err
	}
	if err := checkJava(ctx, r.java); err != nil {
		return nil, err
	}
	dir, err := claimDir(options.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err := c.bringUp(ctx, options, r, tethered); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Cluster) bringUp(ctx context.Context, options Options, r release, tethered bool) error {
	s, err := newState(ctx, options)
	if err != nil {
		return err
	}
	if !exists(r.archiveLog()) {
		r.classListDir = c.path(nodesDir)
	}
	// Holding the lock until the nodes run keeps a second Up from finding the cluster dead.
	created := false
	err = c.locked(ctx, func() error {
		if err := c.clearLeftovers(); err != nil {
			return err
		}
		created = true
		return c.create(ctx, s, r, tethered)
	})
	if err == nil {
		err = c.awaitServing(ctx, s, idsOf(s.Nodes))
	}
	if err == nil && r.classListDir != "" {
		c.makeArchive(ctx, r)
		err = context.Cause(ctx)
	}
	if err != nil && created {
		return errors.Join(err, c.Down(context.WithoutCancel(ctx)))
	}
	return err
}

// claimDir refuses a directory with someone else's files, since the lab deletes in it.
func claimDir(dir string) (string, error) {
	dir, err := absoluteDir(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fmt.Errorf("create the lab directory: %w", err)
	}
	entries, err := os.ReadDir(dir)
	if err == nil && len(entries) > 0 && !exists(filepath.Join(dir, lockFile)) {
		err = fmt.Errorf("%s holds files that are not the lab's: choose an empty directory", dir)
	}
	return dir, err
}

// clearLeftovers removes an earlier cluster, provided that none of it runs.
func (c *Cluster) clearLeftovers() error {
	statuses, err := c.Status()
	if err != nil && !errors.Is(err, ErrNoCluster) {
		return err
	}
	for _, status := range statuses {
		if status.PID != 0 {
			return fmt.Errorf("a cluster is already running in %s: end it with `lab down`, or choose another directory", c.dir)
		}
	}
	return c.remove(nodesDir, logsDir, lifelineFile, stateFile)
}

func (c *Cluster) create(ctx context.Context, s *state, r release, tethered bool) (err error) {
	if err := s.save(c.dir); err != nil {
		return err
	}
	if err := os.Mkdir(c.path(logsDir), 0o755); err != nil {
		return err
	}
	if tethered {
		if c.lifeline, err = holdLifeline(c.path(lifelineFile)); err != nil {
			return err
		}
	}
	if err := c.format(ctx, s, r, s.Nodes); err != nil {
		return err
	}
	for _, n := range s.Nodes {
		if err := c.spawn(ctx, n, r); err != nil {
			return err
		}
	}
	return nil
}

// Open returns the cluster in dir, or in DefaultDir if dir is empty.
// The error wraps ErrNoCluster if there is none.
func Open(dir string) (*Cluster, error) {
	dir, err := absoluteDir(dir)
	if err != nil {
		return nil, err
	}
	if _, err := loadState(dir); err != nil {
		return nil, err
	}
	return &Cluster{dir: dir}, nil
}

// Down kills every node and deletes the cluster's data. Its logs stay until the next Up.
func (c *Cluster) Down(ctx context.Context) error {
	if c.lifeline != nil {
		defer func() { _ = c.lifeline.Close() }()
	}
	return c.locked(ctx, func() error {
		s, err := loadState(c.dir)
		if errors.Is(err, ErrNoCluster) {
			return nil
		} else if err != nil {
			return err
		}
		if err := c.end(ctx, idsOf(s.Nodes), syscall.SIGKILL); err != nil {
			return err
		}
		return c.remove(nodesDir, lifelineFile, stateFile)
	})
}

// Dir returns the state directory, which other processes take as KOPS_LAB_DIR.
func (c *Cluster) Dir() string { return c.dir }

// LogFile returns the path of a node's log, which spans its restarts.
func (c *Cluster) LogFile(id int) string { return c.path(logsDir, strconv.Itoa(id)+".log") }

func (c *Cluster) path(elements ...string) string {
	return filepath.Join(c.dir, filepath.Join(elements...))
}

func (c *Cluster) nodeDir(id int) string { return c.path(nodesDir, strconv.Itoa(id)) }

func (c *Cluster) configFile(id int) string { return filepath.Join(c.nodeDir(id), "server.properties") }

func (c *Cluster) process(id int) process { return process(filepath.Join(c.nodeDir(id), "pid")) }

func (c *Cluster) remove(names ...string) error {
	for _, name := range names {
		if err := os.RemoveAll(c.path(name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) locked(ctx context.Context, work func() error) error {
	return withLock(ctx, c.path(lockFile), work)
}

// update changes the shared state under its lock.
func (c *Cluster) update(ctx context.Context, change func(*state) error) error {
	return c.locked(ctx, func() error {
		s, err := loadState(c.dir)
		if err != nil {
			return err
		}
		if err := change(s); err != nil {
			return err
		}
		return s.save(c.dir)
	})
}
