//go:build kafka

package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"kops/ops"
	"kops/scripts/lab/kafkalab"
)

func finalizeAt(release string, more ...string) []string {
	return slices.Concat([]string{"upgrade", "finalize", "--to", release, "--execute", "--yes", "--confirm", release}, more)
}

// oneLine undoes the wrapping of kops's output.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// reinstall restarts nodes with a change, one at a time.
func (l *lab) reinstall(change kafkalab.Change, ids ...int) {
	l.Helper()
	for _, id := range ids {
		l.must(l.Configure(l.Context(), id, change))
		l.must(l.Stop(l.Context(), id))
		l.must(l.Start(l.Context(), id))
	}
}

func (l *lab) awaitFinalized(feature, level string) {
	l.Helper()
	wanted := regexp.MustCompile(regexp.QuoteMeta(feature) + `.*FinalizedVersionLevel: ` + level)
	l.eventually(feature+" at "+level, func() bool { return wanted.MatchString(l.tool("features", "describe")) })
}

func (l *lab) standbyControllers() []int {
	l.Helper()
	leader := regexp.MustCompile(`LeaderId:\s+(\d+)`).FindStringSubmatch(l.tool("metadata-quorum", "describe", "--status"))[1]
	return slices.DeleteFunc([]int{100, 101, 102}, func(id int) bool { return strconv.Itoa(id) == leader })
}

func TestFinalizeWithUnknownControllersOnKafka(t *testing.T) {
	l := newLab(t, kafkalab.Options{
		Version: "4.3.1", MetadataVersion: "3.6", Brokers: 1, Controllers: 3,
		Listeners: []kafkalab.Listener{{Name: "LOGIN", Protocol: "SASL_PLAINTEXT"}},
		Properties: map[string]string{
			"listener.name.login.sasl.enabled.mechanisms": "PLAIN",
			"listener.name.login.plain.sasl.jaas.config":  fmt.Sprintf(`%s user_admin="%s";`, plainLogin, planted),

			"listener.security.protocol.map":                   "PLAINTEXT:PLAINTEXT,LOGIN:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
			"sasl.mechanism.controller.protocol":               "PLAIN",
			"listener.name.controller.sasl.enabled.mechanisms": "PLAIN",
			"listener.name.controller.plain.sasl.jaas.config":  plainLogin + ` username="admin" password="quorum" user_admin="quorum";`,
		},
	})
	l.write("login.properties", "security.protocol=SASL_PLAINTEXT\n"+passwordLogin("PLAIN", plainLogin, planted))
	l.write("controller.properties", "security.protocol=SASL_PLAINTEXT\n"+passwordLogin("PLAIN", plainLogin, "quorum"))
	l.env = append(l.env, "KOPS_BOOTSTRAP_SERVER="+l.ListenerAddress(1, "LOGIN"), "KOPS_COMMAND_CONFIG=login.properties")
	standbys := l.standbyControllers()
	l.reinstall(kafkalab.Change{Version: "4.0.2"}, standbys...)
	l.kops(0, "check", "--wait", "1m")

	l.wantText(oneLine(l.kops(3, finalizeAt("4.3")...)), `\[release-unknown\]`, fmt.Sprintf("controller %d does not tell its release", standbys[0]))
	l.wantText(oneLine(l.kops(0, "upgrade", "status")), "The phase is unclear", "Next: kops upgrade status --bootstrap-controller")

	// Another name for the address stands for a tunnel, which only the controller's own word ties to the cluster.
	tunnel := strings.Replace(l.Address(100), "127.0.0.1", "localhost", 1)
	controllers := []string{"--bootstrap-controller", tunnel, "--controller-config", "controller.properties"}
	l.wantText(l.kops(3, finalizeAt("4.3", controllers...)...), fmt.Sprintf("controller %d runs release 4.0, not 4.3", standbys[0]))
	// With no file of its own, the controller is sent no login at all, and so not the brokers'.
	l.wantText(oneLine(l.kops(3, finalizeAt("4.3", "--bootstrap-controller", tunnel)...)), "expects a SASL login")
	l.awaitFinalized("metadata.version", "3.6")

	l.reinstall(kafkalab.Change{Version: "4.3.1"}, standbys...)
	l.kops(0, "check", "--wait", "1m")
	l.env = append(l.env, "KOPS_BOOTSTRAP_CONTROLLER="+tunnel, "KOPS_CONTROLLER_CONFIG=controller.properties")
	l.eventually("phase 1 to be done", func() bool { return strings.Contains(l.kops(0, "upgrade", "status"), "Phase 1 is done") })
	l.kops(0, finalizeAt("4.3")...)
	l.awaitFinalized("metadata.version", "4.3")
	l.eventually("the controllers to be known by their cluster id", func() bool {
		return strings.Contains(l.kops(0, "upgrade", "status"), "No upgrade is under way")
	})
	statuses, err := l.Status()
	l.must(err)
	if slices.ContainsFunc(statuses, func(node kafkalab.NodeStatus) bool { return node.PID == 0 }) {
		t.Errorf("a node has died: %+v", statuses)
	}
}

