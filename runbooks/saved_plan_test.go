package runbooks

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"kops/ops/sim"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/groups"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
	"kops/runbooks/settings"
	"kops/runbooks/topics"
)

func TestEditedPlans(t *testing.T) {
	for _, c := range []struct {
		kind                   engine.Kind
		pattern, edit, refusal string
	}{
		{replicas.KindReassign, `"throttle": \d+`, `"throttle": 1000000`, ""},
		{replicas.KindReassign, `"partition": (\d),(\s*"from": \[[^]]*]),`, `$2, "partition": $1,`, ""},
		{replicas.KindReassign, `"partition": \d,`, ``, "plan/moves/0/partition is missing"},
		{replicas.KindReassign, `"partition": \d`, `"partition": null`, "plan/moves/0/partition is missing, or null"},
		{replicas.KindReassign, `"partition": \d`, `"partition": "1"`, `plan.json:\d\d:\d+: plan/moves/0/partition must be a whole number`},
		{replicas.KindReassign, `"to": \[`, `"to": [null,`, "plan/moves/0/to/0 is null"},
		{replicas.KindReassign, `"to": \[[^]]*]`, `"to": []`, "entry 1 of moves: to lists 0 brokers"},
		{replicas.KindReassign, `"throttle": \d+`, `"throttle": 0`, "the throttle must be above 0"},
		{replicas.KindReassign, `"pace"`, `"speed"`, `plan.json:\d+:\d+: unknown key "speed"`},
		{replicas.KindReassign, `"kind": "reassign",`, ``, "it needs a kind"},
		{replicas.KindReassign, `"saved_at": "[^"]*"`, `"saved_at": "today"`, "saved_at must be a time"},
		{replicas.KindReassign, `"version": 1`, `"version": 2`, "has version 2"},
		{settings.KindConfigure, `,\s*"to": "\d+"`, ``, "plan/changes/0/to is missing"},
		{settings.KindConfigure, `"segment.ms"`, `"ssl.key.password"`, "ssl.key.password"},
		{groups.KindResetOffsets, `("to": {)\s*"offset": \d+,?`, `$1`, "plan/changes/0/to/offset is missing"},
		{groups.KindResetOffsets, `("to": {)\s*"offset": \d+`, `$1"offset": -1`, "the new offset is negative"},
		{replicas.KindThrottle, `leader.replication.throttled.replicas`, `retention.ms`, "cannot set retention.ms"},
		{KindUndo, `cordoned.log.dirs`, `log.retention.ms`, "cannot set log.retention.ms"},
		{KindUndo, `"changes": \[`, `"changes": [{"unregister": {"broker": 1}},`, "an undo cannot"},
		{KindUndo, `"changes": \[`, `"changes": [{"later": {}},`, `unknown kind of action "later"`},
		{KindUndo, `"changes": \[`, `"changes": [{},`, "one action in each entry"},
		{nodes.KindDecommission, `cordoned.log.dirs`, `log.retention.ms`, "cannot set log.retention.ms"},
		{replicas.KindElectLeaders, `"to": \[`, `"to": [77,`, "may only change the order"},
		{nodes.KindRestart, `"id": 2`, `"id": 1`, "there twice"},
		{nodes.KindRestart, `"install":`, `"../x":`, `no hook called "../x"`},
		{nodes.KindRestart, `"start": "[^"]*"`, `"start": ""`, "stop and start hooks go together"},
		{nodes.KindFinalize, `"release": "4.3"`, `"release": "new"`, "not a Kafka release"},
		{topics.KindNewTopic, `"replication_factor": 3,`, ``, "plan/create/replication_factor is missing"},
		{topics.KindNewTopic, `"min.insync.replicas": "2"`, `"min.insync.replicas": null`, "min.insync.replicas is null"},
		{topics.KindNewTopic, `"partitions": 2`, `"partitions": 2000001`, "more than the limit of 2,000,000 partitions"},
		{topics.KindGrowTopic, `"to": 4`, `"to": 2000001`, "more than the limit of 2,000,000 partitions"},
		{topics.KindGrowTopic, `"keyed_records": 0,`, ``, "plan/sample/keyed_records is missing"},
		{topics.KindReplay, `"from": 0,`, ``, "plan/batches/0/ranges/0/from is missing"},
		{topics.KindReplay, `"records_per_second": \d+,`, ``, "plan/records_per_second is missing"},
		{topics.KindReplay, `"records": 200`, `"records": 1`, "the batches add up to 3"},
		{topics.KindReplay, `"topic": "clicks",(\s*"partition")`, `"topic": "orders",$1`, "ranges of offsets in topic clicks"},
	} {
		text := readSample(t, c.kind)["plan.json"]
		edited := regexp.MustCompile(c.pattern).ReplaceAll(text, []byte(c.edit))
		_, _, err := ParsePlan("plan.json", edited)
		_, isInput := errors.AsType[plans.InputError](err)
		switch {
		case string(edited) == string(text) || !IsSavedPlan(edited):
			t.Errorf("%s: %s does not give an edited plan", c.kind, c.pattern)
		case c.refusal == "" && err == nil:
		case c.refusal == "" || !isInput || !strings.HasPrefix(err.Error(), "plan.json") || !regexp.MustCompile(c.refusal).MatchString(err.Error()):
			t.Errorf("%s with %s for %s: got error %v, want %q", c.kind, c.edit, c.pattern, err, c.refusal)
		}
	}
}

// checkSavedPlan expects an input error, or a plan that can be saved again and rehearsed.
func checkSavedPlan(t *testing.T, samples map[engine.Kind]sample, text []byte) {
	saved, procedure, err := ParsePlan("plan.json", text)
	if _, isInput := errors.AsType[plans.InputError](err); isInput {
		return
	}
	must(t, err)
	run := engine.NewRun(procedure, engine.Target{ClusterID: saved.ClusterID, Simulation: "test"}, "tester")
	review, err := engine.Rehearse(t.Context(), run, sim.New(parseCluster(t, string(samples[saved.Kind]["before.json"]))), saved.Waivers)
	must(t, err)
	again, err := EncodePlan(run, review)
	must(t, err)
	saved, _, err = ParsePlan("again.json", again)
	must(t, err)
	wantWhole(t, procedure, saved.Plan)
}

func FuzzSavedPlan(f *testing.F) {
	samples := map[engine.Kind]sample{}
	for _, kind := range everyKind() {
		samples[kind] = readSample(f, kind)
		f.Add(samples[kind]["plan.json"])
	}
	f.Fuzz(func(t *testing.T, text []byte) { checkSavedPlan(t, samples, text) })
}
