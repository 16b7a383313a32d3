//go:build kafka

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"kops/ops"
	"kops/scripts/lab/kafkalab"
)

func init() { testPrograms["labnode"] = labNode }

// labNode is the hook of the real-broker tests: stop, kill, start, install VERSION or pin KEY VALUE, on node $KOPS_NODE_ID.
func labNode() {
	id, _ := strconv.Atoi(os.Getenv("KOPS_NODE_ID"))
	cluster, err := kafkalab.Open(os.Getenv("KOPS_LAB_DIR"))
	if ctx := context.Background(); err == nil {
		err = map[string]func() error{
			"stop":  func() error { return cluster.Stop(ctx, id) },
			"kill":  func() error { return cluster.Kill(ctx, id) },
			"start": func() error { return cluster.Launch(ctx, id) },
			"pin": func() error {
				return cluster.Configure(ctx, id, kafkalab.Change{Properties: map[string]string{os.Args[2]: os.Args[3]}})
			},
			"install": func() error { return cluster.Configure(ctx, id, kafkalab.Change{Version: os.Args[2]}) },
		}[os.Args[1]]()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// lab is real Kafka, with a working directory to run kops in. Kafka's own tools judge the results.
type lab struct {
	testing.TB
	*kafkalab.Cluster
	dir string
	// env is added to the environment of kops.
	env []string
}

// underTest is the release and mode of a lab that asks for none. KOPS_LAB_VERSION chooses them.
var underTest = kafkalab.Options{}.WithDefaults()

// programUnderTest is this tree's kops, unless KOPS_TEST_BINARY names another build.
var programUnderTest = cmp.Or(os.Getenv("KOPS_TEST_BINARY"), "kops")

func testsAtLeast(release string) bool {
	running, _ := ops.ParseRelease(underTest.Version)
	wanted, _ := ops.ParseRelease(release)
	return running.Compare(wanted) >= 0
}

func newLab(tb testing.TB, options kafkalab.Options) *lab {
	tb.Helper()
	l := &lab{TB: tb, Cluster: kafkalab.ForTest(tb, options), dir: tb.TempDir()}
	l.env = []string{"KOPS_BOOTSTRAP_SERVER=" + l.Bootstrap(), "KOPS_STATE_DIR=state", "KOPS_LAB_DIR=" + l.Dir(), "XDG_CONFIG_HOME=" + l.dir}
	return l
}

// in returns the same lab for a subtest.
func (l *lab) in(tb testing.TB) *lab {
	return &lab{TB: tb, Cluster: l.Cluster, dir: l.dir, env: slices.Clone(l.env)}
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lab) write(name, text string) {
	l.Helper()
	l.must(os.WriteFile(l.path(name), []byte(text), 0o600))
}

func (l *lab) read(name string) string {
	l.Helper()
	text, err := os.ReadFile(l.path(name))
	l.must(err)
	return string(text)
}

// tool runs one of Kafka's tools.
func (l *lab) tool(name string, args ...string) string {
	l.Helper()
	out, err := l.Tool(l.Context(), name, args...)
	l.must(err)
	return out
}

func (l *lab) createTopic(name string, partitions, factor, megabytes int, configs ...string) {
	l.Helper()
	args := []string{"--create", "--topic", name, "--partitions", strconv.Itoa(partitions), "--replication-factor", strconv.Itoa(factor)}
	for _, config := range configs {
		args = append(args, "--config", config)
	}
	l.tool("topics", args...)
	if megabytes > 0 {
		l.must(l.Fill(l.Context(), name, megabytes))
	}
}

var describedPartition = regexp.MustCompile(`Topic: (\S+)\s+Partition: (\d+)\s+Leader: \S+\s+Replicas: ([\d,]+)`)

// placement returns each partition's replica list, such as "orders-0": "1,2,3".
func (l *lab) placement() map[string]string {
	l.Helper()
	placement := map[string]string{}
	for _, match := range describedPartition.FindAllStringSubmatch(l.tool("topics", "--describe"), -1) {
		placement[match[1]+"-"+match[2]] = match[3]
	}
	return placement
}

// configs returns the overrides of every broker and of these topics.
func (l *lab) configs(topics ...string) string {
	l.Helper()
	text := l.tool("configs", "--describe", "--entity-type", "brokers")
	for _, topic := range topics {
		text += l.tool("configs", "--describe", "--topic", topic)
	}
	// The tool lists brokers and keys in no fixed order.
	var lines []string
	owner := ""
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, " ") {
			lines = append(lines, owner+line)
		} else {
			owner = strings.TrimSpace(line)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// eventually polls until a condition holds.
func (l *lab) eventually(what string, holds func() bool) {
	l.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.Fatalf("gave up waiting for %s", what)
		}
	}
}

// process is kops, running.
type process struct {
	lab *lab
	*exec.Cmd
	mutex  sync.Mutex
	output bytes.Buffer
	ended  chan struct{}
}

func (p *process) Write(text []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.output.Write(text)
}

// text returns what it has written so far, on both streams.
func (p *process) text() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.output.String()
}