func TestFeaturesOnKafka(t *testing.T) {
	shared := newLab(t, kafkalab.Options{Version: "4.3.1", MetadataVersion: "4.0", Brokers: 2})
	shared.createTopic("orders", 1, 2, 0)

	t.Run("a feature keeps the cluster from going back", func(t *testing.T) {
		l := shared.in(t)
		l.tool("features", "upgrade", "--feature", "share.version=1")
		l.awaitFinalized("share.version", "1")
		back := []string{"upgrade", "roll", "--to", "4.0", "--restart-cmd", "true", "--waive", "outage"}
		l.wantText(oneLine(l.kops(3, back...)), `share.version=1, which needs Kafka 4.1`, `downgrade --feature share.version=0`)
		l.wantText(l.kops(0, "upgrade", "status"), `can still go back: kops upgrade roll --to 4.1`, `streams.version=1`)
		l.tool("features", "downgrade", "--feature", "share.version=0")
		l.awaitFinalized("share.version", "0")
		l.kops(0, back...)
	})

	t.Run("enabling ELR keeps min ISR", func(t *testing.T) {
		l := shared.in(t)
		l.must(l.Configure(t.Context(), 2, kafkalab.Change{Properties: map[string]string{ops.MinISRKey: "2"}}))
		l.reinstall(kafkalab.Change{}, 2)
		l.kops(0, "check", "--wait", "1m")
		enable := finalizeAt("4.0", "--feature", ops.ELRVersion+"=1")
		l.wantText(oneLine(l.kops(3, enable...)), `\[min-isr-differs\]`, "broker 1 has min ISR 1, and would get 2")

		// Kafka deletes this value, and ignores the one in broker 2's file.
		l.kops(0, "config", "set", "--broker", "1", "min.insync.replicas=2", "--execute", "--yes")
		l.env = append(l.env, "KOPS_STATE_DIR=elr")
		l.begin(enable...).crashWhen(func() bool { return strings.Contains(l.journalIn("elr"), `"set-config"`) })
		if !strings.Contains(l.journalIn("elr"), `"ended"`) {
			l.kops(0, "runs", "resume", "--yes", "--confirm", "4.0")
		}
		l.awaitFinalized(ops.ELRVersion, "1")
		l.wantText(l.tool("configs", "--describe", "--all", "--topic", "orders"), `min.insync.replicas=2 .*DYNAMIC_DEFAULT_BROKER_CONFIG`)
		l.wantText(oneLine(l.kops(2, "runs", "undo", "--execute", "--yes")), "ELR needs the default")
	})

	t.Run("--all-features leaves nothing for Kafka's --release-version", func(t *testing.T) {
		l := shared.in(t)
		l.wantText(oneLine(l.kops(0, finalizeAt("4.3", "--all-features")...)), "kraft.version goes to level 1.*can never lower it")
		levels := func() []string {
			return regexp.MustCompile(`FinalizedVersionLevel: \S+`).FindAllString(l.tool("features", "describe"), -1)
		}
		l.awaitFinalized("kraft.version", "1")
		l.awaitFinalized("metadata.version", "4.3")
		ours := levels()
		l.tool("features", "upgrade", "--release-version", "4.3")
		if theirs := levels(); !slices.Equal(ours, theirs) {
			t.Errorf("kops left %v, and Kafka's tool %v", ours, theirs)
		}
	})
}

