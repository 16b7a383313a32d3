package main

import (
	"strings"
	"testing"

	"kops/runbooks"
	"kops/runbooks/engine"
)

func sessionFor(t *testing.T, line string) *session {
	s := newSession(t.Context(), []string{"kops"}, silence)
	if err := s.dispatch(strings.Fields(line+" --sim testdata/cluster.json"), func() error { return nil }); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestHookRanAnswersOneQuestionOnly(t *testing.T) {
	s := sessionFor(t, "runs resume --hook-ran yes")
	if ran, known := s.askWhetherHookRan("about the node that is down"); !ran || !known {
		t.Error("the first question was not answered")
	}
	if _, known := s.askWhetherHookRan("about the next node"); known {
		t.Error("the next question was answered too")
	}
}

func TestHookRanAnswersOnlyForAStepThatHasBegun(t *testing.T) {
	for runID, want := range map[string]bool{"half-done": true, "": false} {
		step := sessionFor(t, "runs resume --hook-ran yes").stepSession(t.Context(), nil, runbooks.StepState{RunID: runID}, silence)
		if _, known := step.askWhetherHookRan("did it run?"); known != want {
			t.Errorf("for a step with run %q, answered is %v", runID, known)
		}
	}
}

func TestAStepWhoseRunEndsAbortedIsNotDone(t *testing.T) {
	s := sessionFor(t, "check")
	s.step = &windowStep{ending: &engine.Ending{State: engine.Aborted}}
	if ending := s.endingOf(nil); ending.State != engine.Failed {
		t.Errorf("the window would go on after %+v", ending)
	}
}
