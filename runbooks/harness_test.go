package runbooks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
	"kops/runbooks/replicas"
)

// fourBrokers has an empty fourth broker, and throttles that someone set on purpose.
const fourBrokers = `{"version": 1, "cluster_id": "test",
 "brokers": [{"id": 1, "disk_bytes": 100000000000, "configs": {"leader.replication.throttled.rate": "7000000"}},
             {"id": 2, "disk_bytes": 100000000000}, {"id": 3, "disk_bytes": 100000000000}, {"id": 4, "disk_bytes": 100000000000}],
 "topics": [
  {"name": "orders", "id": "first", "configs": {"min.insync.replicas": "2", "leader.replication.throttled.replicas": "2:3, 0:1"}, "partitions": [
    {"id": 0, "replicas": [1, 2, 3], "size_bytes": 2000000000, "end_offset": 1000},
    {"id": 1, "replicas": [2, 3, 1], "size_bytes": 3000000000, "end_offset": 1000},
    {"id": 2, "replicas": [3, 1, 2], "size_bytes": 1000000000, "end_offset": 1000}]},
  {"name": "clicks", "id": "second", "partitions": [
    {"id": 0, "replicas": [1, 2], "size_bytes": 500000000, "end_offset": 1000},
    {"id": 1, "replicas": [2, 3], "size_bytes": 500000000, "end_offset": 1000}]}]}`

var everything = ops.Scope{Parts: ^ops.Part(0), AllSettings: true}