// begin starts kops in the background.
func (l *lab) begin(args ...string) *process {
	l.Helper()
	ctx, cancel := context.WithTimeout(l.Context(), 5*time.Minute)
	p := &process{lab: l, Cmd: exec.CommandContext(ctx, programUnderTest, args...), ended: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr, p.WaitDelay = l.dir, append(os.Environ(), l.env...), p, p, time.Second
	l.Cleanup(cancel)
	l.must(p.Start())
	go func() {
		defer close(p.ended)
		_ = p.Wait() // its exit code is read from ProcessState
	}()
	l.Cleanup(func() {
		cancel()
		// The race detector changes only an exit code of 0.
		if <-p.ended; strings.Contains(p.text(), "DATA RACE") {
			l.Errorf("%s:\n%s", p.Args, p.text())
		}
	})
	return p
}

// exits waits for the end, expects this exit code, and returns the output.
func (p *process) exits(want int) string {
	p.lab.Helper()
	<-p.ended
	if got := p.ProcessState.ExitCode(); got != want {
		p.lab.Fatalf("%s: exit code %d, want %d\n%s", p.Args, got, want, p.text())
	}
	return p.text()
}

// prints waits until the output matches a pattern.
func (p *process) prints(pattern string) {
	p.lab.Helper()
	wanted := regexp.MustCompile(pattern)
	p.lab.eventually("kops to print "+pattern, func() bool {
		select {
		case <-p.ended:
			p.lab.wantText(p.text(), pattern)
		default:
		}
		return wanted.MatchString(p.text())
	})
}

// crash is kill -9.
func (p *process) crash() {
	p.lab.Helper()
	p.lab.must(p.Process.Kill())
	<-p.ended
}

// crashWhen is kill -9 within a millisecond of a condition holding, unless the process ends well first.
func (p *process) crashWhen(due func() bool) {
	p.lab.Helper()
	for !due() {
		select {
		case <-p.ended:
			p.exits(0)
			return
		case <-time.After(time.Millisecond):
		}
	}
	_ = p.Process.Kill() // it may have just ended
	<-p.ended
}

// journalIn returns the journal of the one run in a state directory, as far as it is written.
func (l *lab) journalIn(stateDir string) string {
	journals, _ := filepath.Glob(l.path(stateDir + "/runs/*/journal.jsonl"))
	if len(journals) == 0 {
		return ""
	}
	return l.read(strings.TrimPrefix(journals[0], l.dir))
}

// kops runs to the end, expects this exit code, and returns the output.
func (l *lab) kops(want int, args ...string) string {
	l.Helper()
	return l.begin(args...).exits(want)
}

func (l *lab) wantText(text string, patterns ...string) {
	l.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			l.Fatalf("want %q in:\n%s", pattern, text)
		}
	}
}

// underLoad writes to the topic orders with acks=all. The function that it returns
// expects no acknowledged record to be lost, and no write refused for want of replicas.
func (l *lab) underLoad() (verify func()) {
	l.Helper()
	writer, err := l.StartWriter(l.Context(), "orders")
	l.must(err)
	l.Cleanup(func() { writer.Stop() })
	return func() {
		l.Helper()
		l.must(writer.Verify(l.Context()))
		if stats := writer.Stats(); stats.Acknowledged == 0 || stats.NotEnoughReplicas > 0 {
			l.Fatalf("the writer saw %+v", stats)
		}
	}
}

func (l *lab) awaitMoves() {
	l.Helper()
	l.eventually("a move in progress", func() bool { return !strings.Contains(l.kops(0, "reassign", "list"), "No partition is moving") })
}

// shortQuotaWindow shortens the burst that Kafka allows at the start of a throttle, from 11 seconds' worth to 2.
var shortQuotaWindow = map[string]string{"replication.quota.window.num": "2"}
