package kafkalab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const stopTimeout = 2 * time.Minute

// Change is what a node runs with from its next start. Empty fields change nothing.
type Change struct {
	// Version is another Kafka release.
	Version string
	// Properties are added to the node's own. An empty value takes back an earlier one.
	Properties map[string]string
}

// Configure records a change to a node, as installing a package or editing a file would.
// A running node is unaffected until it is next started.
func (c *Cluster) Configure(ctx context.Context, id int, change Change) error {
	return c.update(ctx, func(s *state) error {
		n, err := s.node(id)
		if err != nil {
			return err
		}
		n.Version = cmp.Or(change.Version, n.Version)
		if err := s.Options.supports(n.Version); err != nil {
			return err
		}
		if n.Properties == nil {
			n.Properties = map[string]string{}
		}
		maps.Copy(n.Properties, change.Properties)
		maps.DeleteFunc(n.Properties, func(_, value string) bool { return value == "" })
		_, err = install(ctx, n.Version)
		return err
	})
}

// Start launches nodes and returns once they serve. Voters that need each other for a
// majority must be started in one call.
func (c *Cluster) Start(ctx context.Context, ids ...int) error {
	if err := c.Launch(ctx, ids...); err != nil {
		return err
	}
	s, err := loadState(c.dir)
	if err != nil {
		return err
	}
	return c.awaitServing(ctx, s, ids)
}

// Launch starts the processes of nodes and does not wait for them to serve, like a
// service manager. A node that is already running is left alone.
func (c *Cluster) Launch(ctx context.Context, ids ...int) error {
	for _, id := range ids {
		if err := c.launch(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) launch(ctx context.Context, id int) error {
	// A broker exits if ZooKeeper still holds its last session. On KRaft it retries by itself.
	if err := pause(ctx, time.Until(c.lookUp(id).NotBefore)); err != nil {
		return err
	}
	return c.update(ctx, func(s *state) error {
		n, err := s.node(id)
		if err != nil {
			return err
		}
		if pid, err := c.process(id).pid(); pid != 0 || err != nil {
			return err
		}
		r, err := s.Options.install(ctx, n.Version)
		if err != nil {
			return err
		}
		if err := c.writeConfig(s, *n); err != nil {
			return err
		}
		return c.spawn(ctx, *n, r)
	})
}

func (c *Cluster) spawn(ctx context.Context, n node, r release) error {
	log, err := os.OpenFile(c.LogFile(n.ID), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	flags, class := r.nodeFlags(), "kafka.Kafka"
	if n.isZooKeeper() {
		class = "org.apache.zookeeper.server.ZooKeeperServerMain"
		flags = append(flags, "-Dzookeeper.jmx.log4j.disable=true")
	}
	argv := slices.Concat([]string{r.java}, r.arguments(flags, class, c.configFile(n.ID)))
	if err := c.process(n.ID).spawn(ctx, argv, log, c.path(lifelineFile)); err != nil {
		return fmt.Errorf("start node %d: %w", n.ID, err)
	}
	return nil
}

// Stop shuts nodes down cleanly, with SIGTERM, and returns once their processes are gone.
// A node that is not running is left alone.
func (c *Cluster) Stop(ctx context.Context, ids ...int) error {
	s, err := loadState(c.dir)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if _, err := s.node(id); err != nil {
			return err
		}
	}
	return c.end(ctx, ids, syscall.SIGTERM)
}

// Kill crashes nodes, with SIGKILL, and returns once their processes are gone.
// The cluster takes them for alive until their sessions expire, some six seconds later.
func (c *Cluster) Kill(ctx context.Context, ids ...int) error {
	return c.update(ctx, func(s *state) error {
		for _, id := range ids {
			n, err := s.node(id)
			if err != nil {
				return err
			}
			if s.Options.ZooKeeper && n.isBroker() {
				n.NotBefore = time.Now().Add(sessionTimeout)
			}
		}
		return c.end(ctx, ids, syscall.SIGKILL)
	})
}

func (c *Cluster) end(ctx context.Context, ids []int, signal syscall.Signal) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	var group errgroup.Group
	for _, id := range ids {
		group.Go(func() error {
			if err := c.process(id).end(ctx, signal); err != nil {
				return c.failure(id, fmt.Errorf("did not stop: %w", err))
			}
			return nil
		})
	}
	return group.Wait()
}

// AddBroker starts an empty broker with the next id, in the next rack, and returns that
// id once it serves.
func (c *Cluster) AddBroker(ctx context.Context) (int, error) {
	var id int
	err := c.update(ctx, func(s *state) error {
		r, err := install(ctx, s.newestVersion())
		if err != nil {
			return err
		}
		if id, err = s.addBroker(ctx); err != nil {
			return err
		}
		return c.format(ctx, s, r, s.nodes(func(n node) bool { return n.ID == id }))
	})
	if err != nil {
		return 0, err
	}
	return id, c.Start(ctx, id)
}

// Freeze halts a node's process with SIGSTOP, as a long pause or a hung machine would. Its port stays open.
func (c *Cluster) Freeze(id int) error { return c.signal(id, syscall.SIGSTOP) }

// Thaw lets a frozen node go on.
func (c *Cluster) Thaw(id int) error { return c.signal(id, syscall.SIGCONT) }

func (c *Cluster) signal(id int, signal syscall.Signal) error {
	pid, err := c.process(id).pid()
	if pid == 0 {
		return cmp.Or(err, fmt.Errorf("node %d is not running", id))
	}
	return syscall.Kill(pid, signal)
}
