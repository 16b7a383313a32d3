//go:build kafka

package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"kops/scripts/lab/kafkalab"
)

const (
	countedStop = `echo "$KOPS_NODE_ID" >>stops; labnode stop`
	installHook = `labnode install "$KOPS_TARGET_VERSION"`
)

var goAhead = []string{"--settle", "500ms", "--execute", "--yes"}

func roll(version, startHook string, more ...string) []string {
	hooks := []string{"--install-cmd", installHook, "--stop-cmd", countedStop, "--start-cmd", startHook}
	return slices.Concat([]string{"upgrade", "roll", "--to", version}, hooks, goAhead, more)
}

// stops returns the nodes that countedStop has stopped since the last call.
func (l *lab) stops() []string {
	stops := strings.Fields(l.read("stops"))
	l.must(os.Remove(l.path("stops")))
	return stops
}

func TestUpgradeOnKafka(t *testing.T) {
	shared := newLab(t, kafkalab.Options{Version: "4.0.2", Brokers: 3, Controllers: 3})
	shared.createTopic("orders", 6, 3, 6, "min.insync.replicas=2")
	verifyWrites := shared.underLoad()

	t.Run("a hook that exits 0 and does nothing is caught", func(t *testing.T) {
		l := shared.in(t)
		restart := slices.Concat([]string{"restart", "--restart-cmd", "true", "--stall-timeout", "2s"}, goAhead)
		l.wantText(l.kops(1, restart...), "exited with 0, but broker 1 did not go down")
		l.wantText(l.kops(4, "runs", "resume", "--yes"), "Was it restarted")
		l.kops(0, "runs", "abort", "--execute", "--yes")
	})

	t.Run("it goes back after a canary that fails to start", func(t *testing.T) {
		l := shared.in(t)
		l.wantText(l.kops(1, roll("4.3.1", "echo bad config; exit 1", "--canary")...), "start hook of broker 1 failed.*bad config", "broker 1 is down")
		l.wantText(l.kops(3, roll("4.0.2", "labnode start", "--gate-cmd", "false")...), `\[gate-closed\]`)
		if runs := l.kops(0, "runs", "list"); strings.Contains(oneLine(runs), "aborted Roll") {
			t.Errorf("the refused roll closed the halted one:\n%s", runs)
		}
		l.wantText(l.kops(0, roll("4.0.2", "labnode start")...), "This takes over run", "No upgrade is under way")
		if stops := l.stops(); !slices.Equal(stops, []string{"1", "1"}) {
			t.Errorf("stopped %v", stops)
		}
	})

	t.Run("4.0 goes to 4.3, through a crash and the death of a second broker", func(t *testing.T) {
		l := shared.in(t)
		l.env = append(l.env, "KOPS_STATE_DIR=upgrade")
		l.begin(roll("4.3.1", "labnode start", "--canary")...).crashWhen(func() bool { return strings.Contains(l.journalIn("upgrade"), "stop-node") })
		l.wantText(l.kops(4, "runs", "resume", "--yes"), "the canary runs 4.3.1")
		l.wantText(l.kops(3, "upgrade", "finalize", "--execute", "--yes", "--confirm", "4.3"), "broker 2 runs release 4.0")

		l.must(l.Stop(t.Context(), 3))
		resumed := l.begin("runs", "resume", "--yes")
		resumed.prints("Paused")
		l.must(l.Start(t.Context(), 3))
		l.wantText(resumed.exits(0), "Phase 1 is done")
		stops := l.stops()
		if slices.Sort(stops); !slices.Equal(stops, []string{"1", "100", "101", "102", "2", "3"}) {
			t.Errorf("stopped %v", stops)
		}

		l.wantText(l.tool("features", "describe"), `metadata.version.*FinalizedVersionLevel: 4.0-IV3`)
		l.kops(0, "upgrade", "finalize")
		l.wantText(l.kops(3, "upgrade", "finalize", "--feature", "group.version=99"), `\[finalize-rejected\]`)
		l.wantText(l.tool("features", "describe"), `metadata.version.*FinalizedVersionLevel: 4.0-IV3`)
		l.kops(0, "upgrade", "finalize", "--execute", "--yes", "--confirm", "4.3")
		l.wantText(l.tool("features", "describe"), `metadata.version.*FinalizedVersionLevel: 4.3-IV0`, `share.version.*FinalizedVersionLevel: 0`)
	})
	verifyWrites()
}

func TestZooKeeperUpgradeOnKafka(t *testing.T) {
	l := newLab(t, kafkalab.Options{Version: "3.8.1", ZooKeeper: true, MetadataVersion: "3.8", Brokers: 3})
	l.createTopic("orders", 6, 3, 6, "min.insync.replicas=2")
	verifyWrites := l.underLoad()
	l.wantText(l.kops(0, "upgrade", "status"), `uses ZooKeeper`, `1 +broker +up +3.8 +protocol 3.8, pinned`)
	l.wantText(l.kops(0, roll("3.9.1", "labnode start")...), "Phase 1 is done")
	l.kops(0, slices.Concat([]string{
		"upgrade", "finalize", "--confirm", "3.9", "--restart-cmd", "labnode stop && labnode start",
		"--protocol-cmd", `labnode pin inter.broker.protocol.version "$KOPS_TARGET_VERSION"`,
	}, goAhead)...)
	for _, broker := range []string{"1", "2", "3"} {
		l.wantText(l.tool("configs", "--describe", "--all", "--broker", broker), `STATIC_BROKER_CONFIG:inter.broker.protocol.version=3.9`)
	}
	verifyWrites()
}

func TestRestartByRackOnKafka(t *testing.T) {
	options := kafkalab.Options{Brokers: 6, Racks: 3}
	if !underTest.ZooKeeper {
		options.Combined, options.Controllers = true, 3
	}
	l := newLab(t, options)
	l.createTopic("orders", 12, 3, 6, "min.insync.replicas=2")
	verifyWrites := l.underLoad()
	l.write("closed", "")
	args := slices.Concat([]string{
		"restart", "--parallel", "rack", "--restart-cmd", "labnode stop && labnode start",
		"--gate-cmd", "! ls closed", "--notify-cmd", "cat >>notices; exit 1",
	}, goAhead)
	l.wantText(l.kops(3, args...), `the gate says no.*closed`)
	l.must(os.Remove(l.path("closed")))
	l.kops(0, args...)
	if rounds := strings.Count(l.journalIn("state"), `"actions":[{"stop-node"`); rounds != 3 {
		t.Errorf("it took %d rounds", rounds)
	}
	l.wantText(l.read("notices"), `^\{"event":"start".*\n(.*\n)*\{"event":"finish".*\n$`)
	if report := l.kops(0, "check"); strings.Contains(report, "leader-not-preferred") {
		t.Errorf("leaders were not restored:\n%s", report)
	}
	verifyWrites()
}
