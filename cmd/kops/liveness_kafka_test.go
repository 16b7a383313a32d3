//go:build kafka

package main

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"kops/ops"
	"kops/scripts/lab/kafkalab"
)

// quorumMembers returns the leader and the followers, as Kafka's tool lists them.
func (l *lab) quorumMembers() (leader int, followers []int) {
	l.Helper()
	described := l.tool("metadata-quorum", "describe", "--replication")
	for _, row := range regexp.MustCompile(`(?m)^(\d+)\s.*\s(Leader|Follower)\s*$`).FindAllStringSubmatch(described, -1) {
		id, _ := strconv.Atoi(row[1])
		if row[2] == "Leader" {
			leader = id
		} else {
			followers = append(followers, id)
		}
	}
	slices.Sort(followers)
	return leader, followers
}

func (l *lab) hasProcess(id int) bool {
	l.Helper()
	nodes, err := l.Status()
	l.must(err)
	return slices.ContainsFunc(nodes, func(node kafkalab.NodeStatus) bool { return node.ID == id && node.PID != 0 })
}

func (l *lab) awaitAllControllers() {
	l.Helper()
	l.eventually("three controllers to be caught up", func() bool {
		check := l.begin("check")
		<-check.ended
		return strings.Contains(check.text(), "3 of 3 controllers")
	})
}

func TestAControllerThatHasJustFailedOnKafka(t *testing.T) {
	if underTest.ZooKeeper || !testsAtLeast("3.3") {
		t.Skip("this Kafka has no tool that describes the quorum")
	}
	l := newLab(t, kafkalab.Options{Brokers: 1, Controllers: 3})
	l.awaitAllControllers()
	_, followers := l.quorumMembers()
	restart := []string{"restart", "--brokers", strconv.Itoa(followers[1]), "--stop-cmd", "labnode stop", "--start-cmd", "labnode start", "--settle", "0s"}

	l.must(l.Freeze(followers[0]))
	l.wantText(l.kops(3, restart...), `\[no-quorum\]`)
	l.must(l.Thaw(followers[0]))
	l.awaitAllControllers()

	// The gate is asked once before the run, and once more just before the last read.
	_, followers = l.quorumMembers()
	restart[2] = strconv.Itoa(followers[1])
	gate := "if [ -e asked ] && [ ! -e killed ]; then touch killed; KOPS_NODE_ID=" + strconv.Itoa(followers[0]) + " labnode kill; fi; touch asked"
	run := l.begin(append(restart, "--gate-cmd", gate, "--execute", "--yes")...)
	run.prints(`caught up without|stop controller \d+\n`)
	if strings.Contains(l.journalIn("state"), "stop-node") || !l.hasProcess(followers[1]) {
		t.Fatalf("a second controller was stopped:\n%s", run.text())
	}
	l.createTopic("the-quorum-still-works", 1, 1, 0)
	l.must(l.Start(t.Context(), followers[0]))
	run.exits(0)

	// With no controller to answer, the refusal must say how to get the quorum back.
	leader, followers := l.quorumMembers()
	l.must(l.Kill(t.Context(), leader))
	l.must(l.Kill(t.Context(), followers[0]))
	restart[2] = strconv.Itoa(leader)
	l.wantText(oneLine(l.kops(3, restart...)), "start the dead controllers yourself")
}