func TestFinalizeAfterAControllerHasLeftOnKafka(t *testing.T) {
	l := newLab(t, kafkalab.Options{
		Version: "4.0.2", Brokers: 2, Controllers: 2, Combined: true, DynamicQuorum: true, Properties: map[string]string{ops.OffsetsFactorKey: "1"},
	})
	voter := regexp.MustCompile(`(?m)^2\s+(\S+)`).FindStringSubmatch(l.tool("metadata-quorum", "describe", "--replication"))
	l.tool("metadata-quorum", "remove-controller", "--controller-id", "2", "--controller-directory-id", voter[1])
	l.must(l.Stop(t.Context(), 2))
	l.tool("cluster", "unregister", "--id", "2")
	l.reinstall(kafkalab.Change{Version: "4.3.1"}, 1)
	dryRun := []string{"upgrade", "finalize"}
	l.wantText(oneLine(l.kops(3, dryRun...)), `\[finalize-rejected\]`, "controller 2 is not a voter", "node.id=2, process.roles=controller")

	// This is the remedy, as the refusal gives it.
	properties := map[string]string{
		"process.roles": "controller", "controller.quorum.auto.join.enable": "false", "log.dirs": l.path("empty"),
		"listeners": "CONTROLLER://" + l.ListenerAddress(2, "CONTROLLER"),
	}
	file := "node.id=2\ncontroller.listener.names=CONTROLLER\ncontroller.quorum.bootstrap.servers=" + l.ListenerAddress(1, "CONTROLLER") + "\n"
	for key, value := range properties {
		file += key + "=" + value + "\n"
	}
	l.write("controller.properties", file)
	clusterID := strings.TrimSpace(strings.TrimPrefix(l.tool("cluster", "cluster-id"), "Cluster ID:"))
	l.tool("storage", "format", "--cluster-id", clusterID, "--config", l.path("controller.properties"), "--no-initial-controllers")
	l.must(l.Configure(t.Context(), 2, kafkalab.Change{Version: "4.3.1", Properties: properties}))
	l.must(l.Launch(t.Context(), 2))
	l.eventually("the dry run to pass", func() bool {
		run := l.begin(dryRun...)
		<-run.ended
		return run.ProcessState.Success()
	})
	l.must(l.Stop(t.Context(), 2))
	l.kops(0, finalizeAt("4.3")...)
	l.awaitFinalized("metadata.version", "4.3")
}

func TestMigrationOnKafka(t *testing.T) {
	l := newLab(t, kafkalab.Options{Version: "3.9.1", ZooKeeper: true, MetadataVersion: "3.8", Brokers: 2})
	wantPhase := func(phase string) {
		t.Helper()
		var status string
		l.eventually("the phase "+phase, func() bool {
			status = oneLine(l.kops(0, "upgrade", "status"))
			return strings.Contains(status, phase)
		})
		l.wantText(status, "migration from ZooKeeper to KRaft is in its "+phase+" phase")
		if strings.Contains(status, "upgrade finalize") {
			t.Errorf("it advises an upgrade: %s", status)
		}
		l.wantText(l.kops(3, "upgrade", "finalize"), `\[migrating\]`)
		l.wantText(l.kops(3, "upgrade", "roll", "--to", "3.9.2", "--restart-cmd", "true"), `\[migrating\]`)
	}
	l.must(l.BeginMigration(t.Context()))
	l.reinstall(kafkalab.Change{}, 1)
	wantPhase("preparing")

	l.reinstall(kafkalab.Change{}, 2)
	l.eventually("the metadata to be copied", func() bool {
		log, err := os.ReadFile(l.LogFile(kafkalab.MigrationControllerID))
		return err == nil && strings.Contains(string(log), "to DUAL_WRITE")
	})
	wantPhase("metadata-load")

	l.must(l.MoveToKRaft(t.Context(), 2))
	l.reinstall(kafkalab.Change{}, 2)
	wantPhase("hybrid")
	l.wantText(l.kops(0, "restart", "--restart-cmd", "true", "--brokers", "1"), "Restart 1 node")

	l.must(l.MoveToKRaft(t.Context(), 1))
	l.reinstall(kafkalab.Change{}, 1)
	wantPhase("dual-write")
	if _, err := l.Tool(t.Context(), "features", "upgrade", "--metadata", "3.9", "--dry-run"); err == nil {
		t.Error("Kafka would have allowed the upgrade")
	}

	l.must(l.EndMigration(t.Context()))
	l.eventually("the migration to be over", func() bool { return strings.Contains(l.kops(0, "upgrade", "status"), "Phase 1 is done") })
	l.kops(0, finalizeAt("3.9")...)
	l.awaitFinalized("metadata.version", "3.9")
}
