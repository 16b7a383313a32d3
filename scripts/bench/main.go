// Command bench times whole kops commands beside Kafka's own tools, in
// alternation on one lab cluster, and on large simulated clusters.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

var suites = []struct {
	name string
	run  func(*bench)
}{{"reads", (*bench).reads}, {"sim", (*bench).simulated}, {"moves", (*bench).moves}, {"tiny", (*bench).tinyMoves}, {"roll", (*bench).roll}}

func main() {
	rounds := flag.Int("rounds", 5, "runs of each read, of which the median counts")
	longRounds := flag.Int("long-rounds", 1, "runs of each procedure and of each simulated command")
	seed := flag.Uint64("seed", 1, "seed of the simulated clusters")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: bench [flags] [reads] [sim] [moves] [tiny] [roll]")
		flag.PrintDefaults()
	}
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(&bench{ctx: ctx, rounds: *rounds, longRounds: *longRounds, seed: *seed}, flag.Args())
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// failure ends the benchmark from any depth. No figure is worth printing after one.
type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func run(b *bench, chosen []string) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	b.dir = get(os.MkdirTemp("", "kops-bench-"))
	defer os.RemoveAll(b.dir)
	if output, err := exec.CommandContext(b.ctx, "go", "build", "-o", b.dir+string(filepath.Separator),
		"kops/cmd/kops", "kops/scripts/lab").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	ran := 0
	for _, suite := range suites {
		if len(chosen) == 0 || slices.Contains(chosen, suite.name) {
			ran++
			suite.run(b)
		}
	}
	if ran < len(chosen) {
		return fmt.Errorf("not all of these are suites: %s", strings.Join(chosen, ", "))
	}
	return nil
}
