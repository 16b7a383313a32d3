package runbooks

import (
	"context"
	"slices"
	"testing"
	"time"

	"kops/ops"
	"kops/plans/configs"
	"kops/runbooks/engine"
	"kops/runbooks/settings"
)

// weekOfOrders has 168 records in each partition. With hourlyRecords, they are an hour apart.
const weekOfOrders = `{"version": 1, "cluster_id": "test",
 "brokers": [{"id": 1, "disk_bytes": 100000000000}, {"id": 2, "disk_bytes": 100000000000}, {"id": 3, "disk_bytes": 100000000000}],
 "topics": [
  {"name": "orders", "id": "first", "configs": {"min.insync.replicas": "2"}, "partitions": [
    {"id": 0, "replicas": [1, 2, 3], "size_bytes": 168000, "end_offset": 168}]},
  {"name": "clicks", "id": "second", "configs": {"retention.ms": "259200000"}, "partitions": [
    {"id": 0, "replicas": [1, 2], "size_bytes": 168000, "end_offset": 168}]}],
 "groups": [{"name": "billing", "offsets": {"orders": {"0": 150}}}]}`

// hourlyRecords gives a simulated cluster timestamps: offset n is written n hours after first.
type hourlyRecords struct {
	ops.Cluster
	unasked
	first    time.Time
	searches int
}

func (c *hourlyRecords) OffsetsAt(_ context.Context, times map[ops.TopicPartition]time.Time) (map[ops.TopicPartition]ops.TimedOffset, error) {
	c.searches++
	found := map[ops.TopicPartition]ops.TimedOffset{}
	for key, at := range times {
		if offset := max(0, (at.Sub(c.first)+time.Hour-1)/time.Hour); offset < 168 {
			found[key] = ops.TimedOffset{Offset: int64(offset), Time: c.first.Add(offset * time.Hour)}
		}
	}
	return found, nil
}

type configBench struct {
	*bench
	timed *hourlyRecords
}

func withRecords(b *bench) configBench {
	return configBench{b, &hourlyRecords{Cluster: b.Cluster, first: b.Now().Add(-167*time.Hour - 30*time.Minute)}}
}

func newConfigBench(t *testing.T) configBench {
	return withRecords(newBench(t, parseCluster(t, weekOfOrders)))
}

func (b configBench) plan(step time.Duration, resource ops.Resource, words ...string) settings.Configure {
	b.t.Helper()
	assignments, err := configs.ParseAssignments(words)
	if err != nil {
		b.t.Fatal(err)
	}
	request := settings.ConfigRequest{Title: "test", Resources: []ops.Resource{resource}, Assignments: assignments, Step: step}
	// The simulator does not describe every key as a broker would, so only the survey is given the records.
	plan, refusals, err := settings.PlanConfigure(b.t.Context(), b.Cluster, b.look(), request)
	if step > 0 {
		plan, refusals, err = settings.PlanConfigure(b.t.Context(), b.timed, b.look(), request)
	} else if err == nil {
		plan = plan.Refresh(b.t.Context(), b.timed, b.look()).(settings.Configure)
	}
	if err != nil || len(refusals) > 0 {
		b.t.Fatal(err, refusals)
	}
	return plan
}

func (b configBench) rewindBilling(offset int64) {
	b.look().Group("billing").Offsets[key("orders-0")] = ops.Commit{Offset: offset}
}

func (b configBench) wantTime(want string) {
	b.t.Helper()
	if got := b.look().Topic("orders").Configs[ops.TimeKey]; got != want {
		b.t.Fatalf("retention.ms is %q, want %q", got, want)
	}
}

var ordersTopic = ops.OfTopic("orders")