func parseCluster(t testing.TB, text string) *ops.Snapshot {
	t.Helper()
	snapshot, err := plans.ParseSnapshot("cluster", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// bench is a simulated cluster with a state directory.
type bench struct {
	t *testing.T
	*sim.Cluster
	store  journal.Store
	engine engine.Engine
	events []engine.Event
	// onEvent, if set, sees each event as it happens.
	onEvent func(engine.Event)
}

func newBench(t *testing.T, seed *ops.Snapshot) *bench {
	t.Helper()
	b := &bench{t: t, Cluster: sim.New(seed), store: NewStore(t.TempDir())}
	b.LongestJump = 5 * time.Second
	b.engine = engine.Engine{Cluster: b.Cluster, Hooks: b.Cluster, Simulated: true, Attended: true, Watch: func(event engine.Event) {
		if b.events = append(b.events, event); b.onEvent != nil {
			b.onEvent(event)
		}
	}}
	return b
}

func (b *bench) look() *ops.Snapshot {
	b.t.Helper()
	snapshot, err := b.Observe(context.Background(), everything)
	if err != nil {
		b.t.Fatal(err)
	}
	return snapshot
}

// state is the cluster as text, without what depends on when things happened.
func (b *bench) state() string {
	b.t.Helper()
	snapshot := sim.Clone(b.look())
	snapshot.Time = time.Time{}
	for _, partition := range snapshot.Partitions() {
		partition.ISR = slices.Sorted(slices.Values(partition.ISR))
	}
	text, err := plans.EncodeSnapshot(snapshot)
	if err != nil {
		b.t.Fatal(err)
	}
	return string(text)
}

func (b *bench) newRun(procedure engine.Procedure) *engine.Run {
	run := b.store.NewRun(procedure, engine.Target{ClusterID: b.look().ClusterID, Simulation: "test"}, "tester")
	b.t.Cleanup(func() { run.Close() })
	return run
}

func (b *bench) reopen(run *engine.Run) *engine.Run {
	b.t.Helper()
	run.Close()
	reopened, err := b.store.Open(run.Header.ID)
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(reopened.Close)
	return reopened
}

func (b *bench) review(run *engine.Run, waive ...engine.Waiver) engine.Review {
	b.t.Helper()
	snapshot, err := b.Observe(context.Background(), run.Brief().Scope)
	if err != nil {
		b.t.Fatal(err)
	}
	review, err := engine.Rehearse(context.Background(), run, sim.New(snapshot), waive)
	if err != nil {
		b.t.Fatal(err)
	}
	return review
}

// drive reviews and executes a run as the command line does, and expects it to end in this state.
func (b *bench) drive(ctx context.Context, run *engine.Run, want engine.State, waive ...engine.Waiver) engine.Ending {
	b.t.Helper()
	ending, err := b.engine.Execute(ctx, run, approvalOf(b.review(run, waive...)))
	if err != nil || ending.State != want {
		b.t.Fatalf("the run ended %+v with error %v, want %s", ending, err, want)
	}
	return ending
}

// run takes a procedure to its end.
func (b *bench) run(procedure engine.Procedure, waive ...engine.Waiver) *engine.Run {
	b.t.Helper()
	run := b.newRun(procedure)
	b.drive(b.t.Context(), run, engine.Done, waive...)
	return run
}

func (b *bench) undo(run *engine.Run) *engine.Run {
	b.t.Helper()
	procedure, err := PlanUndo(b.t.Context(), b.Cluster, b.reopen(run), replicas.Pace{})
	if err != nil {
		b.t.Fatal(err)
	}
	undo := b.newRun(procedure)
	undo.Header.Undoes = run.Header.ID
	return undo
}

// meddle changes the cluster as another tool would.
func (b *bench) meddle(actions ...ops.Action) {
	b.t.Helper()
	for i, result := range b.Apply(context.Background(), actions) {
		if result.Outcome != ops.Applied {
			b.t.Fatalf("%s: %+v", actions[i], result)
		}
	}
}

// saw reports whether an event of this type had a finding with this code.
func (b *bench) saw(eventType engine.EventType, code ops.Code) bool {
	return slices.ContainsFunc(b.events, func(event engine.Event) bool { return event.Type == eventType && hasCode(event.Findings, code) })
}

func hasCode(findings []ops.Finding, code ops.Code) bool {
	return slices.ContainsFunc(findings, func(f ops.Finding) bool { return f.Code == code })
}

// wantRefusal expects a dry run to be refused for this reason, and the real run too, with no change.
func (b *bench) wantRefusal(procedure engine.Procedure, code ops.Code) {
	b.t.Helper()
	before, run := b.state(), b.newRun(procedure)
	review := b.review(run)
	if !review.Refused || !slices.ContainsFunc(review.Findings, func(f ops.Finding) bool { return f.Code == code && f.Blocks() }) {
		b.t.Fatalf("want a refusal for %s, got %+v", code, review.Findings)
	}
	ending, err := b.engine.Execute(b.t.Context(), run, engine.Approval{Prompted: true, Confirmed: engine.NamesOf(review.Irreversible)})
	if err != nil || ending.State != engine.Refused || b.state() != before {
		b.t.Fatalf("the run ended %+v with error %v; it must be refused and change nothing", ending, err)
	}
}

func (b *bench) wantState(want string) {
	b.t.Helper()
	if got := b.state(); got != want {
		b.t.Fatalf("the cluster is\n%s\nwant\n%s", got, want)
	}
}

func ids(text string) []ops.BrokerID {
	list, err := plans.ParseBrokers(text)
	if err != nil {
		panic(err)
	}
	return list
}

func key(name string) ops.TopicPartition {
	key := ops.TopicPartition{Topic: name[:strings.LastIndex(name, "-")]}
	if _, err := fmt.Sscan(name[len(key.Topic)+1:], &key.Partition); err != nil {
		panic(err)
	}
	return key
}

func move(partition, from, to string) ops.Move {
	return ops.Move{TopicPartition: key(partition), From: ids(from), To: ids(to)}
}

func (b *bench) partition(name string) *ops.Partition {
	_, partition := b.look().Partition(key(name))
	return partition
}

func (b *bench) wantReplicas(name, want string) {
	b.t.Helper()
	if got := b.partition(name); ops.JoinBrokers(got.Replicas) != want || got.IsMoving() {
		b.t.Fatalf("%s is %+v, want it at rest on %s", name, got, want)
	}
}

// unasked stands for the parts of ops.Live that a test does not expect to be used.
type unasked interface{ ops.Live }

func approvalOf(review engine.Review) engine.Approval {
	return engine.Approval{Operator: "tester", Waivers: review.Waivers, Confirmed: engine.NamesOf(review.Irreversible)}
}

func cancelsOf(moves []ops.Move) []ops.Action {
	var cancels []ops.Action
	for _, move := range moves {
		cancels = append(cancels, ops.CancelMove{TopicPartition: move.TopicPartition, Target: move.To})
	}
	return cancels
}
