package main

import (
	"time"

	"github.com/AlecAivazis/survey/v2"

	"kops/runbooks"
	"kops/runbooks/engine"
)

// How often progress is shown, by the operator's clock.
const (
	redrawEvery   = 100 * time.Millisecond
	progressEvery = 5 * time.Second
)

// follow shows one execution of a run, and says how to go on if that fails midway.
func (s *session) follow(run *engine.Run, work func(runbooks.Follower) error) error {
	f := &follower{session: s, kind: run.Header.Kind}
	if s.step == nil && !s.operator.IsSimulated() {
		s.notifier = s.newNotifier(run.Header)
	}
	execute := func() error {
		return work(runbooks.Follower{Watch: f.show, Attended: s.canAsk(), Ask: s.askWhetherHookRan})
	}
	if run.Header.Kind == runbooks.KindWindow {
		// Each step is followed by itself, and may have a question to ask.
		defer s.notifier.close()
		defer s.log.ClearStatus()
		return execute()
	}
	s.spool.BeginRun()
	defer s.spool.EndRun()
	defer s.notifier.close()
	err := s.connection.Change(s.ctx, execute)
	s.log.ClearStatus()
	if err != nil && f.began {
		s.notifier.tell(engine.Event{Type: engine.EventEnded, Ending: &engine.Ending{State: engine.Failed, Reason: err.Error()}})
		s.log.Wrapf("Run %s is unfinished. Once the cause is removed: %s", run.Header.ID, s.suggest("runs", "resume", run.Header.ID))
	}
	return err
}

// follower shows a run's events as they happen.
type follower struct {
	*session
	kind engine.Kind
	// began means that the execution has been journalled.
	began   bool
	shownAt time.Time
}

func (f *follower) show(event engine.Event) {
	if f.watch != nil {
		f.watch(event)
	}
	f.began = true
	f.notifier.tell(event)
	f.logPage().Instruct(event)
	switch {
	case event.Type == engine.EventPlan:
	case event.Type == engine.EventProgress && !f.isProgressDue(*event.Progress):
	case f.wantsJSON():
		_ = writeJSON(f.session, event) // a run must go on when its reader has gone away
	default:
		f.logPage().ShowEvent(f.kind, event)
	}
}

func (f *follower) isProgressDue(progress engine.Progress) bool {
	every := progressEvery
	if f.log.IsTerminal() && !f.wantsJSON() {
		every = redrawEvery
	} else if f.shownAt.IsZero() {
		f.shownAt = time.Now()
	}
	copied := progress.BytesTotal > 0 && progress.Done == progress.Total
	if (time.Since(f.shownAt) < every && !copied) || f.spool.IsBehind() {
		return false
	}
	f.shownAt = time.Now()
	return true
}

// askWhetherHookRan answers the first question from --hook-ran, and asks the rest. --yes answers none.
func (s *session) askWhetherHookRan(question string) (ran, known bool) {
	if given := s.takeHookAnswer(); given != nil {
		return *given, true
	}
	if !s.canAsk() {
		return false, false
	}
	s.log.ClearStatus()
	answer, _ := ask[string](s, &survey.Select{Message: question, Options: []string{"I don't know; stop here", "yes", "no"}}) // an interrupt is no answer
	return answer == "yes", answer == "yes" || answer == "no"
}

// takeHookAnswer returns the value of --hook-ran once, and otherwise nil.
func (s *session) takeHookAnswer() *bool {
	switch {
	case s.step != nil && s.step.runID == "":
		return nil // the operator cannot have answered for a step that has yet to begin
	case s.step != nil:
		return s.step.window.takeHookAnswer()
	case s.hookAnswered || s.command.run.hookRan == nil || !s.command.run.hookRan.IsSet():
		return nil
	}
	s.hookAnswered = true
	return new(s.command.run.hookRan.Get())
}
