package main

import (
	"context"

	"kops/cmd/kops/internal/cmdline"
	"kops/runbooks"
	"kops/runbooks/journal"
)

const runArgument = "[RUN]"

// chooseRun returns the run that the argument names, or else the one that latest picks on the cluster.
func (s *session) chooseRun(latest func(*runbooks.Operator, context.Context) (journal.Summary, error)) (journal.Summary, error) {
	if len(s.arguments) > 0 {
		store, err := s.target.Store()
		if err != nil {
			return journal.Summary{}, err
		}
		return store.Find(s.arguments[0])
	}
	operator, err := s.connectForRuns()
	if err != nil {
		return journal.Summary{}, err
	}
	return latest(operator, s.ctx)
}

// withRun chooses a run, and connects to work on it.
func (s *session) withRun(latest func(*runbooks.Operator, context.Context) (journal.Summary, error), work func(journal.Summary) error) error {
	run, err := s.chooseRun(latest)
	if err != nil {
		return err
	}
	if _, err := s.connect(); err != nil {
		return err
	}
	return work(run)
}

// carryOutExisting is carryOut for a change to a run that is in the state directory.
func (s *session) carryOutExisting(change *runbooks.Change, err error) error {
	if err != nil {
		return err
	}
	return s.carryOut(change, &proposal{})
}

func resumeCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "runs resume", Summary: "Carry on with a run that stopped or crashed", Argument: runArgument,
		Example: "runs resume --bootstrap-server kafka-1:9092",
	})
	hookRan := declareHookRan(c.Flags)
	c.run = declareRunOptions(c.Flags, executesAtOnce)
	c.run.hookRan = hookRan
	return c.onCluster(func(s *session) error {
		return s.withRun((*runbooks.Operator).LatestToResume, func(run journal.Summary) error {
			if run.Kind == runbooks.KindWindow {
				return s.resumeWindow(run.ID)
			}
			return s.carryOutExisting(s.operator.Resume(s.ctx, run.ID, s.options()))
		})
	})
}

func abortCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "runs abort", Summary: "Cancel a run's moves, restore its throttles and close it", Argument: runArgument,
		About:   "Finished work stays in place.",
		Example: "runs abort --execute",
	})
	c.run = declareRunOptions(c.Flags, dryRunFirst)
	return c.onCluster(func(s *session) error {
		return s.withRun((*runbooks.Operator).LatestToResume, func(run journal.Summary) error {
			if run.Kind == runbooks.KindWindow {
				return s.abortWindow(run.ID)
			}
			return s.carryOutExisting(s.operator.Abort(s.ctx, run.ID, s.options()))
		})
	})
}

func undoCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "runs undo", Summary: "Take a run back, finished work included", Argument: runArgument,
		About:   "An undo is a guarded run of its own. It refuses a value that someone has changed since, and does nothing a second time.",
		Example: "runs undo 20270109-220000-k3vq --execute",
	})
	o := declarePaceOptions(c.Flags)
	c.run = declareRunOptions(c.Flags, dryRunFirst)
	return c.onCluster(func(s *session) error {
		// The run has a throttle of its own, which its undo keeps rather than take the context's.
		pace, err := o.orInherited(s.target.EnvironmentThrottle)
		if err != nil {
			return err
		}
		return s.withRun((*runbooks.Operator).LatestRun, func(run journal.Summary) error {
			return s.carryOutExisting(s.operator.Undo(s.ctx, run.ID, pace, s.options()))
		})
	})
}
