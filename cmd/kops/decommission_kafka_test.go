//go:build kafka

package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"kops/scripts/lab/kafkalab"
)

// wantGone expects Kafka's tools to know nothing of these brokers, and to show no throttle.
func (l *lab) wantGone(ids ...string) {
	l.Helper()
	placement, endpoints := l.placement(), ""
	if testsAtLeast("4.0") { // no tool lists registrations before that
		endpoints = l.tool("cluster", "list-endpoints", "--include-fenced-brokers")
		l.wantText(endpoints, `(?m)^1\s`)
	}
	for _, id := range ids {
		for partition, replicas := range placement {
			if slices.Contains(strings.Split(replicas, ","), id) {
				l.Errorf("%s is on %s", partition, replicas)
			}
		}
		if regexp.MustCompile(`(?m)^` + id + `\s`).MatchString(endpoints) {
			l.Errorf("broker %s is still registered:\n%s", id, endpoints)
		}
	}
	if configs := l.configs("orders"); strings.Contains(configs, "throttled") {
		l.Errorf("throttles are left:\n%s", configs)
	}
}

func decommission(brokers string, more ...string) []string {
	return append([]string{"decommission", "--broker", brokers, "--stop-cmd", "labnode stop", "--execute", "--yes"}, more...)
}

// decommissionWithNewTopic creates a topic while a broker drains, and returns the run's output.
func (l *lab) decommissionWithNewTopic(broker string) string {
	l.Helper()
	run := l.begin(decommission(broker, "--throttle", "300kB/s")...)
	l.awaitMoves()
	l.createTopic("late", 12, 3, 0)
	l.kops(0, "reassign", "throttle", "--rate", "100MB/s", "--execute", "--yes")
	output := run.exits(0)
	l.wantGone(broker)
	return output
}

func TestDecommissionOnKafka(t *testing.T) {
	shared := newLab(t, kafkalab.Options{Brokers: 7, Properties: shortQuotaWindow})
	shared.createTopic("orders", 14, 3, 56, "min.insync.replicas=2")
	verifyWrites := shared.underLoad()

	t.Run("an impossible removal is refused", func(t *testing.T) {
		l := shared.in(t)
		before := l.tool("topics", "--describe")
		if l.wantText(l.kops(3, decommission("3,4,5,6,7")...), "cannot be placed", "orders"); l.tool("topics", "--describe") != before {
			t.Error("the refusal changed the cluster")
		}
	})

	t.Run("a demotion and a drain can be undone", func(t *testing.T) {
		l := shared.in(t)
		before := l.placement()
		l.kops(0, "elect-leaders", "--away-from", "7", "--execute", "--yes")
		if described := l.tool("topics", "--describe"); strings.Contains(described, "Leader: 7") {
			t.Errorf("broker 7 still leads:\n%s", described)
		}
		l.kops(0, "runs", "undo", "--execute", "--yes")
		l.kops(0, "decommission", "--broker", "7", "--drain-only", "--execute", "--yes")
		l.kops(0, "runs", "undo", "--execute", "--yes")
		after := l.placement()
		for partition, replicas := range before {
			if after[partition] != replicas {
				t.Errorf("%s is on %s, and was on %s", partition, after[partition], replicas)
			}
		}
		if configs := l.configs(); strings.Contains(configs, "cordoned") {
			t.Errorf("the undo left %s", configs)
		}
	})

	t.Run("a topic is created mid-drain", func(t *testing.T) {
		l := shared.in(t)
		l.wantText(l.decommissionWithNewTopic("7"), "Broker 7 is empty.* stopped")
	})

	t.Run("two leave together, with kill -9 in each stage", func(t *testing.T) {
		l := shared.in(t)
		// The hook waits, so that it is sure to outlive the process that began it.
		hook := `echo "$KOPS_NODE_ID" >>stops; until [ -e go ]; do sleep 0.05; done; labnode stop`
		args := []string{"decommission", "--broker", "5,6", "--stop-cmd", hook, "--execute", "--yes"}
		l.env = append(l.env, "KOPS_STATE_DIR=crashes")
		steps := []string{"hand-off-order", "hand-off-elect", "cordon", "drain", "prove-empty", "elect", "stop-5", "stop-6", "(unregister|check-again)"}
		for _, step := range steps {
			if step == "cordon" && !testsAtLeast("4.3") {
				continue
			}
			if step == "stop-6" {
				l.write("go", "")
			}
			acted := regexp.MustCompile(`"type":"(intent|step-done)","time":"[^"]+","step":"` + step + `"`)
			l.begin(args...).crashWhen(func() bool { return acted.MatchString(l.journalIn("crashes")) })
			args = []string{"runs", "resume", "--yes"}
		}
		l.kops(0, args...)
		if l.wantGone("5", "6"); l.read("stops") != "5\n6\n" {
			t.Errorf("the hook ran for %q", l.read("stops"))
		}
	})

	t.Run("a dead broker", func(t *testing.T) {
		l := shared.in(t)
		l.must(l.Kill(t.Context(), 4))
		l.eventually("broker 4 to be fenced", func() bool {
			return strings.Contains(l.tool("topics", "--describe", "--under-replicated-partitions"), "orders")
		})
		// The last kill -9 may have come between the end of that run and its release of the lock.
		l.eventually("the lock to be free", func() bool {
			dryRun := l.begin("decommission", "--broker", "4")
			<-dryRun.ended
			return !strings.Contains(dryRun.text(), "[locked]")
		})
		var waiver []string
		if !testsAtLeast("4.0") { // no broker tells the address of a dead one before that
			l.wantText(oneLine(l.kops(3, "decommission", "--broker", "4")), "its address is unknown", "--waive stop-unconfirmed:4")
			waiver = []string{"--waive", "stop-unconfirmed:4"}
		}
		l.kops(0, decommission("4", waiver...)...)
		l.wantGone("4")
	})
	verifyWrites()
}

