package replicas

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"kops/ops"
	"kops/runbooks/engine"
)

func TestAResumeKnowsARateThatLaterWritesFailedToReplace(t *testing.T) {
	rate := func(from, to string) engine.Event {
		return engine.Event{Type: engine.EventIntent,
			Actions: ops.Actions{ops.SetConfig{Resource: ops.OfBroker(1), Key: ops.LeaderRateKey, From: &from, To: &to}}}
	}
	// A lagging read made the second write expect the value from before the first.
	run, err := engine.LoadRun([]engine.Event{
		{Type: engine.EventStarted, Header: &engine.Header{}}, {Type: engine.EventPlan},
		{Type: engine.EventNotes, Notes: []engine.Note{(&baseline{Resource: ops.OfBroker(1)}).note()}},
		rate("50", "25"), {Type: engine.EventResult, Results: []ops.Result{{Outcome: ops.Applied}}}, rate("50", "50"),
	}, func(engine.Kind, jsontext.Value) (engine.Procedure, error) { return Reassign{}, nil })
	if err != nil {
		t.Fatal(err)
	}
	h := run.History()
	throttles := NewThrottler(Pace{Throttle: 50})
	throttles.load(h)
	broker := &ops.Broker{ID: 1, Configs: ops.Configs{ops.LeaderRateKey: "25"}}
	if adopted, changed := throttles.recallRates(h, broker).changed(broker, ops.LeaderRateKey); changed {
		t.Errorf("the run took its own backing off to %s for the operator's wish", adopted)
	}
}
