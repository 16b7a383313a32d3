package kafkalab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// MigrationControllerID is the KRaft controller that BeginMigration adds.
const MigrationControllerID = FirstControllerID + 1

const migrationKey = "zookeeper.metadata.migration.enable"

var storedClusterID = regexp.MustCompile(`(?m)^cluster\.id=(.+)$`)

// BeginMigration starts one KRaft controller beside a ZooKeeper cluster, and enables the migration in every
// broker's file. Restart the brokers next: the metadata is copied once the last of them is back.
func (c *Cluster) BeginMigration(ctx context.Context) error {
	err := c.update(ctx, func(s *state) error {
		if !s.Options.ZooKeeper {
			return errors.New("only a ZooKeeper cluster can migrate")
		}
		// ZooKeeper chose the cluster's id, and the controller must be formatted with it.
		identity, err := os.ReadFile(filepath.Join(s.logDirs(s.Nodes[0], c.nodeDir(s.Nodes[0].ID))[0], "meta.properties"))
		match := storedClusterID.FindSubmatch(identity)
		if match == nil {
			return errors.Join(errors.New("the first broker has stored no cluster id"), err)
		}
		s.ClusterID = string(match[1])
		if err := s.add(ctx, node{ID: MigrationControllerID}, controllerListener); err != nil {
			return err
		}
		controller, err := s.node(MigrationControllerID)
		if err != nil {
			return err
		}
		s.enableMigration(*controller)
		r, err := install(ctx, controller.Version)
		if err != nil {
			return err
		}
		if err := c.writeConfig(s, *controller); err != nil {
			return err
		}
		return c.formatController(ctx, s, r, *controller)
	})
	if err != nil {
		return err
	}
	return c.Start(ctx, MigrationControllerID)
}

func (s *state) enableMigration(controller node) {
	for index := range s.Nodes {
		n := &s.Nodes[index]
		if n.Properties == nil {
			n.Properties = map[string]string{}
		}
		n.Properties[migrationKey] = "true"
		n.Properties["controller.quorum.voters"] = fmt.Sprintf("%d@%s", controller.ID, controller.address())
		n.Properties["controller.listener.names"] = controllerListener
		if n.isController() {
			n.Properties["process.roles"] = n.roles()
			n.Properties["node.id"] = strconv.Itoa(n.ID)
		}
	}
}

// MoveToKRaft records that a broker of a migrating cluster runs in KRaft mode from its next start.
func (c *Cluster) MoveToKRaft(ctx context.Context, id int) error {
	return c.Configure(ctx, id, Change{Properties: map[string]string{"process.roles": "broker", "node.id": strconv.Itoa(id), migrationKey: ""}})
}

// EndMigration restarts the controller without the migration's flag, which is the point of no return.
func (c *Cluster) EndMigration(ctx context.Context) error {
	if err := c.Configure(ctx, MigrationControllerID, Change{Properties: map[string]string{migrationKey: ""}}); err != nil {
		return err
	}
	if err := c.Stop(ctx, MigrationControllerID); err != nil {
		return err
	}
	return c.Start(ctx, MigrationControllerID)
}
