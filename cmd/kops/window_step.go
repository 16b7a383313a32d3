package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
)

// windowStep is what a window gives to the session of one of its steps.
type windowStep struct {
	place engine.StepOf
	// inherited holds the window's cluster, context and state directory.
	inherited map[string]string
	engine    engine.Engine
	gate      *ops.Hook
	// waivers, when set, replace the step's own: they were narrowed to their subjects when the window was approved.
	waivers   *[]engine.Waiver
	confirmed []string
	// ending is how the step's run ended, if it had one.
	ending *engine.Ending
}

// notInWindows lists the commands that make no sense as a step.
var notInWindows = []string{"demo", "window", "runs", "completion", "man"}

// windowsOwnFlags belong to the window as a whole.
var windowsOwnFlags = []string{"until", "notify-cmd", "output"}

func (step *windowStep) adopt(s *session, c *command) {
	word, _, _ := strings.Cut(c.path, " ")
	if slices.Contains(notInWindows, word) || len(children(c.path)) > 0 {
		s.failf("%s cannot be a step of a window", cmp.Or(c.path, "an empty command"))
	}
	if s.has("watch") {
		s.failf("--watch never ends, so it cannot be in a step")
	}
	for name := range s.given {
		if findFlag(targetFlags, name) != nil || slices.Contains(windowsOwnFlags, name) {
			s.failf("--%s belongs to the whole window, so give it to the window command", name)
		}
	}
	s.inherited, s.given["yes"] = maps.Clone(step.inherited), nil
	if c.plan != nil && !s.has("dry-run") {
		s.given["execute"] = nil
	}
}

func (step *windowStep) amend(s *session, o *runOptions) {
	o.engine.Until = step.engine.Until
	if !s.has("stall-timeout") {
		o.engine.StallTimeout = step.engine.StallTimeout
	}
	if step.waivers != nil {
		o.waivers = *step.waivers
	}
}

// stepSession returns a session for one step, on the window's own connection.
func (s *session) stepSession(ctx context.Context, windowID string, state runbooks.StepState, streams streams) (*session, error) {
	store, err := s.store()
	if err != nil {
		return nil, err
	}
	inner := newSession(ctx, append([]string{s.program}, state.Run...), streams)
	inner.step = &windowStep{place: engine.StepOf{Window: windowID, Number: state.Number, Command: state.Command()}, inherited: maps.Clone(s.inherited)}
	inner.connection = s.connection
	inner.step.inherited["output"] = s.text("output")
	if state.RunID != "" { // the operator cannot have answered for a step that has yet to begin
		inner.step.inherited["hook-ran"] = s.text("hook-ran")
	}
	inner.step.inherited["state-dir"] = store.Dir
	return inner, nil
}

// withCommand parses a step as the command line would be, and hands its command to act. An exec step is a command too.
func (s *session) withCommand(window plans.Window, step plans.WindowStep, act func(*command) error) error {
	if step.Exec == "" {
		if line, err := splitCommandLine(step.Run); err == nil && (line.help || line.version) {
			return plans.Invalid("a step cannot ask for help")
		}
		return s.dispatch(step.Run, func(c *command) error {
			if s.mistake != nil {
				return s.mistake
			}
			return act(c)
		})
	}
	hooks := engine.Hooks{Commands: map[ops.HookName]string{ops.HookExec: step.Exec}, Dir: window.Dir(), TimeoutSeconds: step.TimeoutSeconds}
	c := &command{path: "exec", plan: func(*session) (*proposal, error) { return &proposal{procedure: runbooks.Exec{Hooks: hooks}}, nil }}
	s.options, s.words = options{specs: c.allFlags(), given: map[string][]string{}}, []string{"window", "run", window.File}
	s.step.adopt(s, c)
	if err := checkScript(window.Dir(), step.Exec); err != nil {
		return err
	}
	return act(c)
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

// perform takes one step for real, and says how it ended.
func (s *session) perform(window runbooks.Window, windowRun *engine.Run, state runbooks.StepState, o runOptions, approved stepReview, confirmed []string) engine.Ending {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	// A run keeps to the deadline by itself. This is for the waits before it, and in steps that only read.
	if !window.ClosesAt.IsZero() && !s.connection.isSimulated() {
		defer time.AfterFunc(time.Until(window.ClosesAt), cancel).Stop()
	}
	inner, err := s.stepSession(ctx, windowRun.Header.ID, state, s.streams)
	if err != nil {
		return engine.Ending{State: engine.Failed, Reason: err.Error()}
	}
	step := inner.step
	step.engine, step.gate, step.waivers, step.confirmed = o.engine, windowRun.History().Gate(), &approved.waivers, confirmed
	step.engine.Until = window.ClosesAt
	inner.watch = func(event engine.Event) {
		if event.Type == engine.EventPaused {
			s.notifier.tell(event)
		}
	}
	err = inDirectory(window.Dir(), func() error {
		return inner.withCommand(window.Window, state.WindowStep, func(c *command) error {
			if inner.out.Verbose = s.out.Verbose; state.RunID == "" {
				return inner.runCommand(c)
			}
			return inner.resumeStep(state.RunID)
		})
	})
	return inner.endingOf(err)
}

func (s *session) resumeStep(id string) error {
	store, err := s.store()
	if err != nil {
		return err
	}
	run, err := s.openRun(store, id)
	if err != nil {
		return err
	}
	defer run.Close()
	if run.IsClosed() {
		return nil
	}
	return s.continueRun(run, s.runOptions(true))
}

func (s *session) endingOf(err error) engine.Ending {
	code := exitCodeOf(err)
	refused, _ := errors.AsType[refusedError](err)
	_, shown := errors.AsType[exitCode](err)
	switch {
	case s.step.ending != nil && s.step.ending.State == engine.Aborted:
		return engine.Ending{State: engine.Failed, Reason: "its run was aborted"}
	case err == nil:
		return engine.Ending{State: engine.Done}
	case s.step.ending != nil && !s.step.ending.State.IsClosed():
		return *s.step.ending
	case errors.Is(err, context.Canceled):
		return engine.Ending{State: engine.Interrupted, Reason: "it was interrupted"}
	case code == exitRefused:
		return engine.Ending{State: engine.Refused, Reason: "a guard or a check refuses", Findings: refused.findings}
	case code == exitUnfinished:
		return engine.Ending{State: engine.Paused, Reason: "the work is unfinished"}
	case shown:
		return engine.Ending{State: engine.Failed, Reason: fmt.Sprintf("the command exited with %d", int(code))}
	}
	return engine.Ending{State: engine.Failed, Reason: err.Error()}
}