func TestAFrozenBrokerOnKafka(t *testing.T) {
	shared := newLab(t, kafkalab.Options{Brokers: 4, Properties: shortQuotaWindow})
	shared.env = append(shared.env, "KOPS_BOOTSTRAP_SERVER="+shared.Address(1))
	shared.createTopic("orders", 4, 3, 12)
	awaitFencing := func(l *lab, id int) {
		l.eventually("the broker to be fenced", func() bool {
			check := l.begin("check")
			<-check.ended
			return strings.Contains(check.text(), "broker "+strconv.Itoa(id)+" is down")
		})
	}

	t.Run("check does not blame its address", func(t *testing.T) {
		if underTest.ZooKeeper {
			t.Skip("the frozen broker may be the controller")
		}
		l := shared.in(t)
		l.must(l.Freeze(3))
		defer func() { l.must(l.Thaw(3)) }()
		output := l.kops(3, "check")
		awaitFencing(l, 3)
		if strings.Contains(output, "advertised.listeners") {
			t.Errorf("check says:\n%s", output)
		}
		if testsAtLeast("4.0") { // no broker tells the address of a fenced one before that
			l.wantText(output, "frozen")
			l.wantText(l.kops(3, "check"), "it has not stopped", "frozen")
		}
	})

	t.Run("a freeze is no restart", func(t *testing.T) {
		l := shared.in(t)
		l.kops(0, "check", "--wait", "1m")
		l.env = append(l.env, "KOPS_STATE_DIR=restart")
		run := l.begin("restart", "--brokers", "3", "--restart-cmd", "touch restarted", "--settle", "0s", "--execute", "--yes")
		l.eventually("the hook to run", func() bool {
			_, err := os.Stat(l.path("restarted"))
			return err == nil
		})
		l.must(l.Freeze(3))
		awaitFencing(l, 3)
		l.eventually("Kafka's tool to show it", func() bool {
			return strings.Contains(l.tool("topics", "--bootstrap-server", l.Address(1), "--describe", "--under-replicated-partitions"), "orders")
		})
		l.must(l.Thaw(3))
		l.wantText(run.exits(4), "did not see broker 3 go down")
		l.kops(0, "runs", "abort", "--execute", "--yes")
	})

	t.Run("nor is a warning beside the boot id", func(t *testing.T) {
		l := shared.in(t)
		l.kops(0, "check", "--wait", "1m")
		l.env = append(l.env, "KOPS_STATE_DIR=boot-id", `KOPS_BOOT_ID_CMD=echo same; echo "warning in $KOPS_HOOK" >&2`)
		output := l.kops(1, "restart", "--brokers", "3", "--restart-cmd", "true", "--settle", "0s", "--stall-timeout", "8s", "--execute", "--yes")
		l.wantText(output, "broker 3 did not go down")
		l.kops(0, "runs", "abort", "--execute", "--yes")
	})

	t.Run("it is stopped before it is unregistered", func(t *testing.T) {
		l := shared.in(t)
		l.kops(0, "check", "--wait", "1m")
		args := []string{"decommission", "--broker", "4", "--stop-cmd", "test -e reachable && labnode kill", "--throttle", "2MB/s", "--execute", "--yes"}
		run := l.begin(args...)
		l.awaitMoves()
		l.must(l.Freeze(4))
		l.wantText(run.exits(3), `\[stop-unconfirmed\]`, "--waive stop-unconfirmed:4")
		if testsAtLeast("4.0") {
			l.wantText(l.tool("cluster", "list-endpoints", "--bootstrap-server", l.Address(1), "--include-fenced-brokers"), `(?m)^4\s`)
		}
		l.write("reachable", "")
		l.wantText(l.kops(0, "runs", "resume", "--yes"), "Broker 4 is empty.* stopped")
		if l.hasProcess(4) {
			t.Fatal("broker 4 is still there")
		}
		l.wantGone("4")
	})
}

func TestAVoterThatAutoJoinsOnKafka(t *testing.T) {
	l := newLab(t, kafkalab.Options{
		Version: "4.4.0", Brokers: 4, Controllers: 4, Combined: true, DynamicQuorum: true, Properties: map[string]string{ops.AutoJoinKey: "true"},
	})
	l.createTopic("orders", 4, 3, 0)
	l.kops(0, "check", "--wait", "1m")
	// A removed voter joins again within 2 seconds, and a real stop can take longer than that to begin.
	output := l.kops(0, "decommission", "--broker", "4", "--stop-cmd", "sleep 3; labnode stop", "--execute", "--yes")
	leader, followers := l.quorumMembers()
	voters := slices.Concat(followers, []int{leader})
	if len(voters) != 3 || slices.Contains(voters, 4) {
		t.Errorf("the voters are %v after:\n%s", voters, output)
	}
	l.wantGone("4")
	controllers := l.tool("cluster", "list-endpoints", "--bootstrap-controller", l.ListenerAddress(leader, "CONTROLLER"))
	l.wantText(controllers, `(?m)^1\s`)
	if regexp.MustCompile(`(?m)^4\s`).MatchString(controllers) {
		t.Errorf("controller 4 is still registered:\n%s", controllers)
	}
}
