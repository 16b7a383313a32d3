package main

import (
	"cmp"
	"os"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
)

func declareAgain(flags *cmdline.Set) *cmdline.Value[bool] {
	return flags.Switch("again", "if the window has finished, or its start has moved, begin a new one")
}

func checkWindowCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "window check", Summary: "Rehearse a window's steps in order, and change nothing", Argument: "FILE",
		About:   "It prints a timeline, the irreversible steps, and whether the work fits.",
		Example: "window check retire-4.yaml --context prod",
	})
	again := declareAgain(c.Flags)
	return c.onCluster(func(s *session) error { return s.openWindow(again.Get()) })
}

func runWindowCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "window run", Summary: "Check a window, wait for its start, and run its steps", Argument: "FILE",
		About:   "Running the file again never repeats a finished step.",
		Example: "window run retire-4.yaml --context prod --yes",
	})
	again, hookRan := declareAgain(c.Flags), declareHookRan(c.Flags)
	c.run = declareRunOptions(c.Flags, executesWindow)
	c.run.hookRan = hookRan
	return c.onCluster(func(s *session) error { return s.openWindow(again.Get()) })
}

func (s *session) openWindow(again bool) error {
	file, err := plans.ReadWindow(s.arguments[0])
	if err != nil {
		return err
	}
	if err := s.parseSteps(file); err != nil {
		return err
	}
	operator, err := s.connectForRuns()
	if err != nil {
		return err
	}
	return s.carryOutWindow(func(steps *windowSteps) (*runbooks.WindowReview, error) {
		return operator.ReviewWindow(s.ctx, file, again, steps, s.options())
	})
}

func (s *session) resumeWindow(id string) error {
	return s.carryOutWindow(func(steps *windowSteps) (*runbooks.WindowReview, error) {
		return s.operator.ResumeWindow(s.ctx, id, steps, s.options())
	})
}

// carryOutWindow shows a window's review, and then if asked gets consent and runs it.
func (s *session) carryOutWindow(reviewWith func(*windowSteps) (*runbooks.WindowReview, error)) error {
	scratch, err := os.MkdirTemp("", "kops-window-")
	if err != nil {
		return err
	}
	steps := &windowSteps{session: s, scratch: scratch, written: map[string]string{}}
	review, err := reviewWith(steps)
	_ = os.RemoveAll(scratch) // only the rehearsal writes there
	if err != nil {
		return err
	}
	defer review.Close()
	report := view.WindowReportOf(review)
	if err := show(s, report, func(p view.Page) { p.ShowWindow(report) }); err != nil {
		return err
	}
	switch {
	case review.Refused:
		return exitRefused
	case !s.executes():
		return nil
	case review.Closed && review.Run.IsStored():
		s.log.Wrapf("The window has closed. To carry on in another: %s", s.suggest("runs", "resume", review.Run.Header.ID, "--until", "TIME"))
		return exitUnfinished
	case review.Closed:
		return review.ClosedError()
	}
	// Otherwise a step's heading comes next, with its own space.
	if !s.wantsJSON() && (!review.Run.IsStored() || !s.consentsAhead()) {
		s.log.Blank()
	}
	consent, err := s.consent(engine.NamesOf(review.Whole().Irreversible), review.ConfirmedBySteps())
	if err != nil {
		return err
	}
	ending, err := s.operator.RunWindow(s.ctx, review, steps, consent)
	if err != nil {
		return err
	}
	return s.end(review.Run, ending)
}

// abortWindow aborts the step that is under way, and closes the window.
func (s *session) abortWindow(id string) error {
	step, err := s.operator.StepUnderWay(id)
	if err != nil {
		return err
	}
	if step != "" {
		if err := s.carryOutExisting(s.operator.Abort(s.ctx, step, s.options())); err != nil {
			return err
		}
	}
	if !s.executes() {
		const reason = "would be closed, with --execute"
		return show(s, nothingToDo{"nothing-to-do", id, reason}, func(p view.Page) { p.Wrapf("Run %s %s.", id, reason) })
	}
	var consent runbooks.Consent
	if step == "" {
		// The question names the cluster, which has not been read yet.
		if _, err := s.observe(ops.ScopeOf(nil)); err != nil {
			return err
		}
		if consent, err = s.consent(nil, nil); err != nil {
			return err
		}
	}
	run, err := s.operator.AbortWindow(id, consent)
	if err != nil {
		return err
	}
	ending := run.History().Ending()
	ended := engine.Event{Type: engine.EventEnded, Time: s.operator.Cluster.Now().UTC(), Ending: ending}
	return cmp.Or(s.end(run, *ending), show(s, ended, func(view.Page) {}))
}
