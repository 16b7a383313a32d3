package runbooks

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
	"kops/runbooks/settings"
)

// impaired is a cluster with faults that the simulator does not have.
type impaired struct {
	ops.Cluster
	unasked
	lockErr error
	// answers is how many more reads succeed. A negative number never runs out.
	answers    int
	validation ops.Outcome
}

func (c *impaired) Lock(ctx context.Context, holder ops.LockHolder) (ops.Lease, error) {
	if c.lockErr != nil {
		return nil, c.lockErr
	}
	return c.Cluster.Lock(ctx, holder)
}

func (c *impaired) Observe(ctx context.Context, scope ops.Scope) (*ops.Snapshot, error) {
	if c.answers == 0 {
		return nil, errors.New("no broker answers")
	}
	c.answers--
	return c.Cluster.Observe(ctx, scope)
}

func (c *impaired) ValidateConfigs(_ context.Context, changes []ops.SetConfig) []ops.Result {
	return slices.Repeat([]ops.Result{{Outcome: c.validation}}, len(changes))
}

func blocks(findings []ops.Finding, code ops.Code) bool {
	return slices.ContainsFunc(findings, func(f ops.Finding) bool { return f.Code == code && f.Blocks() })
}

func TestTheEngineChangesNothingOnAClusterThatItCannotTrust(t *testing.T) {
	for code, c := range map[ops.Code]struct {
		cluster impaired
		real    bool
		want    engine.State
	}{
		engine.CodeLockUnavailable: {impaired{lockErr: errors.New("no coordinator"), answers: -1}, false, engine.Refused},
		ops.CodeUnchecked:          {impaired{answers: 1}, false, engine.Paused},
		ops.CodeWrongCluster:       {impaired{answers: -1}, true, engine.Refused},
	} {
		t.Run(string(code), func(t *testing.T) {
			b := newBench(t, parseCluster(t, fourBrokers))
			before, run := b.state(),
				b.newRun(replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle}, Moves: []ops.Move{move("orders-0", "1,2,3", "4,2,3")}})
			c.cluster.Cluster = b.Cluster
			b.engine.Cluster, b.engine.Simulated, b.engine.StallTimeout = &c.cluster, !c.real, time.Minute
			if ending := b.drive(t.Context(), run, c.want); !blocks(ending.Findings, code) {
				t.Errorf("it ended with %+v", ending.Findings)
			}
			b.wantState(before)
		})
	}
}

func TestADryRunThatDoesNotFinishIsARefusal(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	run := b.newRun(b.planRestart(splitHooks, "", false))
	b.breakHook(ops.HookStop, 1, ops.HookFailed)
	if review, err := engine.Rehearse(t.Context(), run, b.Cluster, nil); err != nil || !review.Refused || !blocks(review.Findings, engine.CodeRehearsalFailed) {
		t.Errorf("got %+v and %v", review, err)
	}
}

func TestAWindowCannotBeRunAsAPlan(t *testing.T) {
	newBench(t, parseCluster(t, fourBrokers)).wantRefusal(Window{}, ops.CodeInvalidPlan)
}

func TestASettingThatTheBrokersDoNotValidateBlocks(t *testing.T) {
	change := settings.Configure{Changes: []ops.SetConfig{{Resource: ops.OfTopic("orders"), Key: "segment.ms", To: new("1")}}}
	for outcome, code := range map[ops.Outcome]ops.Code{ops.Rejected: settings.CodeConfigRejected, ops.Unknown: ops.CodeUnchecked} {
		if findings, _ := change.CheckLive(t.Context(), &impaired{validation: outcome}, engine.Review{Actions: 1}); !blocks(findings, code) {
			t.Errorf("%v gave %+v", outcome, findings)
		}
	}
}

func (c *impaired) Live() ops.Live { return c }
