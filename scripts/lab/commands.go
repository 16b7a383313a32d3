package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"kops/scripts/lab/kafkalab"
)

func upCommand() *cli.Command {
	return &cli.Command{
		Name: "up", Usage: "start a cluster and print its bootstrap address", Action: up,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "version", Usage: "Kafka `RELEASE`", DefaultText: "$KOPS_LAB_VERSION, or " + kafkalab.DefaultVersion},
			&cli.IntFlag{Name: "brokers", Value: 3, Usage: "number of brokers, with ids from 1"},
			&cli.IntFlag{Name: "racks", Usage: "number of racks"},
			&cli.IntFlag{Name: "log-dirs", Value: 1, Usage: "log directories on each broker"},
			&cli.IntFlag{Name: "controllers", Value: 1, Usage: "number of controllers, with ids from 100"},
			&cli.BoolFlag{Name: "combined", Usage: "make the first brokers the controllers"},
			&cli.BoolFlag{Name: "dynamic-quorum", Usage: "let voters be added and removed"},
			&cli.BoolFlag{Name: "zookeeper", Usage: "run Kafka 3 on ZooKeeper"},
			&cli.BoolFlag{Name: "tiered", Usage: "turn tiered storage on, with a folder as the remote store"},
			&cli.StringFlag{Name: "metadata-version", Usage: "older metadata or protocol `RELEASE` to start at"},
			&cli.StringSliceFlag{Name: "listener", Usage: "further broker listener as `NAME:PROTOCOL`; may be repeated"},
			propertyFlag(),
		},
	}
}

func up(c *cli.Context) error {
	properties, err := parseProperties(c.StringSlice("property"))
	if err != nil {
		return err
	}
	options := kafkalab.Options{
		Dir: stateDir(c), Version: c.String("version"), MetadataVersion: c.String("metadata-version"),
		Brokers: c.Int("brokers"), Racks: c.Int("racks"), LogDirs: c.Int("log-dirs"), Controllers: c.Int("controllers"),
		Combined: c.Bool("combined"), DynamicQuorum: c.Bool("dynamic-quorum"), ZooKeeper: c.Bool("zookeeper"),
		Tiered: c.Bool("tiered"), Properties: properties,
	}
	// The package would take zero for its default.
	if min(options.Brokers, options.LogDirs, options.Controllers) < 1 {
		return errors.New("--brokers, --log-dirs and --controllers must be at least 1")
	}
	for _, listener := range c.StringSlice("listener") {
		name, protocol, _ := strings.Cut(listener, ":")
		options.Listeners = append(options.Listeners, kafkalab.Listener{Name: name, Protocol: protocol})
	}
	cluster, err := kafkalab.Up(c.Context, options)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(c.App.Writer, cluster.Bootstrap())
	return err
}

func down(c *cli.Context) error {
	cluster, err := kafkalab.Open(stateDir(c))
	if errors.Is(err, kafkalab.ErrNoCluster) {
		return nil
	} else if err != nil {
		return err
	}
	return cluster.Down(c.Context)
}

func onCluster(action func(*cli.Context, *kafkalab.Cluster) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		cluster, err := kafkalab.Open(stateDir(c))
		if err != nil {
			return err
		}
		return action(c, cluster)
	}
}

func onNodes(action func(*kafkalab.Cluster, context.Context, ...int) error) cli.ActionFunc {
	return onCluster(func(c *cli.Context, cluster *kafkalab.Cluster) error {
		ids, err := parseIDs(c.Args().Slice())
		if err != nil {
			return err
		}
		return action(cluster, c.Context, ids...)
	})
}

func status(c *cli.Context, cluster *kafkalab.Cluster) error {
	nodes, err := cluster.Status()
	if err != nil {
		return err
	}
	rows := []string{"ID\tROLES\tVERSION\tRACK\tPID\tLISTENERS"}
	for _, node := range nodes {
		pid := "stopped"
		if node.PID != 0 {
			pid = strconv.Itoa(node.PID)
		}
		var listeners []string
		for _, name := range slices.Sorted(maps.Keys(node.Listeners)) {
			listeners = append(listeners, name+"://"+node.Listeners[name])
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%s\t%s\t%s",
			node.ID, node.Roles, node.Version, cmp.Or(node.Rack, "-"), pid, strings.Join(listeners, ",")))
	}
	table := tabwriter.NewWriter(c.App.Writer, 0, 0, 2, ' ', 0)
	_, err = fmt.Fprintln(table, strings.Join(rows, "\n"))
	return errors.Join(err, table.Flush())
}

func add(c *cli.Context, cluster *kafkalab.Cluster) error {
	id, err := cluster.AddBroker(c.Context)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(c.App.Writer, id)
	return err
}

func configure(c *cli.Context, cluster *kafkalab.Cluster) error {
	ids, err := parseIDs(c.Args().Slice())
	if err != nil {
		return err
	}
	properties, err := parseProperties(c.StringSlice("property"))
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := cluster.Configure(c.Context, id, kafkalab.Change{Version: c.String("version"), Properties: properties}); err != nil {
			return err
		}
	}
	return nil
}

func start(c *cli.Context, cluster *kafkalab.Cluster) error {
	ids, err := parseIDs(c.Args().Slice())
	if err != nil {
		return err
	}
	if c.IsSet("version") || c.IsSet("property") {
		if err := requireStopped(cluster, ids); err != nil {
			return err
		}
		if err := configure(c, cluster); err != nil {
			return err
		}
	}
	if c.Bool("no-wait") {
		return cluster.Launch(c.Context, ids...)
	}
	return cluster.Start(c.Context, ids...)
}

func requireStopped(cluster *kafkalab.Cluster, ids []int) error {
	nodes, err := cluster.Status()
	for _, node := range nodes {
		if node.PID != 0 && slices.Contains(ids, node.ID) {
			return fmt.Errorf("node %d is running, so the change would not apply: stop it first", node.ID)
		}
	}
	return err
}

func fill(c *cli.Context, cluster *kafkalab.Cluster) error {
	megabytes, err := strconv.Atoi(c.Args().Get(1))
	if err != nil || megabytes < 1 || c.NArg() != 2 {
		return errors.New("fill takes a topic and a whole number of megabytes")
	}
	return cluster.Fill(c.Context, c.Args().First(), megabytes)
}

// tool becomes the JVM, which so inherits the streams, the signals and the exit code.
func tool(c *cli.Context, cluster *kafkalab.Cluster) error {
	build := cluster.ToolCommand
	if c.Bool("stock-jvm") {
		build = cluster.StockToolCommand
	}
	command, err := build(c.Context, c.Args().First(), c.Args().Tail()...)
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", command.Path, syscall.Exec(command.Path, command.Args, os.Environ()))
}
