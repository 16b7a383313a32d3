package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
)

// windowStep is what a session knows of the window that it is a step of.
type windowStep struct {
	window *session
	// runID is that of the step's run, if it has begun.
	runID string
	// ending is how the step's run ended, if it had one.
	ending *engine.Ending
}

// notInWindows lists the commands that make no sense as a step.
var notInWindows = []string{"demo", "window", "runs", "completion", "man"}

func checkIsStep(c *command) error {
	if word, _, _ := strings.Cut(c.Path, " "); slices.Contains(notInWindows, word) {
		return plans.Invalid("%s cannot be a step of a window", c.Path)
	}
	for _, flag := range c.Flags.All() {
		switch {
		case !flag.IsSet():
		case flag.Has(cmdline.NeverEnds):
			return plans.Invalid("--%s never ends, so it cannot be in a step", flag.Name())
		case flag.Has(cmdline.ForWholeWindow):
			return plans.Invalid("--%s belongs to the whole window, so give it to the window command", flag.Name())
		}
	}
	return nil
}

var silence = streams{out: io.Discard, err: io.Discard}

// stepSession returns a session for one step, on the window's own connection.
func (s *session) stepSession(ctx context.Context, operator *runbooks.Operator, step runbooks.StepState, streams streams) *session {
	inner := newSession(ctx, append([]string{s.program}, step.Run...), streams)
	inner.step = &windowStep{window: s, runID: step.RunID}
	inner.format, inner.target, inner.connection, inner.operator = s.format, s.target, s.connection, operator
	inner.out.Verbose = s.out.Verbose
	return inner
}

// withStep parses a step as the command line would be, and calls act in the window's directory. An exec step is a command too.
func (s *session) withStep(window plans.Window, step plans.WindowStep, act func() error) error {
	return inDirectory(window.Dir(), func() error {
		if step.Exec == "" {
			return s.dispatch(step.Run, act)
		}
		hooks := engine.Hooks{Commands: map[ops.HookName]string{ops.HookExec: step.Exec}, Dir: window.Dir(), TimeoutSeconds: step.TimeoutSeconds}
		plan := func(*session) (*proposal, error) { return proposalOf(runbooks.Exec{Hooks: hooks}, nil), nil }
		s.words = []string{"window", "run", window.File}
		exec := newCommand(cmdline.Command{Path: "exec"}).changing(plan, executesAtOnce)
		if err := cmp.Or(s.adopt(exec, nil), checkScript(window.Dir(), step.Exec)); err != nil {
			return err
		}
		return act()
	})
}

// checkScript finds a missing script before the window begins. It looks only at a plain path in the first word.
func checkScript(dir, command string) error {
	words, _ := shellquote.Split(command) // what this cannot split is the shell's business
	if len(words) == 0 || !strings.Contains(words[0], "/") || strings.ContainsAny(words[0], "$=`~*?<>|;&(") {
		return nil
	}
	path := words[0]
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if info, err := os.Stat(path); err != nil {
		return plans.Invalid("%s does not exist", words[0])
	} else if info.IsDir() || info.Mode()&0o111 == 0 {
		return plans.Invalid("%s is not executable", words[0])
	}
	return nil
}

// parseSteps finds the mistakes that need no cluster.
func (s *session) parseSteps(window plans.Window) error {
	for i, step := range window.Steps {
		state := runbooks.StepState{Number: i + 1, WindowStep: step}
		if err := s.stepSession(s.ctx, nil, state, silence).withStep(window, step, func() error { return nil }); err != nil {
			return runbooks.PlaceInWindow(window, state, err)
		}
	}
	return nil
}
