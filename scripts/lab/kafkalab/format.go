package kafkalab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// format prepares the storage of new nodes.
func (c *Cluster) format(ctx context.Context, s *state, r release, nodes []node) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range nodes {
		group.Go(func() error {
			if err := c.writeConfig(s, n); err != nil {
				return err
			}
			switch {
			case s.Options.ZooKeeper:
				return nil
			case n.isController():
				return c.formatController(ctx, s, r, n)
			}
			return c.formatBroker(s, n)
		})
	}
	return group.Wait()
}

func (c *Cluster) writeConfig(s *state, n node) error {
	if err := os.MkdirAll(c.nodeDir(n.ID), 0o755); err != nil {
		return err
	}
	return os.WriteFile(c.configFile(n.ID), s.propertiesOf(n, c.nodeDir(n.ID)).encode(), 0o600)
}

func (c *Cluster) formatController(ctx context.Context, s *state, r release, n node) error {
	args := []string{"format", "--cluster-id", s.ClusterID, "--config", c.configFile(n.ID)}
	if s.Options.MetadataVersion != "" {
		args = append(args, "--release-version", s.Options.MetadataVersion)
	}
	if s.Options.DynamicQuorum {
		var voters []string
		for _, voter := range s.nodes(node.isController) {
			voters = append(voters, fmt.Sprintf("%d@%s:%s", voter.ID, address(voter.Ports[controllerListener]), voter.DirectoryID))
		}
		args = append(args, "--initial-controllers", strings.Join(voters, ","))
	}
	command := exec.CommandContext(ctx, r.java, r.arguments(r.toolFlags(), "kafka.tools.StorageTool", args...)...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("format the storage of node %d: %w\n%s", n.ID, err, lastLines(string(output)))
	}
	return nil
}

// formatBroker saves a JVM for each broker. Only controllers use the bootstrap records
// that Kafka's storage tool writes; a broker needs no more than its identity.
func (c *Cluster) formatBroker(s *state, n node) error {
	for _, dir := range s.logDirs(n, c.nodeDir(n.ID)) {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		identity := properties{"version": "1", "cluster.id": s.ClusterID, "node.id": strconv.Itoa(n.ID), "directory.id": randomID()}
		if err := os.WriteFile(filepath.Join(dir, "meta.properties"), identity.encode(), 0o644); err != nil {
			return err
		}
	}
	return nil
}
