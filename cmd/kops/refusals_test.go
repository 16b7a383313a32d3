package main

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/gofrs/flock"

	"kops/ops"
	"kops/runbooks/engine"
)

func sessionOn(t *testing.T, c *connection) *session {
	s := newSession(t.Context(), []string{"kops"}, streams{out: io.Discard, err: io.Discard})
	s.connection = c
	return s
}

func wantBlocked(t *testing.T, code ops.Code, findings []ops.Finding, err error) {
	t.Helper()
	if refused, ok := errors.AsType[refusedError](err); ok {
		findings = refused.findings
	}
	if !slices.ContainsFunc(findings, func(f ops.Finding) bool { return f.Code == code && f.Blocks() }) {
		t.Errorf("want %s to block, got %+v and error %v", code, findings, err)
	}
}

func TestAStepWhoseRunEndsAbortedIsNotDone(t *testing.T) {
	s := sessionOn(t, nil)
	s.step = &windowStep{ending: &engine.Ending{State: engine.Aborted}}
	if ending := s.endingOf(nil); ending.State != engine.Failed {
		t.Errorf("the window would go on after %+v", ending)
	}
}

func TestAContextGuardsItsCluster(t *testing.T) {
	guarded := &connection{expectedID: "prod", readOnly: "the context says so"}
	wantBlocked(t, ops.CodeWrongCluster, nil, guarded.identify(&ops.Snapshot{ClusterID: "staging"}))
	_, err := sessionOn(t, guarded).approval()
	wantBlocked(t, codeReadOnly, nil, err)
}

func TestASimulationIsChangedByOneProcessAtATime(t *testing.T) {
	simulation, err := openSimulation("testdata/cluster.json")
	other := flock.New("testdata/cluster.json")
	defer other.Close()
	if err := errors.Join(err, other.RLock()); err != nil {
		t.Fatal(err)
	}
	wantBlocked(t, engine.CodeLocked, nil, simulation.change(t.Context(), func() error {
		t.Fatal("it went ahead")
		return nil
	}))
}
