//go:build kafka

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kops/scripts/lab/kafkalab"
)

func execute(plan string, more ...string) []string {
	return append([]string{"reassign", "execute", "--plan", plan, "--yes"}, more...)
}

func (l *lab) wantConfigs(want string, topics ...string) {
	l.Helper()
	if got := l.configs(topics...); got != want {
		l.Fatalf("the configs are\n%s\nwant\n%s", got, want)
	}
}

// describeDirs returns what Kafka's tool says of a topic's logs on a broker.
func (l *lab) describeDirs(topic, broker string) string {
	return l.tool("log-dirs", "--describe", "--topic-list", topic, "--broker-list", broker)
}

// planDiskMove writes TOPIC.json, which moves the topic's one replica to the other directory of its broker.
func (l *lab) planDiskMove(topic string, broker int) (plan, target string) {
	nodes, err := l.Status()
	l.must(err)
	dirs := nodes[slices.IndexFunc(nodes, func(node kafkalab.NodeStatus) bool { return node.ID == broker })].LogDirs
	target = dirs[0]
	if holdsLog(dirs[0], topic) {
		target = dirs[1]
	}
	l.write(topic+".json", fmt.Sprintf(`{"partitions":[{"topic":%q,"partition":0,"replicas":[%d],"log_dirs":[%q]}]}`, topic, broker, target))
	return topic + ".json", target
}

func holdsLog(dir, topic string) bool {
	_, err := os.Stat(filepath.Join(dir, topic+"-0"))
	return err == nil
}

func (l *lab) awaitFutureReplica(topic, broker string) {
	l.Helper()
	l.eventually("a future replica", func() bool { return strings.Contains(l.describeDirs(topic, broker), `"isFuture":true`) })
}

