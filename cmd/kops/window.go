package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

func init() {
	again := flagSpec{name: "again", kind: switchFlag, usage: "if the window has finished, or its start has moved, begin a new one"}
	register(command{
		path: "window check", summary: "Rehearse a window's steps in order, and change nothing", argument: "FILE",
		about:   "It prints a timeline, the irreversible steps, and whether the work fits.",
		example: "window check retire-4.yaml --context prod",
		flags:   []flagSpec{again}, run: func(s *session) error { return s.openWindow(false) },
	}, command{
		path: "window run", summary: "Check a window, wait for its start, and run its steps", argument: "FILE",
		about:   "Running the file again never repeats a finished step.",
		example: "window run retire-4.yaml --context prod --yes",
		flags:   append([]flagSpec{again, hookRanFlag}, inCategory(changeCategory, slices.DeleteFunc(runFlags(true), func(f flagSpec) bool { return f.name == "waive" })...)...),
		run:     func(s *session) error { return s.openWindow(true) },
	})
}

// openWindow finds the run that a file already has, or makes one.
func (s *session) openWindow(executes bool) error {
	o := s.runOptions(executes)
	file, err := plans.ReadWindow(s.arguments[0])
	if err == nil {
		err = s.parseSteps(file)
	}
	if err != nil {
		return err
	}
	snapshot, err := s.observe(ops.ScopeOf(nil))
	if err != nil {
		return err
	}
	if wrong := engine.CheckCluster(snapshot, file.ClusterID); wrong != nil {
		return refusedError{wrong}
	}
	store, err := s.store()
	if err != nil {
		return err
	}
	if o.execute {
		release, err := store.HoldWindow(s.connection.target, file.Key())
		if err != nil {
			return err
		}
		defer release()
	}
	window := runbooks.Window{Window: file}
	run, err := s.runOfWindow(store, window, o)
	if err != nil {
		return err
	}
	defer func() { run.Close() }()
	window.ClosesAt = file.Closes(s.connection.cluster.Now())
	return s.carryOutWindow(store, run, window, o)
}

func (s *session) runOfWindow(store journal.Store, window runbooks.Window, o runOptions) (*engine.Run, error) {
	runs, err := store.List()
	if err != nil {
		return nil, err
	}
	var earlier, namesake journal.Summary
	for _, run := range runs {
		if run.Damage != "" {
			return nil, plans.Invalid("the journal of run %s cannot be read (%s), and it may be this window's", run.ID, run.Damage)
		}
		if run.Target == s.connection.target && run.Window == window.Key() && earlier.ID == "" {
			earlier = run
		}
		if run.Target == s.connection.target && run.Title == window.Brief().Title && !run.State.IsClosed() &&
			slices.ContainsFunc(runs, func(step journal.Summary) bool { return step.Step != nil && step.Step.Window == run.ID }) {
			namesake = run
		}
	}
	switch {
	case earlier.ID == "" && namesake.ID != "" && !s.has("again"):
		return nil, plans.Invalid("window %q is unfinished under another start, and a new one would repeat its steps; pass --again for that, or carry on with: %s",
			window.Name, s.suggest("runs", "resume", namesake.ID, "--until", "TIME"))
	case earlier.State.IsClosed() && !s.has("again"):
		ended := map[engine.State]string{engine.Done: "has finished", engine.Aborted: "was aborted"}[earlier.State]
		return nil, plans.Invalid("window %q %s, as run %s; pass --again to begin a new one", window.Name, ended, earlier.ID)
	case earlier.ID == "" || earlier.State.IsClosed():
		run := store.NewRun(window, s.connection.target, operator())
		run.Header.Window = window.Key()
		return run, nil
	case o.execute:
		return s.openRun(store, earlier.ID)
	}
	return store.Read(earlier.ID)
}

// resumeWindow carries on with the steps as they were last approved.
func (s *session) resumeWindow(store journal.Store, run *engine.Run, o runOptions) error {
	// The connection was made before the run was known to be a window.
	s.reach = ops.EveryTopic
	return s.carryOutWindow(store, run, runbooks.WindowOf(run), o)
}

func (s *session) windowStates(store journal.Store, run *engine.Run, window plans.Window) ([]runbooks.StepState, error) {
	runs, err := store.List()
	if err != nil {
		return nil, err
	}
	return runbooks.WindowStates(run, window, runs, func(id string) bool {
		step, err := store.Read(id)
		return err != nil || step.History().HasActed()
	})
}

// withStepInHand opens the run of the step that is half done, if there is one.
func (s *session) withStepInHand(store journal.Store, states []runbooks.StepState, work func(*engine.Run) error) error {
	at := slices.IndexFunc(states, func(state runbooks.StepState) bool { return !state.Done && state.RunID != "" })
	if at < 0 {
		return nil
	}
	step, err := s.openRun(store, states[at].RunID)
	if err != nil {
		return err
	}
	defer step.Close()
	return work(step)
}