func TestConfigureSurvivesCrashes(t *testing.T) {
	for name, begin := range map[string]func(configBench) *engine.Run{
		"stages": func(b configBench) *engine.Run {
			return b.newRun(b.plan(48*time.Hour, ordersTopic, "retention.ms=2d", "segment.ms=1h"))
		},
		"defaults": func(b configBench) *engine.Run {
			return b.newRun(b.plan(0, ops.Resource{Type: ops.DefaultsResource}, "log.retention.ms=2d"))
		},
		"undo": func(b configBench) *engine.Run {
			return b.undo(b.run(b.plan(0, ops.OfTopic("clicks"), "retention.ms=9d")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			sweep(t, sweepCase{seed: parseCluster(t, weekOfOrders), begin: func(b *bench) *engine.Run { return begin(withRecords(b)) }})
		})
	}
}

func TestReadersAreJudgedAgainBeforeTheChange(t *testing.T) {
	b := newConfigBench(t)
	plan := b.plan(0, ordersTopic, "retention.ms=1d")
	b.rewindBilling(144)
	if review := b.review(b.newRun(plan)); review.Refused || len(review.Irreversible) != 1 {
		t.Fatalf("a group at the first kept record loses nothing: %+v", review)
	}
	b.rewindBilling(143)
	b.wantRefusal(plan, configs.CodeUnread)
}

func TestEachStageAndResumeJudgesReaders(t *testing.T) {
	b := newConfigBench(t)
	run, began := b.newRun(b.plan(48*time.Hour, ordersTopic, "retention.ms=1d")), b.Now()
	b.After(7*time.Minute, func() { b.rewindBilling(100) })
	if ending := b.drive(t.Context(), run, engine.Refused); !hasCode(ending.Findings, configs.CodeUnread) || b.Now().Sub(began) < 10*time.Minute {
		t.Fatalf("after %s the run ended %+v", b.Now().Sub(began), ending)
	}
	b.wantTime("259200000")
	run = b.reopen(run)
	b.drive(t.Context(), run, engine.Refused)
	b.wantTime("259200000")
	run = b.reopen(run)
	b.drive(t.Context(), run, engine.Done, engine.Waiver{Code: configs.CodeUnread, Subject: "billing"})
	b.wantTime("86400000")
	b.drive(t.Context(), b.undo(run), engine.Done)
	b.wantTime("")
}

func TestAnOldPlanAssumesTheCutHasMovedOn(t *testing.T) {
	b := newConfigBench(t)
	plan := b.plan(0, ordersTopic, "retention.ms=1d")
	if err := b.Wait(t.Context(), 5*time.Hour); err != nil {
		t.Fatal(err)
	}
	b.wantRefusal(plan, configs.CodeUnread)
	plan = plan.Refresh(t.Context(), b.timed, b.look()).(settings.Configure)
	if lost := plan.Assess(b.look()).Losses[0].Records; lost != 149 {
		t.Fatalf("five hours on, %d records are lost, want 149", lost)
	}
	b.run(plan)
}

func TestAPlanNeverCutsMoreThanItShowed(t *testing.T) {
	defaults := ops.Resource{Type: ops.DefaultsResource}
	for name, stale := range map[string]func(configBench) settings.Configure{
		"a new topic inherits": func(b configBench) settings.Configure {
			defer b.AddTopic("fresh", nil, 1000, ids("1,2"))
			return b.plan(0, defaults, "log.retention.ms=2d")
		},
		"a rise has become a fall": func(b configBench) settings.Configure {
			defer b.meddle(ops.SetConfig{Resource: defaults, Key: "log.retention.ms", To: new("-1")})
			return b.plan(0, ordersTopic, "retention.ms=9d")
		},
		"the stages dip below the end": func(b configBench) settings.Configure {
			plan := b.plan(24*time.Hour, ordersTopic, "retention.ms=2d")
			plan.Changes[0].To = new("432000000")
			return plan
		},
		"the topic is another": func(b configBench) settings.Configure {
			defer func() { b.look().Topic("orders").ID = "third" }()
			return b.plan(0, ordersTopic, "retention.ms=2d")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newConfigBench(t)
			b.wantRefusal(stale(b), settings.CodeUnpreviewedLoss)
		})
	}
}

