//go:build kafka

package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"kops/scripts/lab/kafkalab"
)

// createOn creates a topic with one partition on these brokers, given as "3:1:2".
func (l *lab) createOn(name, replicas string, megabytes int, configs ...string) {
	l.Helper()
	args := []string{"--create", "--topic", name, "--replica-assignment", replicas}
	for _, config := range configs {
		args = append(args, "--config", config)
	}
	l.tool("topics", args...)
	if megabytes > 0 {
		l.must(l.Fill(l.Context(), name, megabytes))
	}
}

// planMove writes TOPIC.json, which moves the topic's first partition to these brokers, given as "1,2".
func (l *lab) planMove(topic, replicas string) string {
	l.write(topic+".json", fmt.Sprintf(`{"partitions":[{"topic":%q,"partition":0,"replicas":[%s]}]}`, topic, replicas))
	return topic + ".json"
}

// awaitTopic polls Kafka's own description of a topic until it matches.
func (l *lab) awaitTopic(name, pattern string) {
	l.Helper()
	wanted := regexp.MustCompile(pattern)
	l.eventually(name+" to show "+pattern, func() bool { return wanted.MatchString(l.tool("topics", "--describe", "--topic", name)) })
}

func TestEligibleLeaderReplicasOnKafka(t *testing.T) {
	if !testsAtLeast("4.1") {
		t.Skip("new clusters have ELR from Kafka 4.1")
	}
	l := newLab(t, kafkalab.Options{Brokers: 4})
	l.createOn("orders", "3:1:2", 0, "min.insync.replicas=1")
	l.createOn("other", "4", 0)
	l.kops(0, "config", "set", "--topic", "orders", "min.insync.replicas=2", "--execute", "--yes")
	l.must(l.Stop(t.Context(), 3))
	l.must(l.Fill(t.Context(), "orders", 1))
	written := l.tool("get-offsets", "--topic", "orders")
	l.must(l.Stop(t.Context(), 2))
	l.awaitTopic("orders", `Isr: 1\s+Elr: 2`)
	l.wantText(l.kops(0, "config", "set", "--topic", "orders", "min.insync.replicas=1"), `\[clears-elr\]`, "No guard refuses")

	l.must(l.Stop(t.Context(), 1))
	l.awaitTopic("orders", `Leader: none`)
	for _, route := range []string{
		"config set --topic orders min.insync.replicas=1", "config delete --topic orders min.insync.replicas",
		"config set --broker-defaults min.insync.replicas=2", "runs undo",
	} {
		l.wantText(l.kops(3, strings.Fields(route+" --execute --yes")...), `\[clears-elr\]`, "orders-0 is offline, and Kafka would elect broker 1,2")
	}
	l.awaitTopic("orders", `Elr: (1,2|2,1)`)
	l.kops(0, "config", "set", "--topic", "other", "min.insync.replicas=1", "--execute", "--yes")
	l.wantText(l.kops(3, "check"), `eligible leader replicas: (1,2|2,1)`)
	l.wantText(l.kops(0, "topic", "describe", "--topic", "orders"), `ELR (1,2|2,1)`)

	// Once another tool has cleared the list, only an unclean election is left, and Kafka would choose broker 3.
	l.tool("configs", "--alter", "--topic", "orders", "--add-config", "min.insync.replicas=1")
	l.must(l.Start(t.Context(), 1, 2, 3))
	l.awaitTopic("orders", `Leader: none`)
	end := strings.TrimSpace(written[strings.LastIndex(written, ":")+1:])
	elected := l.kops(0, "elect-leaders", "--unclean", "orders-0", "--execute", "--yes", "--confirm", "orders")
	l.wantText(elected, `orders-0 +3 +up +0\b`, `orders-0 +1 +up +`+end+` +new leader`)
	l.awaitTopic("orders", `Leader: 1\s+Replicas: 3,1,2\s+Isr: \d,\d,\d`)
	if kept := l.tool("get-offsets", "--topic", "orders"); kept != written {
		t.Errorf("the log ends at %s, and ended at %s", kept, written)
	}
}

func TestAMoveThatCannotEndOnKafka(t *testing.T) {
	l := newLab(t, kafkalab.Options{Version: "4.0.2", MetadataVersion: "3.7", Brokers: 4})
	l.createOn("orders", "1:2:3", 1)
	l.must(l.Stop(t.Context(), 2, 3))
	l.awaitTopic("orders", `Isr: 1\s`)
	plan := l.planMove("orders", "1,2,4")
	refusal := l.kops(3, "reassign", "execute", "--plan", plan, "--dry-run")
	l.wantText(refusal, "gets no further: orders-0 waits for broker 2, which is down")

	stalled := l.kops(4, "reassign", "execute", "--plan", plan, "--yes", "--waive", "rehearsal-failed", "--stall-timeout", "4s")
	l.wantText(stalled, "nothing got further for 4s: orders-0 waits for broker 2, which is down")
	l.awaitTopic("orders", `Isr: 1,4\s+Adding Replicas: 4\s+Removing Replicas: 3`)
}