func (s *session) carryOutWindow(store journal.Store, run *engine.Run, window runbooks.Window, o runOptions) error {
	states, err := s.windowStates(store, run, window.Window)
	if err == nil && o.execute {
		// A node that is down comes back even outside the window.
		err = s.withStepInHand(store, states, func(step *engine.Run) error {
			_, err := s.tieUp(store, step, o)
			return err
		})
	}
	if err == nil {
		states, err = s.windowStates(store, run, window.Window)
	}
	if err != nil {
		return err
	}
	window.ClosesAt = cmp.Or(o.engine.Until, window.ClosesAt)
	reviews, err := s.rehearseWindow(run, window.Window, states)
	if err != nil {
		return err
	}
	if wrong := engine.CheckCluster(&ops.Snapshot{ClusterID: s.connection.target.ClusterID}, run.Header.ClusterID); wrong != nil {
		return refusedError{wrong}
	}
	report := s.reportOnWindow(window, reviews)
	if err := show(s, report, func() { s.showWindow(report) }); err != nil {
		return err
	}
	switch {
	case report.Refused:
		return exitRefused
	case !o.execute:
		return nil
	case report.Closed && run.IsStored():
		s.log.Wrapf("The window has closed. To carry on in another: %s", s.suggest("runs", "resume", run.Header.ID, "--until", "TIME"))
		return exitUnfinished
	case report.Closed:
		return plans.Invalid("the window closed at %s; change the file, or pass --until", window.ClosesAt.Format(time.RFC3339))
	}
	return s.runWindow(run, window, states, reviews, o)
}

func (s *session) runWindow(run *engine.Run, window runbooks.Window, states []runbooks.StepState, reviews []stepReview, o runOptions) error {
	// What a step's own --confirm lists needs no more, unattended. A name counts only for the step that has it.
	var whole engine.Review
	var listed, unlisted []string
	for _, step := range reviews {
		whole.Irreversible, whole.Waivers = append(whole.Irreversible, step.Review.Irreversible...), append(whole.Waivers, step.waivers...)
		for _, irreversible := range step.Review.Irreversible {
			if slices.Contains(step.listed, irreversible.Name) {
				listed = append(listed, irreversible.Name)
			} else {
				unlisted = append(unlisted, irreversible.Name)
			}
		}
	}
	if !s.wantsJSON() && (!run.IsStored() || !s.has("yes")) { // otherwise a step's heading comes next, with its own space
		s.log.Blank()
	}
	approval, err := s.consent(whole, slices.DeleteFunc(listed, func(name string) bool { return slices.Contains(unlisted, name) }))
	if err != nil {
		return err
	}
	t, err := s.newSitting(run, o)
	if err != nil {
		return err
	}
	defer t.notifier.close()
	t.engine.Until = window.ClosesAt
	ending, err := t.engine.ExecuteSequence(s.ctx, run, approval, window.SequenceOf(states, func(state runbooks.StepState) engine.Ending {
		s.log.ClearStatus()
		approved := reviews[state.Number-1]
		var confirmed []string
		for _, irreversible := range approved.Review.Irreversible {
			confirmed = append(confirmed, irreversible.Name)
		}
		return s.perform(window, run, state, o, approved, confirmed)
	}))
	s.log.ClearStatus()
	if err != nil {
		return err
	}
	s.showEnding(run, ending)
	return exitCodeOfState(ending.State).orNil()
}

// abortWindow aborts the step in hand, and closes the window.
func (s *session) abortWindow(store journal.Store, run *engine.Run, o runOptions) error {
	runs, err := store.List()
	if err != nil {
		return err
	}
	// No step will run again, so one that was left half done is no obstacle.
	states, err := runbooks.WindowStates(run, runbooks.WindowOf(run).Window, runs, func(string) bool { return false })
	if err != nil {
		return err
	}
	asked := false
	if err := s.withStepInHand(store, states, func(step *engine.Run) error {
		asked = true
		step.Abort()
		return s.continueRun(step, o)
	}); err != nil {
		return err
	}
	if !o.execute {
		const reason = "would be closed, with --execute"
		return show(s, nothingToDo{"nothing-to-do", run.Header.ID, reason}, func() { s.out.Wrapf("Run %s %s.", run.Header.ID, reason) })
	}
	approval, err := s.approval()
	if !asked {
		if err = s.identifyCluster(); err == nil {
			approval, err = s.consent(engine.Review{}, nil)
		}
	}
	if err != nil {
		return err
	}
	now, ending := s.connection.cluster.Now(), engine.Ending{State: engine.Aborted}
	if err := run.Abandon(approval, "", now); err != nil {
		return err
	}
	s.showEnding(run, ending)
	return show(s, engine.Event{Type: engine.EventEnded, Time: now.UTC(), Ending: &ending}, func() {})
}

// explainWindowUndo names the runs to undo. Each needs its own preview, on the cluster as the one before leaves it.
func (s *session) explainWindowUndo(store journal.Store, run *engine.Run) error {
	undos, err := s.windowUndos(store, run)
	if err != nil {
		return err
	}
	if len(undos) == 0 {
		return s.sayNothingToDo(run.Header.ID, "changed nothing that can be taken back")
	}
	return plans.Invalid("a window is undone a step at a time, the last first: %s", strings.Join(undos, "; then "))
}

func (s *session) windowUndos(store journal.Store, run *engine.Run) ([]string, error) {
	runs, err := store.List()
	var undos []string
	for _, summary := range slices.Backward(stepsOf(run, runs)) {
		if step, err := store.Read(summary.ID); err == nil && runbooks.CanUndo(step) && summary.UndoneBy == "" {
			undos = append(undos, s.suggest("runs", "undo", summary.ID))
		}
	}
	return undos, err
}

// stepsOf returns the runs of a window's steps, in order.
func stepsOf(window *engine.Run, runs []journal.Summary) []journal.Summary {
	steps := slices.DeleteFunc(slices.Clone(runs), func(run journal.Summary) bool { return run.Step == nil || run.Step.Window != window.Header.ID })
	slices.SortFunc(steps, func(a, b journal.Summary) int {
		return cmp.Or(cmp.Compare(a.Step.Number, b.Step.Number), a.StartedAt.Compare(b.StartedAt))
	})
	return steps
}
