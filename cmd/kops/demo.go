package main

import (
	"errors"
	"os"
	"strings"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/screen"
	"kops/cmd/kops/internal/view"
	"kops/ops/sim"
	"kops/plans"
	"kops/runbooks/engine"
)

func demoCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "demo", Summary: "See a guarded reassignment on a built-in simulated cluster", Example: "demo --out practice.json",
	})
	out := c.Flags.Text("out", "save the demo's cluster to `FILE` to practise on, instead of showing it")
	return c.offline(func(s *session) error { return demo(s, out.Get()) })
}

var demoScenes = []struct{ narration, line string }{
	{"Three brokers have joined a simulated cluster of six. Is it fit to work on?", "check"},
	{"The new brokers hold nothing. Plan an even placement, with the least copying.", "reassign generate --out plan.json"},
	{"Carry it out. Each move is guarded just before it starts, and journalled, so the run would survive a crash. The clock is simulated.",
		"reassign execute --plan plan.json --yes"},
	{"Done means observed. This only reads, and works from any machine.", "reassign verify --plan plan.json"},
}

func saveExample(path string) error {
	text, err := plans.EncodeSnapshot(sim.Example())
	if err != nil {
		return err
	}
	return plans.WriteFile(path, text)
}

func demo(s *session, path string) error {
	if path != "" {
		if err := saveExample(path); err != nil {
			return err
		}
		return show(s, savedSnapshot{File: path}, func(p view.Page) { p.Wrapf("Saved. Try: %s", s.suggest("--sim", path, "check")) })
	}
	scratch, err := os.MkdirTemp("", "kops-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := inDirectory(scratch, func() error { return s.playDemo(scratch) }); err != nil || s.wantsJSON() {
		return err
	}
	s.out.Blank()
	s.out.Linef("%s", screen.Bold.Of("Now practise. Every command takes --sim FILE, and touches only that file:"))
	s.out.Linef("  %s demo --out practice.json", s.program)
	s.out.Linef("  %s --sim practice.json reassign generate --drain 4 --out plan.json", s.program)
	s.out.Linef("  %s --sim practice.json reassign execute --plan plan.json", s.program)
	s.out.Linef("To practise on a copy of your own cluster, start with:")
	s.out.Linef("  %s snapshot --bootstrap-server HOST:PORT --out practice.json", s.program)
	return nil
}

// inDirectory does some work with another working directory.
func inDirectory(dir string, work func() error) error {
	home, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := os.Chdir(dir); err != nil {
		return err
	}
	return errors.Join(work(), os.Chdir(home))
}

// playDemo runs the real commands, on a cluster file in the working directory.
func (s *session) playDemo(stateDir string) error {
	const file = "demo.json"
	if err := saveExample(file); err != nil {
		return err
	}
	for i, scene := range demoScenes {
		if !s.wantsJSON() {
			if i > 0 {
				s.out.Blank()
			}
			for line := range strings.SplitSeq(cmdline.Wrap(scene.narration, cmdline.HelpWidth-2), "\n") {
				s.out.Linef("%s", screen.Dim.Of("# "+line))
			}
			s.out.Linef("%s", screen.Bold.Of("$ "+s.program+" "+scene.line))
			s.pause(500 * time.Millisecond)
		}
		words := append(strings.Fields(scene.line), "--output", string(s.format), "--sim", file, "--state-dir", stateDir)
		inner := newSession(s.ctx, append([]string{s.program}, words...), s.streams)
		inner.terse = true
		inner.watch = func(event engine.Event) {
			if event.Type == engine.EventProgress {
				s.pause(12 * time.Millisecond)
			}
		}
		if err := inner.dispatch(words, inner.runCommand); err != nil {
			return err
		}
	}
	return nil
}

// pause gives a person time to follow.
func (s *session) pause(duration time.Duration) {
	if s.out.IsTerminal() {
		time.Sleep(duration)
	}
}
