//go:build kafka

package main

import (
	"maps"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"kops/ops"
	"kops/plans"
	"kops/scripts/lab/kafkalab"
)

// expansion is three brokers with data, a throttle set beforehand, and a fourth that has just joined.
type expansion struct {
	*lab
	placed     map[string]string
	configured string
	plan       plans.Reassignment
	effect     plans.Effect
}

func newExpansion(t *testing.T) expansion {
	t.Helper()
	l := newLab(t, kafkalab.Options{Brokers: 3, Properties: shortQuotaWindow})
	l.createTopic("orders", 12, 3, 96, "min.insync.replicas=2")
	l.tool("configs", "--alter", "--broker", "2", "--add-config", "leader.replication.throttled.rate=77000000")
	l.tool("configs", "--alter", "--topic", "orders", "--add-config", "leader.replication.throttled.replicas=[11:1,0:2]")
	_, err := l.AddBroker(t.Context())
	l.must(err)
	e := expansion{lab: l, placed: l.placement(), configured: l.configs("orders")}
	l.wantText(e.configured, "77000000", "11:1,0:2")
	l.must(json.Unmarshal([]byte(l.kops(0, "reassign", "generate", "--out", "plan.json", "--output", "json")), &e.effect))
	e.plan, err = plans.ReadReassignment(l.path("plan.json"))
	l.must(err)
	return e
}

func (e expansion) in(t *testing.T) expansion {
	e.lab = e.lab.in(t)
	return e
}

func (e expansion) wantPlacement(want map[string]string) {
	e.Helper()
	got := e.placement()
	maps.DeleteFunc(got, func(partition, _ string) bool { return strings.HasPrefix(partition, "__") })
	if !maps.Equal(got, want) {
		e.Fatalf("the placement is %v, want %v", got, want)
	}
	if got := e.configs("orders"); got != e.configured {
		e.Fatalf("the configs are\n%s\nwant\n%s", got, e.configured)
	}
}

func (e expansion) wantPlanned() {
	e.Helper()
	want := maps.Clone(e.placed)
	for _, move := range e.plan.Moves {
		want[move.TopicPartition.String()] = ops.JoinBrokers(move.To)
	}
	e.wantPlacement(want)
	e.kops(0, "reassign", "verify", "--plan", "plan.json")
}

func (e expansion) undo() {
	e.Helper()
	e.kops(0, "runs", "undo", "--execute", "--yes", "--throttle", "100MB/s")
	e.wantPlacement(e.placed)
}

func (e expansion) beginSlowly() *process {
	e.Helper()
	run := e.begin("reassign", "execute", "--plan", "plan.json", "--yes", "--throttle", "1MB/s")
	e.awaitMoves()
	return run
}

func TestReassignOnKafka(t *testing.T) {
	shared := newExpansion(t)
	verifyWrites := shared.underLoad()

	t.Run("an expansion keeps to the throttle", func(t *testing.T) {
		e := shared.in(t)
		const throttle = 6e6
		begin := time.Now()
		e.kops(0, "reassign", "execute", "--plan", "plan.json", "--yes", "--throttle", "6MB/s")
		// Kafka allows a burst of its quota window, and one more fetch from each leader. Load only makes this slower.
		_, bytes, _ := e.effect.Busiest()
		if took, least := time.Since(begin).Seconds(), float64(bytes-10e6)/throttle-2; least < 5 || took < least {
			t.Errorf("%d bytes took %.1f s, and the throttle allows no less than %.1f s", bytes, took, least)
		}
		e.wantPlanned()
		e.wantText(e.tool("reassign-partitions", "--verify", "--preserve-throttles", "--reassignment-json-file", e.path("plan.json")), "is complete")
		e.wantText(e.kops(0, "reassign", "generate", "--topics", "orders"), "Nothing to move")
		e.undo()
	})

	t.Run("it resumes after kill -9, and a second operator is refused", func(t *testing.T) {
		e := shared.in(t)
		run := e.beginSlowly()
		e.kops(0, "check")
		e.kops(4, "reassign", "verify", "--plan", "plan.json")
		e.write("other.json", `{"partitions":[{"topic":"__consumer_offsets","partition":0,"replicas":[4]}]}`)
		e.wantText(e.kops(3, "reassign", "execute", "--plan", "other.json", "--yes", "--state-dir", "elsewhere"),
			`\[locked\]`, `has held the lock since .*Reassign`)
		e.wantText(e.kops(3, "runs", "resume", "--yes"), "another kops process is driving it")
		run.crash()
		e.wantText(e.kops(0, "runs", "list"), "crashed")

		resumed := e.begin("runs", "resume", "--yes")
		resumed.prints("Move replicas\n(.|\n)*Move replicas")
		e.kops(0, "reassign", "throttle", "--rate", "100MB/s", "--execute", "--yes")
		e.wantText(resumed.exits(0), "the rate is now 100 MB/s")
		e.wantPlanned()
		e.undo()
	})

	t.Run("a cancel from another terminal stops the run", func(t *testing.T) {
		e := shared.in(t)
		run := e.beginSlowly()
		e.kops(0, "reassign", "cancel", "--execute", "--yes")
		e.wantText(run.exits(1), "someone else cancelled")
		e.kops(1, "reassign", "verify", "--plan", "plan.json")
		e.undo()
	})

	t.Run("an interrupted run can be undone", func(t *testing.T) {
		e := shared.in(t)
		run := e.beginSlowly()
		e.must(run.Process.Signal(syscall.SIGTERM))
		e.wantText(run.exits(4), "kops runs resume", "Left behind: a throttle of 1.0 MB/s")
		e.undo()
	})

	t.Run("Kafka's tool runs a kops plan, and kops runs Kafka's", func(t *testing.T) {
		e := shared.in(t)
		printed := e.tool("reassign-partitions", "--execute", "--reassignment-json-file", e.path("plan.json"))
		e.kops(0, "reassign", "verify", "--plan", "plan.json", "--wait")
		e.wantPlanned()
		e.write("rollback.json", printed[strings.Index(printed, "{"):strings.LastIndex(printed, "}")+1])
		e.kops(0, "reassign", "execute", "--reassignment-json-file", "rollback.json", "--yes")
		e.wantPlacement(e.placed)
	})

	t.Run("a snapshot stands in for the cluster", func(t *testing.T) {
		e := shared.in(t)
		e.kops(0, "snapshot", "--out", "copy.json")
		e.kops(0, "reassign", "execute", "--plan", "plan.json", "--yes", "--sim", "copy.json")
		e.kops(0, "reassign", "verify", "--plan", "plan.json", "--sim", "copy.json")
		e.wantPlacement(e.placed)
	})

	verifyWrites()

	t.Run("a dead broker is reported, and blocks all but its repair", func(t *testing.T) {
		e := shared.in(t)
		e.must(e.Stop(t.Context(), 1))
		e.wantText(e.kops(3, "check"), "broker 1 is down", `orders-\d+ has 2 of 3 replicas in sync; missing: 1`)
		e.wantText(e.kops(3, "reassign", "execute", "--plan", "plan.json", "--yes"), `\[under-replicated\]`)
		e.kops(0, "reassign", "generate", "--drain", "1", "--out", "repair.json")
		e.kops(0, "reassign", "execute", "--plan", "repair.json", "--yes")
		e.kops(0, "check", "--wait", "1m")
	})
}
