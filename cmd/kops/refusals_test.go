package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/gofrs/flock"

	"kops/ops"
	"kops/runbooks"
)

// unwilling is a cluster that turns down whatever it is asked about beforehand.
type unwilling struct {
	ops.Cluster
	unasked
	outcome ops.Outcome
}

type unasked interface{ ops.Live }

func (u unwilling) Live() ops.Live { return u }

func (u unwilling) ValidateTopic(context.Context, ops.Action) ops.Result {
	return ops.Result{Outcome: u.outcome}
}

func (unwilling) ValidateFeatures(context.Context, []ops.Finalize) error { return errors.New("no") }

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

func TestWhatTheClusterWouldTurnDownBlocksBeforehand(t *testing.T) {
	run := runbooks.Store{Dir: t.TempDir()}.NewRun(runbooks.Reassign{}, runbooks.Target{}, "tester")
	review := runbooks.Review{Taken: []ops.Action{ops.CreateTopic{}, ops.Finalize{}}}
	for code, c := range map[ops.Code]struct {
		check   func(*session, *runbooks.Run, runbooks.Review) ([]ops.Finding, error)
		outcome ops.Outcome
	}{
		codeMissingACL:                {checkPermissions, ops.Rejected},
		codeTopicRejected:             {validateTopics, ops.Rejected},
		ops.CodeUnchecked:             {validateTopics, ops.Unknown},
		runbooks.CodeFinalizeRejected: {validateFeatures, ops.Rejected},
	} {
		findings, err := c.check(sessionOn(t, &connection{cluster: unwilling{outcome: c.outcome}}), run, review)
		wantBlocked(t, code, findings, err)
	}
}

func TestAStepWhoseRunEndsAbortedIsNotDone(t *testing.T) {
	s := sessionOn(t, nil)
	s.step = &windowStep{ending: &runbooks.Ending{State: runbooks.Aborted}}
	if ending := s.endingOf(nil); ending.State != runbooks.Failed {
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
	wantBlocked(t, runbooks.CodeLocked, nil, simulation.change(t.Context(), func() error {
		t.Fatal("it went ahead")
		return nil
	}))
}

func (unwilling) CheckAccess(context.Context, ops.AccessRequest) (ops.Access, error) {
	return ops.Access{Denied: []ops.Permission{{Name: "Alter on the cluster"}}}, nil
}
