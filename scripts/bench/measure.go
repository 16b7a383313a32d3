package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"kops/scripts/lab/kafkalab"
)

type bench struct {
	ctx                context.Context
	rounds, longRounds int
	seed               uint64
	// dir holds the built programs, and is where they run.
	dir string
	lab *kafkalab.Cluster
}

// sample is one run of a whole process.
type sample struct {
	seconds     float64
	memoryBytes int64
	output      string
}

func (b *bench) measure(command *exec.Cmd) sample {
	var stdout, stderr bytes.Buffer
	command.Dir, command.Stdout, command.Stderr = b.dir, &stdout, &stderr
	// A child is charged for the most memory that this process has held, unless that is reset.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0o600)
	began := time.Now()
	if err := command.Run(); err != nil {
		must(fmt.Errorf("%s: %w\n%.2000s%.2000s", command.Args[max(0, len(command.Args)-8):], err, &stdout, &stderr))
	}
	memory := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		memory *= 1024
	}
	return sample{time.Since(began).Seconds(), memory, stdout.String()}
}

// kops runs with none of the caller's own settings, so that it can reach only the lab.
func (b *bench) kops(format string, args ...any) sample {
	command := exec.CommandContext(b.ctx, b.path("kops"), get(shellquote.Split(fmt.Sprintf(format, args...)))...)
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "KOPS_") })
	command.Env = append(command.Env, "KOPS_STATE_DIR=state", "XDG_CONFIG_HOME="+b.dir)
	if b.lab != nil {
		command.Env = append(command.Env, "KOPS_BOOTSTRAP_SERVER="+b.lab.Bootstrap(), "KOPS_LAB_DIR="+b.lab.Dir())
	}
	return b.measure(command)
}

// kafka runs one of Kafka's tools, with the JVM flags of its script.
func (b *bench) kafka(format string, args ...any) sample {
	words := strings.Fields(fmt.Sprintf(format, args...))
	return b.measure(get(b.lab.StockToolCommand(b.ctx, words[0], words[1:]...)))
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) write(name, text string) { must(os.WriteFile(b.path(name), []byte(text), 0o600)) }

func (b *bench) withLab(options kafkalab.Options, work func()) {
	options.Dir = b.path("lab-cluster")
	b.lab = get(kafkalab.Up(b.ctx, options))
	defer func() {
		must(b.lab.Down(context.WithoutCancel(b.ctx)))
		b.lab = nil
	}()
	work()
}

// createTopics makes topics t0, t1 and so on, at replication factor 3, and lists them for Kafka's --generate.
func (b *bench) createTopics(topics, partitions, megabytes int) {
	var entries []string
	for i := range topics {
		name := "t" + strconv.Itoa(i)
		b.kops("topic create --topic %s --partitions %d --execute --yes", name, partitions)
		entries = append(entries, fmt.Sprintf(`{"topic":%q}`, name))
		if megabytes > 0 {
			must(b.lab.Fill(b.ctx, name, megabytes))
		}
	}
	b.write("topics.json", `{"version":1,"topics":[`+strings.Join(entries, ",")+`]}`)
	b.kops("check --wait 5m")
}

// commitOffsets puts the group readers at the end of every topic.
func (b *bench) commitOffsets() {
	b.kops("reset-offsets --group readers --create-group --topic t* --to-latest --quiet-period 0 --execute --yes")
}

// alternate takes the runs in turn, and returns the median of each.
func alternate(rounds int, runs ...func() sample) []sample {
	samples := make([][]sample, len(runs))
	for range rounds {
		for i, run := range runs {
			samples[i] = append(samples[i], run())
		}
	}
	medians := make([]sample, len(runs))
	for i, taken := range samples {
		slices.SortFunc(taken, func(a, b sample) int { return cmp.Compare(a.seconds, b.seconds) })
		medians[i] = taken[len(taken)/2]
	}
	return medians
}

func heading(title string, columns ...string) {
	fmt.Printf("\n%s\n\n| %s |\n|%s\n", title, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

func duration(seconds float64) string {
	if seconds < 1 {
		return fmt.Sprintf("%.0f ms", 1000*seconds)
	}
	return fmt.Sprintf("%.1f s", seconds)
}

// against writes a ratio, and says so if it misses its target.
func against(ratio float64, met bool) string {
	text := fmt.Sprintf("%.2f×", ratio)
	if ratio >= 5 {
		text = fmt.Sprintf("%.0f×", math.Floor(ratio))
	}
	if !met {
		return "**" + text + ", a miss**"
	}
	return text
}

func atLeast(ratio, target float64) string { return against(ratio, ratio >= target) }
func atMost(ratio, target float64) string  { return against(ratio, ratio <= target) }
