package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
)

var codeCheckFails = ops.Define("check-fails", ops.Rule{
	Title: "A step that only reads would stop the window", Level: ops.Warn,
	Remedy: "Run it by itself to see why. The cluster may have healed by then.",
})

// windowSteps implements runbooks.WindowSteps with the commands of the command line.
type windowSteps struct {
	session *session
	// written maps each path that a rehearsed step would write to a file in scratch, so that later steps can read it.
	written map[string]string
	scratch string
}

func (w *windowSteps) Rehearse(
	ctx context.Context, operator *runbooks.Operator, window plans.Window, step runbooks.StepState,
) (rehearsed runbooks.RehearsedStep, err error) {
	s := w.session.stepSession(ctx, operator, step, silence)
	err = s.withStep(window, step.WindowStep, func() (err error) {
		if err := w.redirectFiles(s, step.Number); err != nil {
			return err
		}
		if s.command.plan == nil {
			rehearsed.Findings, err = s.rehearseRead()
			return err
		}
		change, p, err := s.review(s.command.plan)
		if err != nil {
			return err
		}
		rehearsed.Change, rehearsed.Confirms = change, slices.Concat(s.command.run.confirm.Get(), p.confirms)
		return s.saveIfAsked(change)
	})
	return rehearsed, err
}

func (s *session) rehearseRead() ([]ops.Finding, error) {
	err := s.command.act(s)
	if code, shown := errors.AsType[exitCode](err); shown {
		return []ops.Finding{codeCheckFails.On(ops.WholeCluster, "on the cluster as it is expected to be, it exits with %d", int(code))}, nil
	}
	return nil, err
}

func (w *windowSteps) redirectFiles(s *session, step int) error {
	for _, flag := range s.command.Flags.All() {
		if !flag.IsSet() || !flag.Has(cmdline.ReadsFile|cmdline.WritesFile) {
			continue
		}
		if flag.Has(cmdline.WritesFile) {
			w.written[filepath.Clean(flag.Text())] = filepath.Join(w.scratch, strconv.Itoa(step))
		}
		if err := flag.Set(w.redirected(flag.Text())); err != nil {
			return err
		}
	}
	for i, argument := range s.arguments {
		s.arguments[i] = w.redirected(argument)
	}
	return nil
}

func (w *windowSteps) redirected(path string) string {
	return cmp.Or(w.written[filepath.Clean(path)], path)
}

func (w *windowSteps) Perform(ctx context.Context, operator *runbooks.Operator, window plans.Window, step runbooks.StepState) engine.Ending {
	w.session.log.ClearStatus()
	s := w.session.stepSession(ctx, operator, step, w.session.streams)
	s.watch = func(event engine.Event) {
		if event.Type == engine.EventPaused {
			w.session.notifier.tell(event)
		}
	}
	return s.endingOf(s.explain(s.withStep(window, step.WindowStep, s.runCommand)))
}

func (s *session) endingOf(err error) engine.Ending {
	code := exitCodeOf(err)
	refused, _ := errors.AsType[runbooks.RefusedError](err)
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
		return engine.Ending{State: engine.Refused, Reason: "a guard or a check refuses", Findings: refused.Findings}
	case code == exitUnfinished:
		return engine.Ending{State: engine.Paused, Reason: "the work is unfinished"}
	case shown:
		return engine.Ending{State: engine.Failed, Reason: fmt.Sprintf("the command exited with %d", int(code))}
	}
	return engine.Ending{State: engine.Failed, Reason: err.Error()}
}
