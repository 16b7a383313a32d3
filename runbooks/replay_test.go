package runbooks

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"kops/ops"
	"kops/plans/deadletter"
	"kops/runbooks/engine"
	"kops/runbooks/topics"
)

// postOffice gives a simulated cluster the dead letters of topic clicks, and counts how often each is sent.
type postOffice struct {
	ops.Cluster
	unasked
	letters []ops.Record
	sent    map[string]int
	// lose, if set, says which acknowledgements never arrive.
	lose func() bool
}

const letterCount = 600

func newPostOffice(t *testing.T) (*bench, *postOffice) {
	b := newBench(t, parseCluster(t, fourBrokers))
	office, random := &postOffice{Cluster: b.Cluster, sent: map[string]int{}}, rand.New(rand.NewPCG(3, 4))
	for i := range letterCount {
		office.letters = append(office.letters, ops.Record{
			TopicPartition: key(fmt.Sprint("clicks-", i%2)), Offset: int64(i / 2), Value: fmt.Append(nil, "secret", i),
			Headers: []ops.Header{
				{Key: "kafka_dlt-original-topic", Value: []byte("orders")},
				{Key: "kafka_dlt-exception-fqcn", Value: fmt.Append(nil, "Error", random.IntN(3))},
			},
		})
	}
	b.engine.Cluster = office
	return b, office
}

