// Command teeth disables each guard in turn, and reports those that no test misses.
// A guard is a line that makes a blocking finding. Disabled, it makes a warning.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage, from the project's root: teeth [CODE or FILE]...")
	}
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, flag.Args())
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "teeth:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, chosen []string) error {
	guards, err := findGuards()
	if err != nil {
		return err
	}
	guards = slices.DeleteFunc(guards, func(g guard) bool {
		return len(chosen) > 0 && !slices.Contains(chosen, g.code) && !slices.Contains(chosen, g.file)
	})
	if len(guards) == 0 {
		return errors.New("found no guard")
	}
	dir, err := os.MkdirTemp("", "kops-teeth-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	suites, err := buildSuites(ctx, dir)
	if err != nil {
		return err
	}
	missed := 0
	for _, g := range guards {
		verdict, caught, err := suites.runWithout(ctx, g)
		if err != nil {
			return err
		}
		if !caught {
			missed, verdict = missed+1, strings.ToUpper(verdict)
		}
		fmt.Printf("%-24s %-40s %s\n", g.code, g.place(), verdict)
	}
	if fmt.Printf("A test fails without %d of %d guards.\n", len(guards)-missed, len(guards)); missed > 0 {
		return errors.New("some guards have no test")
	}
	return nil
}
