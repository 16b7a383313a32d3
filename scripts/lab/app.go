package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"kops/scripts/lab/kafkalab"
)

func newApp() *cli.App {
	commands := []*cli.Command{
		upCommand(),
		{Name: "down", Usage: "kill every node and delete the data", Action: down},
		{Name: "status", Usage: "list the nodes", Action: onCluster(status)},
		{Name: "add", Usage: "start one more broker and print its id", Action: onCluster(add)},
		{Name: "stop", Usage: "shut nodes down cleanly", ArgsUsage: "ID...", Action: onNodes((*kafkalab.Cluster).Stop)},
		{Name: "kill", Usage: "crash nodes", ArgsUsage: "ID...", Action: onNodes((*kafkalab.Cluster).Kill)},
		{
			Name: "start", Usage: "start nodes and wait until they serve", ArgsUsage: "ID...", Action: onCluster(start),
			Flags: append(changeFlags(), &cli.BoolFlag{Name: "no-wait", Usage: "return once the processes exist"}),
		},
		{
			Name: "configure", Usage: "change what nodes run with from their next start", ArgsUsage: "ID...",
			Action: onCluster(configure), Flags: changeFlags(),
		},
		{Name: "fill", Usage: "write incompressible records to a topic", ArgsUsage: "TOPIC MEGABYTES", Action: onCluster(fill)},
		{
			Name: "tool", Usage: "run one of Kafka's own tools", ArgsUsage: "NAME [ARGUMENT...]", Action: onCluster(tool),
			Description: "The tools are " + strings.Join(kafkalab.ToolNames(), ", ") + ".",
			Flags:       []cli.Flag{&cli.BoolFlag{Name: "stock-jvm", Usage: "use the JVM flags of Kafka's scripts, for benchmarks"}},
		},
	}
	for _, command := range commands {
		command.Flags = append(command.Flags, dirFlag())
		command.HideHelpCommand = true
		command.OnUsageError = usageError
		if command.ArgsUsage == "" {
			command.Before = refuseArguments
		}
	}
	return &cli.App{
		Name: "lab", Usage: "run real Apache Kafka on loopback",
		Flags: []cli.Flag{dirFlag()}, Commands: commands, OnUsageError: usageError,
		// Property values hold commas.
		DisableSliceFlagSeparator: true,
	}
}

// usageError keeps the help text off stdout, which scripts capture.
func usageError(_ *cli.Context, err error, _ bool) error { return err }

func refuseArguments(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("%s takes no arguments, but got %q", c.Command.Name, c.Args().First())
	}
	return nil
}

func dirFlag() cli.Flag {
	return &cli.StringFlag{Name: "dir", Usage: "state `DIRECTORY`", DefaultText: "$KOPS_LAB_DIR, or one in the user's cache"}
}

func propertyFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "property", Usage: "Kafka setting as `KEY=VALUE`; may be repeated"}
}

func changeFlags() []cli.Flag {
	return []cli.Flag{&cli.StringFlag{Name: "version", Usage: "Kafka `RELEASE` to run from now on"}, propertyFlag()}
}

// stateDir takes --dir from either side of the command's name.
func stateDir(c *cli.Context) string {
	for _, level := range c.Lineage() {
		if dir := level.String("dir"); dir != "" {
			return dir
		}
	}
	return ""
}

// flagsFirst turns `start 2 --version V` into `start --version V 2`, because the flag
// parser stops at the first argument that is not a flag.
func flagsFirst(args []string) []string {
	command := 1
	for command < len(args) && strings.HasPrefix(args[command], "-") {
		if strings.TrimLeft(args[command], "-") == "dir" {
			command++
		}
		command++
	}
	if command >= len(args) || !slices.Contains([]string{"start", "stop", "kill", "configure"}, args[command]) {
		return args
	}
	end := command + 1
	for end < len(args) && !strings.HasPrefix(args[end], "-") {
		end++
	}
	return slices.Concat(args[:command+1], args[end:], args[command+1:end])
}

func parseIDs(args []string) ([]int, error) {
	if len(args) == 0 {
		return nil, errors.New("name at least one node by its id; `lab status` lists them")
	}
	ids := make([]int, len(args))
	for index, argument := range args {
		id, err := strconv.Atoi(argument)
		if err != nil {
			return nil, fmt.Errorf("%q is not a node id; `lab status` lists them", argument)
		}
		ids[index] = id
	}
	return ids, nil
}

func parseProperties(pairs []string) (map[string]string, error) {
	properties := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, fmt.Errorf("--property %q is not KEY=VALUE", pair)
		}
		properties[key] = value
	}
	return properties, nil
}
