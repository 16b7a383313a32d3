package kafkalab

import (
	"archive/zip"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// addressing is how a tool is told where the cluster is.
type addressing int

const (
	flagFirst addressing = iota
	flagAfterSubcommand
	producerProperty
	offline
)

type tool struct {
	// class is relative to one of toolPackages.
	class      string
	addressing addressing
}

// Kafka moves a few tools into the first of these packages with each release.
var toolPackages = []string{"org.apache.kafka.tools.", "kafka.admin.", "kafka.tools."}

var tools = map[string]tool{
	"acls":                {"AclCommand", flagFirst},
	"broker-api-versions": {"BrokerApiVersionsCommand", flagFirst},
	"client-metrics":      {"ClientMetricsCommand", flagFirst},
	"cluster":             {"ClusterTool", flagAfterSubcommand},
	"configs":             {"ConfigCommand", flagFirst},
	"console-consumer":    {"consumer.ConsoleConsumer", flagFirst},
	"console-producer":    {"ConsoleProducer", flagFirst},
	"consumer-groups":     {"consumer.group.ConsumerGroupCommand", flagFirst},
	"consumer-perf-test":  {"ConsumerPerformance", flagFirst},
	"delegation-tokens":   {"DelegationTokenCommand", flagFirst},
	"delete-records":      {"DeleteRecordsCommand", flagFirst},
	"dump-log":            {"DumpLogSegments", offline},
	"features":            {"FeatureCommand", flagFirst},
	"get-offsets":         {"GetOffsetShell", flagFirst},
	"groups":              {"GroupsCommand", flagFirst},
	"leader-election":     {"LeaderElectionCommand", flagFirst},
	"log-dirs":            {"LogDirsCommand", flagFirst},
	"metadata-quorum":     {"MetadataQuorumCommand", flagFirst},
	"producer-perf-test":  {"ProducerPerformance", producerProperty},
	"reassign-partitions": {"reassign.ReassignPartitionsCommand", flagFirst},
	"share-groups":        {"consumer.group.ShareGroupCommand", flagFirst},
	"storage":             {"StorageTool", offline},
	"topics":              {"TopicCommand", flagFirst},
	"transactions":        {"TransactionsCommand", flagFirst},
	"verifiable-consumer": {"VerifiableConsumer", flagFirst},
	"verifiable-producer": {"VerifiableProducer", flagFirst},
}

// ToolNames lists Kafka's tools by the names of their scripts, less "kafka-" and ".sh".
func ToolNames() []string { return slices.Sorted(maps.Keys(tools)) }

// Tool runs one of Kafka's tools and returns its standard output. If the tool fails, the
// error wraps an *exec.ExitError and quotes the end of both its streams.
func (c *Cluster) Tool(ctx context.Context, name string, args ...string) (string, error) {
	command, err := c.ToolCommand(ctx, name, args...)
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s\n%s", name, strings.Join(args, " "), err, lastLines(string(stdout)), lastLines(stderr.String()))
	}
	return string(stdout), err
}

// ToolCommand returns one of Kafka's tools, not yet started, on a JVM tuned to start fast.
// It adds the cluster's address if the tool takes one and args has none.
func (c *Cluster) ToolCommand(ctx context.Context, name string, args ...string) (*exec.Cmd, error) {
	return c.toolCommand(ctx, release.toolFlags, name, args)
}

// StockToolCommand is ToolCommand with the JVM flags of Kafka's own scripts, for benchmarks.
func (c *Cluster) StockToolCommand(ctx context.Context, name string, args ...string) (*exec.Cmd, error) {
	return c.toolCommand(ctx, func(release) []string {
		flags := slices.Concat(stockFlags, toolLogFlags)
		if strings.HasPrefix(name, "console-") || strings.HasPrefix(name, "verifiable-") || strings.HasSuffix(name, "-perf-test") {
			return append(flags, "-Xmx512M") // These scripts raise the heap.
		}
		return flags
	}, name, args)
}

func (c *Cluster) toolCommand(ctx context.Context, flags func(release) []string, name string, args []string) (*exec.Cmd, error) {
	t, known := tools[name]
	if !known {
		return nil, fmt.Errorf("unknown tool %q: the tools are %s", name, strings.Join(ToolNames(), ", "))
	}
	s, err := loadState(c.dir)
	if err != nil {
		return nil, err
	}
	r, err := install(ctx, s.newestVersion())
	if err != nil {
		return nil, err
	}
	class, err := r.findClass(t.class)
	if err != nil {
		return nil, fmt.Errorf("tool %s: %w", name, err)
	}
	// Tools warn about every stopped broker in their bootstrap list.
	bootstrap := cmp.Or(addressesOf(c.liveBrokers(s)), s.bootstrap())
	args = t.withAddress(args, bootstrap, r.version)
	return exec.CommandContext(ctx, r.java, r.arguments(flags(r), class, args...)...), nil
}

func (t tool) withAddress(args []string, bootstrap, version string) []string {
	if t.addressing == offline || slices.ContainsFunc(args, isAddress) {
		return args
	}
	position, addition := 0, []string{"--bootstrap-server", bootstrap}
	switch t.addressing {
	case flagAfterSubcommand:
		if len(args) == 0 || strings.HasPrefix(args[0], "-") {
			return args
		}
		position = 1
	case producerProperty:
		property := "bootstrap.servers=" + bootstrap
		if index := slices.Index(args, "--producer-props"); index >= 0 {
			position, addition = index+1, []string{property}
		} else if !atLeast(version, "4.2.0") {
			position, addition = len(args), []string{"--producer-props", property}
		}
	}
	return slices.Concat(args[:position], addition, args[position:])
}

func isAddress(argument string) bool {
	name, _, _ := strings.Cut(argument, "=")
	return slices.Contains([]string{
		"--bootstrap-server", "-b", "--bootstrap-controller", "-C", "--zookeeper", "bootstrap.servers",
	}, name)
}

// findClass looks in the jars, which spares the lab a table of which release moved what.
func (r release) findClass(class string) (string, error) {
	for _, jar := range []string{"kafka-tools-", "kafka_2.13-"} {
		archive, err := zip.OpenReader(filepath.Join(r.jarDir(), jar+r.version+".jar"))
		if err != nil {
			return "", err
		}
		entries := archive.File
		if err := archive.Close(); err != nil {
			return "", err
		}
		for _, prefix := range toolPackages {
			// A tool gained its sub-package only when it moved.
			for _, name := range []string{prefix + class, prefix + class[strings.LastIndex(class, ".")+1:]} {
				entry := strings.ReplaceAll(name, ".", "/") + ".class"
				if slices.ContainsFunc(entries, func(file *zip.File) bool { return file.Name == entry }) {
					return name, nil
				}
			}
		}
	}
	return "", fmt.Errorf("release %s has no class %s", r.version, class)
}