func TestDecommissionWithoutCordonOnKafka(t *testing.T) {
	l := newLab(t, kafkalab.Options{Version: "4.0.2", Brokers: 5, Combined: true, Controllers: 4, DynamicQuorum: true, Properties: shortQuotaWindow})
	l.createTopic("orders", 10, 3, 40, "min.insync.replicas=2")
	verifyWrites := l.underLoad()
	l.wantText(l.decommissionWithNewTopic("4"), `late-\d+ will go from`, "Leave the controller quorum")
	if status := l.tool("metadata-quorum", "describe", "--status"); strings.Count(regexp.MustCompile(`CurrentVoters:.*`).FindString(status), `"id"`) != 3 {
		t.Errorf("want three voters:\n%s", status)
	}
	l.wantText(l.kops(3, decommission("3")...), `\[quorum-tolerance\]`)

	// With no hook and nobody to ask, the run waits for the operator.
	l.wantText(l.kops(4, "decommission", "--broker", "5", "--execute", "--yes"), "it is now safe to stop broker 5", "kops runs resume")
	l.must(l.Stop(t.Context(), 5))
	l.kops(0, "runs", "resume", "--yes")
	l.wantGone("5")
	verifyWrites()
}

func TestUncleanElectionOnKafka(t *testing.T) {
	l := newLab(t, kafkalab.Options{Brokers: 2})
	l.tool("topics", "--create", "--topic", "orders", "--replica-assignment", "1:2")
	l.must(l.Stop(t.Context(), 2))
	l.must(l.Fill(t.Context(), "orders", 1))
	l.must(l.Stop(t.Context(), 1))
	l.must(l.Start(t.Context(), 2))
	l.wantText(oneLine(l.kops(3, "decommission", "--broker", "1")), "orders-0 is offline, and its only current copy is on broker 1")
	l.kops(0, "elect-leaders", "--unclean", "orders-0", "--execute", "--yes", "--confirm", "orders")
	l.wantText(l.tool("topics", "--describe"), "Leader: 2")
}