func (o *postOffice) ReadRecords(_ context.Context, ranges []ops.OffsetRange, visit func(ops.Record) error) ([]ops.UnreadRange, error) {
	for _, letter := range o.letters {
		if (ops.Letters{Ranges: ranges}).Has(letter) {
			if err := visit(letter); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

func (o *postOffice) Apply(_ context.Context, actions []ops.Action) []ops.Result {
	for _, letter := range o.letters {
		if actions[0].(ops.CopyRecords).Takes(letter) {
			o.sent[string(letter.Value)]++
		}
	}
	if o.lose != nil && o.lose() {
		return []ops.Result{{Outcome: ops.Unknown, Reason: "timed out"}}
	}
	return []ops.Result{{Outcome: ops.Applied}}
}

func (o *postOffice) wantAllSent(t *testing.T, mostRepeats int) {
	t.Helper()
	repeats := 0
	for _, times := range o.sent {
		repeats += times - 1
	}
	if len(o.sent) != letterCount || repeats > mostRepeats {
		t.Fatalf("%d of %d were sent, with %d repeats", len(o.sent), letterCount, repeats)
	}
}

func (o *postOffice) plan(b *bench, request deadletter.Request) topics.Replay {
	b.t.Helper()
	topic := b.look().Topic("clicks")
	earlier, _, err := EarlierReplays(b.store, engine.Target{ClusterID: "test", Simulation: "test"}, topic.Name, topic.ID)
	if err != nil {
		b.t.Fatal(err)
	}
	if request.Earlier = earlier; request.Ranges == nil {
		request.Ranges = deadletter.Ranges(topic, nil, 0, math.MaxInt64)
	}
	replay, err := topics.PlanReplay(b.t.Context(), o, topic, request)
	if err != nil {
		b.t.Fatal(err)
	}
	return replay
}

// A copy cannot be seen on the cluster, so unlike other actions it may be taken twice: once for each crash.
func TestSweepReplay(t *testing.T) {
	const batch = 200
	for point, crashed := 1, true; crashed; point++ {
		b, office := newPostOffice(t)
		run, fuse := b.newRun(office.plan(b, deadletter.Request{Rate: batch})), &fuse{left: point}
		b.engine.Cluster, run.Journal = crashingCluster{office, fuse, func(ops.Action) {}}, crashingJournal{run.Journal, fuse}
		func() {
			defer func() {
				if cause := recover(); cause != nil && cause != (crash{}) {
					panic(cause)
				}
			}()
			b.drive(t.Context(), run, engine.Done)
		}()
		if crashed, fuse.left = fuse.left == 0, -1; point == 1 {
			b.run(run.Procedure)
		} else if resumed := b.reopen(run); !resumed.IsClosed() {
			b.drive(t.Context(), resumed, engine.Done)
		}
		office.wantAllSent(t, batch)
	}
}

func TestReplaysOfAnyPartsSendEachRecordOnce(t *testing.T) {
	for seed := range uint64(25) {
		b, office := newPostOffice(t)
		random := rand.New(rand.NewPCG(seed, 0))
		for range 5 {
			request := deadletter.Request{Rate: 20 + random.IntN(100)}
			request.Filter.Error, request.MostRecords = []string{"", "Error0", "Error1", "2"}[random.IntN(4)], random.IntN(150)
			request.Ranges = deadletter.Ranges(b.look().Topic("clicks"), nil, random.Int64N(150), 150+random.Int64N(150))
			before, replay := len(office.sent), office.plan(b, request)
			if b.run(replay).Close(); len(office.sent) != before+replay.Records {
				t.Fatalf("seed %d: %d were previewed, and %d sent", seed, replay.Records, len(office.sent)-before)
			}
		}
		b.run(office.plan(b, deadletter.Request{})).Close()
		office.wantAllSent(t, 0)
		if again := office.plan(b, deadletter.Request{Again: true}); again.Records != letterCount {
			t.Fatalf("sending again would take %d records", again.Records)
		}
	}
}

func TestReplayKeepsToItsRate(t *testing.T) {
	b, office := newPostOffice(t)
	begin := b.Now()
	b.run(office.plan(b, deadletter.Request{Rate: 50}))
	if took := b.Now().Sub(begin); took < 11*time.Second {
		t.Errorf("12 batches took %s", took)
	}
}

func TestOtherRunsRefuseAStaleReplay(t *testing.T) {
	b, office := newPostOffice(t)
	want := func(run *engine.Run, codes ...ops.Code) {
		t.Helper()
		findings, err := CheckReplay(b.store, run)
		if err != nil || len(findings) != len(codes) || (len(codes) > 0 && !blocks(findings, codes[0])) {
			t.Fatalf("got %+v and %v, want %v", findings, err, codes)
		}
	}
	// A lost acknowledgement stops the run, so that the batch is not sent over and over.
	office.lose = func() bool { return len(office.sent) == 200 }
	stopped := b.newRun(office.plan(b, deadletter.Request{Rate: 100}))
	b.drive(t.Context(), stopped, engine.Failed)
	office.lose = nil
	want(stopped)

	rest := b.newRun(office.plan(b, deadletter.Request{Rate: 100}))
	want(rest)
	b.onEvent = func(event engine.Event) {
		if event.Type == engine.EventStep {
			want(stopped, CodeReplayRunning)
		}
	}
	b.drive(t.Context(), rest, engine.Done)
	office.wantAllSent(t, 100)
	want(stopped, CodeReplayedSince)
	want(b.newRun(rest.Procedure), CodeReplayedSince)

	if err := os.WriteFile(b.store.JournalPath(rest.Header.ID), []byte("damaged\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	want(stopped, CodeReplaysUnknown)
}

func TestReplayRefusals(t *testing.T) {
	set := func(key, value string) func(*bench, *postOffice) {
		return func(b *bench, _ *postOffice) {
			b.meddle(ops.SetConfig{Resource: ops.OfTopic("orders"), Key: key, To: &value})
		}
	}
	lastFrom := func(source string) func(*bench, *postOffice) {
		return func(b *bench, office *postOffice) {
			b.AddTopic("__consumer_offsets", nil, 0, ids("1"))
			office.letters[letterCount-1].Headers[0].Value = []byte(source)
		}
	}
	for name, c := range map[string]struct {
		stage func(*bench, *postOffice)
		code  ops.Code
	}{
		"loop":       {lastFrom("clicks"), ops.CodeReplayLoop},
		"no topic":   {lastFrom("absent"), ops.CodeTargetUnknown},
		"no header":  {lastFrom(""), ops.CodeTargetUnknown},
		"internal":   {lastFrom("__consumer_offsets"), ops.CodeKafkasOwnTopic},
		"too large":  {set("max.message.bytes", "100"), topics.CodeRecordUnfit},
		"keyless":    {set("cleanup.policy", "compact"), topics.CodeRecordUnfit},
		"compacted":  {set("cleanup.policy", "compact"), topics.CodeReplayOverwrites},
		"deleted":    {func(b *bench, _ *postOffice) { b.partition("clicks-0").StartOffset = 10 }, ops.CodePartitionChanged},
		"unwritable": {func(b *bench, _ *postOffice) { b.StopBroker(1); b.StopBroker(3) }, ops.CodeUnderMinISR},
	} {
		t.Run(name, func(t *testing.T) {
			b, office := newPostOffice(t)
			request := deadletter.Request{Rate: 100}
			request.Ranges = deadletter.Ranges(b.look().Topic("clicks"), nil, 0, math.MaxInt64)
			c.stage(b, office)
			if b.wantRefusal(office.plan(b, request), c.code); len(office.sent) > 0 {
				t.Errorf("%d records were sent", len(office.sent))
			}
		})
	}
}

func (o *postOffice) Live() ops.Live { return o }

func TestALimitChoosesRecordsInTheOrderOfTheirPartitions(t *testing.T) {
	_, office := newPostOffice(t)
	request := deadletter.Request{}
	request.MostRecords = 3
	request.Ranges = []ops.OffsetRange{{TopicPartition: key("clicks-0"), To: 9}, {TopicPartition: key("clicks-1"), To: 9}}
	request.To = "orders"
	plan, err := deadletter.Cut(t.Context(), office, request)
	must(t, err)
	if want := []ops.OffsetRange{{TopicPartition: key("clicks-0"), To: 3}}; !slices.Equal(topics.SpanOf(plan.Batches).Ranges, want) {
		t.Errorf("it chose %+v", plan.Batches)
	}
}