func TestUndoOfARiseIsAFall(t *testing.T) {
	b := newConfigBench(t)
	undo := b.undo(b.run(b.plan(0, ordersTopic, "retention.ms=30d")))
	if irreversible := undo.Brief().Irreversible; len(irreversible) != 1 || irreversible[0].Name != "orders" {
		t.Fatalf("the undo confirms %+v", irreversible)
	}
	b.wantRefusal(undo.Procedure, configs.CodeUnread)
	b.meddle(ops.SetConfig{Resource: ordersTopic, Key: ops.TimeKey, To: new("5")})
	b.wantRefusal(undo.Procedure, ops.CodeConfigChanged)
}

func TestAddingDeleteInStagesBeginsAtTheOldestRecord(t *testing.T) {
	b := newConfigBench(t)
	b.meddle(ops.SetConfig{Resource: ordersTopic, Key: ops.PolicyKey, To: new("compact")},
		ops.SetConfig{Resource: ordersTopic, Key: ops.TimeKey, To: new("86400000")})
	var limits []string
	b.onEvent = func(event engine.Event) {
		if event.Type == engine.EventResult {
			limits = append(limits, configs.Human(ops.TimeKey, b.look().Topic("orders").Configs[ops.TimeKey]))
		}
	}
	b.run(b.plan(48*time.Hour, ordersTopic, "retention.ms=1d", "cleanup.policy=compact,delete"))
	if want := []string{"5d", "3d", "1d"}; !slices.Equal(limits, want) {
		t.Fatalf("the limits were %v, want %v", limits, want)
	}
}

func TestManyTopicsShareSearchesAndOneBatch(t *testing.T) {
	b := newConfigBench(t)
	request := settings.ConfigRequest{Assignments: []configs.Assignment{{Key: ops.TimeKey, Value: new("1d")}}}
	for i := range ops.BrokerID(500) {
		b.AddTopic("bulk-"+i.String(), nil, 1000, ids("1,2"))
		request.Resources = append(request.Resources, ops.OfTopic("bulk-"+i.String()))
	}
	for _, partition := range b.look().Partitions() {
		partition.EndOffset = 168
	}
	plan, _, err := settings.PlanConfigure(t.Context(), b.timed, b.look(), request)
	if err != nil {
		t.Fatal(err)
	}
	b.run(plan)
	intents := slices.DeleteFunc(b.events, func(event engine.Event) bool { return event.Type != engine.EventIntent })
	if len(intents) != 1 || len(intents[0].Actions) != 500 || b.timed.searches > 12 {
		t.Fatalf("it took %d batches and %d searches", len(intents), b.timed.searches)
	}
}

// rejecting is a cluster whose brokers reject every change to one resource.
type rejecting struct {
	ops.Cluster
	resource ops.Resource
}

func (c rejecting) Apply(ctx context.Context, actions []ops.Action) (results []ops.Result) {
	for _, change := range ops.Only[ops.SetConfig](actions) {
		if change.Resource == c.resource {
			results = append(results, ops.Result{Outcome: ops.Rejected, Reason: "denied"})
		} else {
			results = append(results, c.Cluster.Apply(ctx, []ops.Action{change})...)
		}
	}
	return results
}

func TestEachTopicHasItsOwnResult(t *testing.T) {
	b := newConfigBench(t)
	plan, before := b.plan(0, ordersTopic, "segment.ms=1h"), b.state()
	plan.Changes = append(plan.Changes, b.plan(0, ops.OfTopic("clicks"), "segment.ms=1h").Changes...)
	b.engine.Cluster = rejecting{b.Cluster, ops.OfTopic("clicks")}
	run := b.newRun(plan)
	b.drive(t.Context(), run, engine.Failed)
	results, err := plan.Results(t.Context(), b.Cluster, run.History())
	if want := []settings.ConfigResult{{Resource: ops.OfTopic("clicks"), Holds: false, Detail: "rejected: denied"},
		{Resource: ordersTopic, Holds: true, Detail: "changed"}}; err != nil || !slices.Equal(results, want) {
		t.Fatalf("the results are %+v (%v), want %+v", results, err, want)
	}
	b.drive(t.Context(), b.undo(run), engine.Done)
	b.wantState(before)
}

func (c *hourlyRecords) Live() ops.Live { return c }
