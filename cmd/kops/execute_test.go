package main

import (
	"testing"

	"kops/runbooks"
)

func sessionWithHookRan(t *testing.T) *session {
	s := newSession(t.Context(), []string{"kops"}, silence)
	s.given, s.inherited = map[string][]string{"hook-ran": {"yes"}, "state-dir": {t.TempDir()}}, map[string]string{}
	return s
}

func TestHookRanAnswersInOneSittingOnly(t *testing.T) {
	s := sessionWithHookRan(t)
	if ran, known := s.askWhetherHookRan()("about the node in hand"); !ran || !known {
		t.Error("the first question was not answered")
	}
	if _, known := s.askWhetherHookRan()("about the next node"); known {
		t.Error("the next sitting's question was answered too")
	}
}

func TestHookRanAnswersOnlyForTheStepInHand(t *testing.T) {
	for runID, want := range map[string]bool{"half-done": true, "": false} {
		inner, err := sessionWithHookRan(t).stepSession(t.Context(), "", runbooks.StepState{RunID: runID}, silence)
		if err != nil {
			t.Fatal(err)
		}
		inner.inherited = inner.step.inherited
		if _, known := inner.askWhetherHookRan()("did it run?"); known != want {
			t.Errorf("for a step with run %q, answered is %v", runID, known)
		}
	}
}
