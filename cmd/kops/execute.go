package main

import (
	"path/filepath"
	"strings"

	"github.com/AlecAivazis/survey/v2"

	"kops/ops"
	"kops/ops/hooks"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

var hookRanFlag = flagSpec{name: "hook-ran", usage: "`ANSWER` yes or no, where the cluster cannot show whether a hook did its work"}

// sitting is one process's turn at driving a run.
type sitting struct {
	engine engine.Engine
	view   *runView
	// notifier is nil unless there is a command to notify.
	notifier *notifier
	reserve  *journal.Reserve
}

// newSitting connects the engine to the cluster, the hooks and the operator. A simulated cluster runs no hook of any kind.
func (s *session) newSitting(run *engine.Run, o runOptions) (*sitting, error) {
	store, err := s.store()
	if err != nil {
		return nil, err
	}
	t := &sitting{engine: o.engine, view: &runView{session: s, kind: run.Header.Kind}}
	t.engine.Cluster, t.engine.Simulated = s.connection.cluster, s.connection.isSimulated()
	t.engine.Attended, t.engine.Ask = s.canAsk() || t.engine.Simulated, s.askWhetherHookRan()
	t.engine.Watch = func(event engine.Event) {
		t.view.show(event)
		t.notifier.tell(event)
	}
	if t.engine.Simulated {
		t.engine.Hooks = s.connection.cluster.(ops.HookRunner)
		return t, s.mistake
	}
	env := []string{"KOPS_RUN_ID=" + run.Header.ID, "KOPS_CLUSTER_ID=" + run.Header.ClusterID}
	runner := &hooks.Runner{Cluster: s.connection.cluster, Dir: filepath.Join(store.RunDir(run.Header.ID), "hooks"), Env: env}
	t.engine.Cluster, t.engine.Hooks, t.reserve = runner, runner, store.Reserve(run)
	if s.step == nil {
		t.notifier = s.newNotifier(run.Header, env)
	}
	s.notifier = t.notifier
	return t, s.mistake
}

// drive does the work of a sitting, and says how to go on if that fails midway.
func (s *session) drive(run *engine.Run, o runOptions, work func(engine.Engine) error) (began bool, err error) {
	t, err := s.newSitting(run, o)
	if err != nil {
		return false, err
	}
	s.spool.BeginRun()
	defer s.spool.EndRun()
	defer t.notifier.close()
	if t.reserve != nil {
		t.engine.HasRoom = t.reserve.Holds
		defer t.reserve.Release()
	}
	err = s.connection.change(s.ctx, func() error { return work(t.engine) })
	s.log.ClearStatus()
	if err != nil && t.view.began {
		t.notifier.tell(engine.Event{Type: engine.EventEnded, Ending: &engine.Ending{State: engine.Failed, Reason: err.Error()}})
		s.log.Wrapf("Run %s is unfinished. Once the cause is removed: %s", run.Header.ID, s.suggest("runs", "resume", run.Header.ID))
	}
	return t.view.began, err
}

func (s *session) execute(run *engine.Run, approval engine.Approval, o runOptions) (ending engine.Ending, err error) {
	began, err := s.drive(run, o, func(engine engine.Engine) (err error) {
		ending, err = engine.Execute(s.ctx, run, approval)
		return err
	})
	if err == nil && !began {
		err = refusedError{ending.Findings}
	}
	return ending, err
}

// settle brings back the node that a run left down, before any review or question. It reports whether the run can go on.
func (s *session) settle(run *engine.Run, o runOptions) (ready bool, err error) {
	approval, err := s.approval()
	if err != nil {
		return false, err
	}
	var ending engine.Ending
	if _, err = s.drive(run, o, func(engine engine.Engine) (err error) {
		s.log.Wrapf("Run %s has a node or a hook in hand. Finishing that first.", run.Header.ID)
		ending, ready, err = engine.FinishHalfDone(s.ctx, run, approval)
		return err
	}); err != nil || ready {
		return err == nil, err
	}
	s.showEnding(run, ending)
	return false, exitCodeOfState(ending.State).orNil()
}

// askWhetherHookRan answers the first question from --hook-ran, and asks the rest. --yes answers none.
func (s *session) askWhetherHookRan() func(string) (bool, bool) {
	given := strings.ToLower(s.text("hook-ran"))
	if given != "" && given != "yes" && given != "no" {
		s.failf("--hook-ran takes yes or no, not %q", given)
	}
	return func(question string) (ran, known bool) {
		delete(s.given, "hook-ran") // a resume that first settles a node has two sittings
		answer := given
		if given = ""; answer == "" && s.canAsk() {
			s.log.ClearStatus()
			answer, _ = ask[string](s, &survey.Select{Message: question, Options: []string{"I don't know; stop here", "yes", "no"}}) // an interrupt is no answer
		}
		return answer == "yes", answer == "yes" || answer == "no"
	}
}
