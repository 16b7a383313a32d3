package main

import (
	"context"
	"time"

	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/ops/hooks"
	"kops/runbooks/engine"
)

// notice is what the notify command reads on its standard input.
type notice struct {
	// Event is start, pause, failure or finish.
	Event    string        `json:"event"`
	Time     time.Time     `json:"time"`
	Run      engine.Header `json:"run"`
	State    engine.State  `json:"state,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	Findings []ops.Finding `json:"findings,omitempty"`
}

// notifier tells the operator's command of a run's turning points, in order,
// and off to the side: neither its failure nor its slowness holds the run up. A nil notifier tells nobody.
type notifier struct {
	*session
	run      engine.Header
	notices  chan notice
	failures chan []error
}

func (s *session) newNotifier(run engine.Header) *notifier {
	hook := s.shortHook(s.command.run.notify)
	if hook == nil {
		return nil
	}
	const backlog = 16
	n := &notifier{session: s, run: run, notices: make(chan notice, backlog), failures: make(chan []error, 1)}
	go func() {
		var failures []error
		for next := range n.notices {
			if err := hooks.Call(context.WithoutCancel(s.ctx), *hook, hookEnvironment(run), append(view.JSON(next), '\n')); err != nil {
				failures = append(failures, err)
			}
		}
		n.failures <- failures
	}()
	return n
}

func (n *notifier) tell(event engine.Event) {
	if n == nil {
		return
	}
	told := notice{Time: time.Now().UTC(), Run: n.run, Findings: event.Findings}
	switch {
	case event.Type == engine.EventApproved:
		told.Event = "start"
	case event.Type == engine.EventPaused:
		told.Event = "pause"
	case event.Type != engine.EventEnded:
		return
	default:
		told.State, told.Reason, told.Findings = event.Ending.State, event.Ending.Reason, event.Ending.Findings
		told.Event = noticeOf(told.State)
		n.notices <- told // the end is worth waiting for
		return
	}
	select {
	case n.notices <- told:
	default:
	}
}

// close waits until everything has been told.
func (n *notifier) close() {
	if n == nil {
		return
	}
	close(n.notices)
	if failures := <-n.failures; len(failures) > 0 {
		n.log.Wrapf("The notify command failed %s: %s", ops.Count(len(failures), "time"), failures[len(failures)-1])
	}
}

func noticeOf(state engine.State) string {
	switch exitCodeOfState(state) {
	case exitOK:
		return "finish"
	case exitUnfinished:
		return "pause"
	}
	return "failure"
}