func TestMoveGuardsOnKafka(t *testing.T) {
	shared := newLab(t, kafkalab.Options{Brokers: 4, LogDirs: 2, Properties: shortQuotaWindow})
	hasOffsetsTopic := func(l *lab) bool { return strings.Contains(l.tool("topics", "--list"), "__consumer_offsets") }

	t.Run("the lock creates no topic for a refused run, and none on a drained broker", func(t *testing.T) {
		l := shared.in(t)
		l.createOn("first", "4:1:2", 1)
		l.kops(0, "reassign", "generate", "--drain", "4", "--out", "drain.json")
		// The gate is asked after the dry run and the lock, so the cluster fails between the two preflights.
		l.wantText(l.kops(3, execute("drain.json", "--gate-cmd", "false")...), "Refused. Nothing was changed")
		if hasOffsetsTopic(l) {
			t.Fatal("a refused run created the offsets topic")
		}
		l.wantText(l.kops(0, execute("drain.json")...), `\[creates-offsets-topic\]`)
		placement := l.placement()
		for partition, replicas := range placement {
			if strings.Contains(replicas, "4") {
				t.Errorf("%s is on %s", partition, replicas)
			}
		}
		l.wantText(l.tool("topics", "--describe", "--topic", "__consumer_offsets"),
			"ReplicationFactor: 3", "cleanup.policy=compact", "compression.type=producer")
		l.wantText(l.tool("console-consumer", "--topic", "first", "--group", "reader", "--from-beginning", "--max-messages", "1"), ".")
		l.wantText(l.tool("consumer-groups", "--describe", "--group", "reader"), `reader +first +0 +1 `)
	})

	t.Run("a move that would stop writes is refused", func(t *testing.T) {
		l := shared.in(t)
		if !testsAtLeast("3.7") {
			l.createOn("short", "1", 0, "min.insync.replicas=2")
			l.wantText(l.kops(3, "check"), "short-0 has 1 replica, and needs 2 in sync")
			l.tool("topics", "--delete", "--topic", "short")
			return
		}
		l.createOn("solo", "1", 12, "min.insync.replicas=2")
		plan := l.planMove("solo", "2")
		l.wantText(l.kops(3, execute(plan, "--dry-run")...), `\[move-stops-writes\]`, "config set --topic solo min.insync.replicas=1")
		writer, err := l.StartWriter(t.Context(), "solo")
		l.must(err)
		defer writer.Stop()

		run := l.begin(execute(plan, "--throttle", "1MB/s", "--waive", "move-stops-writes")...)
		l.eventually("Kafka to refuse writes", func() bool { return writer.Stats().NotEnoughReplicas > 0 })
		l.wantText(l.kops(3, "check"), "solo-0 has 1 in sync and needs 2")
		l.kops(0, "config", "set", "--topic", "solo", "min.insync.replicas=1", "--execute", "--yes")
		l.kops(0, "reassign", "throttle", "--rate", "100MB/s", "--execute", "--yes")
		run.exits(0)

		refused := writer.Stats().NotEnoughReplicas
		l.kops(0, execute(l.planMove("solo", "3"))...)
		if stats := writer.Stop(); stats.NotEnoughReplicas > refused {
			t.Errorf("with min ISR 1, the writer saw %+v", stats)
		}
	})

	t.Run("a default throttle is not taken for someone's change", func(t *testing.T) {
		l := shared.in(t)
		rates := "leader.replication.throttled.rate=30000000,follower.replication.throttled.rate=30000000"
		l.tool("configs", "--alter", "--broker-defaults", "--add-config", rates)
		l.createOn("empty", "1:2:3", 0)
		for i := range 30 {
			plan := l.planMove("empty", []string{"1,2,4", "1,2,3"}[i%2])
			if text := l.kops(0, execute(plan, "--throttle", "2MB/s")...); strings.Contains(text, "throttle-changed") {
				t.Fatal(text)
			}
		}
		l.tool("configs", "--alter", "--broker-defaults", "--delete-config", "leader.replication.throttled.rate,follower.replication.throttled.rate")
	})

	t.Run("a disk move is in flight until it is seen to end", func(t *testing.T) {
		l := shared.in(t)
		l.createOn("disk", "4", 40)
		before := l.configs("disk")
		plan, target := l.planDiskMove("disk", 4)
		run := l.begin(execute(plan, "--throttle", "1MB/s")...)
		l.awaitFutureReplica("disk", "4")
		l.must(run.Process.Signal(syscall.SIGTERM))
		run.exits(4)
		l.wantText(l.kops(0, "reassign", "list"), `disk-0 +4 +4 \(.* on broker 4\).* 1.0 MB/s`)
		l.wantText(l.kops(0, "check"), `\[moves-in-progress\]`)
		l.wantText(l.kops(3, "reassign", "throttle", "--clear"), `\[throttle-in-use\]`)
		l.wantText(l.kops(3, "restart", "--brokers", "1"), `\[foreign-moves\]`)
		l.kops(0, "runs", "abort", "--execute", "--yes")
		if logs := l.describeDirs("disk", "4"); strings.Contains(logs, `"isFuture":true`) || holdsLog(target, "disk") {
			t.Fatalf("after the abort, the logs are %s", logs)
		}
		l.wantConfigs(before, "disk")

		run = l.begin(execute(plan, "--throttle", "1MB/s")...)
		l.awaitFutureReplica("disk", "4")
		l.must(l.Stop(t.Context(), 4))
		run.prints(`\[target-down\]`)
		l.wantText(l.kops(1, "reassign", "verify", "--plan", plan), "may not be in .* on broker 4, which is down")
		l.must(l.Start(t.Context(), 4))
		l.awaitFutureReplica("disk", "4")
		l.kops(0, "reassign", "throttle", "--rate", "100MB/s", "--execute", "--yes", "--state-dir", "elsewhere")
		run.exits(0)
		if !holdsLog(target, "disk") {
			t.Errorf("the log is not in %s", target)
		}
		l.wantConfigs(before, "disk")
	})

	t.Run("two operators leave no throttle", func(t *testing.T) {
		l := shared.in(t)
		l.createOn("ours", "1:2", 8)
		l.createOn("theirs", "1:2", 40)
		before := l.configs("ours", "theirs")
		first := l.begin(execute(l.planMove("ours", "1,3"), "--throttle", "1MB/s")...)
		l.awaitMoves()
		l.must(first.Process.Signal(syscall.SIGSTOP))
		l.eventually("the lock to lapse", func() bool { return !strings.Contains(l.kops(0, "reassign", "list"), "has held the lock") })
		l.awaitTopic("ours", `Replicas: 1,3\s`)
		second := l.begin(execute(l.planMove("theirs", "1,3"), "--throttle", "4MB/s", "--waive", "leftover-throttle", "--state-dir", "second")...)
		l.eventually("the second move", func() bool { return strings.Contains(l.journalIn("second"), `{"move":`) })
		l.must(first.Process.Signal(syscall.SIGCONT))
		second.exits(0)
		first.exits(0)
		l.wantConfigs(before, "ours", "theirs")
	})

	t.Run("leftover throttles do not become the next run's baseline", func(t *testing.T) {
		l := shared.in(t)
		l.createOn("left", "1:2", 0)
		before := l.configs("left")
		l.tool("reassign-partitions", "--execute", "--throttle", "1000000", "--reassignment-json-file", l.path(l.planMove("left", "1,3")))
		l.awaitTopic("left", `Replicas: 1,3\s`)
		plan := l.planMove("left", "1,2")
		l.wantText(l.kops(3, execute(plan)...), `\[leftover-throttle\]`, "reassign throttle --clear")
		l.kops(0, "reassign", "throttle", "--clear", "--execute", "--yes")
		l.kops(0, execute(plan)...)
		l.wantConfigs(before, "left")
	})

	t.Run("a move that ends below min ISR, with a throttle left, says so", func(t *testing.T) {
		if !testsAtLeast("4.3") {
			t.Skip("an older controller waits for every replica")
		}
		l := shared.in(t)
		l.createOn("strict", "1:4", 20, "min.insync.replicas=2")
		run := l.begin(execute(l.planMove("strict", "3,4"), "--throttle", "1MB/s")...)
		l.awaitMoves()
		l.must(l.Stop(t.Context(), 4))
		l.kops(0, "reassign", "throttle", "--rate", "100MB/s", "--execute", "--yes", "--state-dir", "elsewhere")
		l.wantText(run.exits(4), `\[throttle-left\]`, "Left behind: a throttle of .* on broker 4")
		l.awaitTopic("strict", `Replicas: 3,4\s+Isr: 3\s`)
		l.wantText(l.kops(0, "runs", "resume", "--yes", "--waive", "throttle-left"), "strict-0 has 1 in sync and needs 2", "Done", "less healthy")
	})
}
