//go:build kafka

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"kops/scripts/lab/kafkalab"
)

func TestCompactionOnKafka(t *testing.T) {
	l := newOffsetsLab(t, kafkalab.Options{Brokers: 1, Properties: map[string]string{"log.cleaner.backoff.ms": "200"}})
	for _, part := range []struct {
		name string
		test func(offsetsLab)
	}{
		{"records without keys", recordsWithoutKeys}, {"a plan applied later", compactionAppliedLater}, {"keys that cannot be read", unreadableKeys},
		{"a group that lags", compactionAheadOfAGroup}, {"inherited", inheritedCompaction}, {"a new topic", settingsOfANewTopic},
		{"partitions added later", partitionsAddedLater},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(l.in(t)) })
	}
}

// executing adds all that a change to these topics needs to go ahead.
func executing(topics string, args ...string) []string {
	return append(slices.Clone(args), "--execute", "--yes", "--confirm", topics)
}

func (l offsetsLab) writeWithoutKey(topic string, partition int32) error {
	return l.client.ProduceSync(l.Context(), &kgo.Record{Topic: topic, Partition: partition, Value: []byte("x")}).FirstErr()
}

func (l offsetsLab) awaitPolicy(topic, policy string) {
	l.Helper()
	l.eventually(topic+" to have the policy "+policy, func() bool {
		return strings.Contains(l.tool("configs", "--describe", "--all", "--topic", topic), " cleanup.policy="+policy+" ")
	})
}

func recordsWithoutKeys(l offsetsLab) {
	l.stageTopic("logs", 2)
	l.stageRecords(l.client, "logs", 0, 0, "abc")
	l.must(l.writeWithoutKey("logs", 1))
	compact := executing("logs", "retention", "set", "--topics", "logs", "--policy", "compact")
	l.wantText(l.kops(3, compact...), `\[keyless-records\]`, "no key in 1 of its 4 latest records")
	l.wantText(l.kops(3, executing("logs", "config", "set", "--topic", "logs", "cleanup.policy=compact,delete")...), `\[keyless-records\]`)
	l.awaitPolicy("logs", "delete")

	l.kops(0, append(compact, "--waive", "keyless-records:logs")...)
	l.eventually("Kafka to reject a record without a key", func() bool { return l.writeWithoutKey("logs", 1) != nil })

	// The repair goes ahead though a group has read nothing, and to undo it is to begin compaction again.
	l.stageCommits("idle", "logs", "", 0, 0)
	l.kops(0, executing("logs", "retention", "set", "--topics", "logs", "--policy", "delete")...)
	l.eventually("Kafka to take a record without a key", func() bool { return l.writeWithoutKey("logs", 1) == nil })
	l.wantText(l.kops(3, executing("logs", "runs", "undo")...), `\[keyless-records\]`)
	l.awaitPolicy("logs", "delete")
}

func compactionAppliedLater(l offsetsLab) {
	l.stageTopic("later", 1)
	l.stageRecords(l.client, "later", 0, 0, "abc")
	l.kops(0, "retention", "set", "--topics", "later", "--policy", "compact", "--out", "compact.json")
	l.must(l.writeWithoutKey("later", 0))
	l.wantText(l.kops(3, "apply", "compact.json", "--yes"), `\[keyless-records\]`)
	l.awaitPolicy("later", "delete")
}

func unreadableKeys(l offsetsLab) {
	l.stageTopic("emptied", 1)
	l.must(l.writeWithoutKey("emptied", 0))
	l.truncate("emptied", 1)
	compact := executing("emptied", "retention", "set", "--topics", "emptied", "--policy", "compact")
	l.wantText(l.kops(3, compact...), `\[keyless-unknown\]`)
	l.kops(0, append(compact, "--waive", "keyless-unknown:emptied")...)
	l.awaitPolicy("emptied", "compact")
}

func compactionAheadOfAGroup(l offsetsLab) {
	// The records are a minute apart, from an hour ago. Each has a segment of its own, so the cleaner can tell them apart.
	l.stageTopic("prices", 1, "segment.ms=1000", "min.cleanable.dirty.ratio=0")
	l.stageRecords(l.client, "prices", 0, 0, "aaaa")
	l.stageRecords(l.client, "prices", 0, 50, "aaaa")
	l.stageCommits("behind", "prices", "", 4)
	l.stageCommits("ahead", "prices", "", 8)
	compact := []string{"config", "set", "--topic", "prices", "cleanup.policy=compact"}
	refusal := l.kops(3, executing("prices", compact...)...)
	l.wantText(refusal, "group behind has 4 unread records of prices that compaction could remove")
	if strings.Contains(refusal, "group ahead") {
		l.Fatalf("a group that has read everything is named:\n%s", refusal)
	}

	l.kops(0, executing("prices", append(compact, "min.compaction.lag.ms=30m")...)...)
	l.eventually("compaction to take only what the group has read", func() bool {
		records := l.tool("console-consumer", "--topic", "prices", "--partition", "0", "--offset", "earliest", "--max-messages", "5",
			"--property", "print.offset=true", "--property", "print.value=false")
		return strings.Contains(strings.Join(strings.Fields(records), " "), "Offset:3 Offset:4 Offset:5 Offset:6 Offset:7")
	})
	l.wantText(l.kops(3, "config", "delete", "--topic", "prices", "min.compaction.lag.ms"), "group behind has 4 unread records")
}

func inheritedCompaction(l offsetsLab) {
	l.stageTopic("plain", 1)
	l.must(l.writeWithoutKey("plain", 0))
	for _, brokers := range []string{"--broker-defaults", "--broker=1"} {
		l.wantText(l.kops(3, "config", "set", brokers, "log.cleanup.policy=compact"), "topic plain has no key")
	}
	l.tool("configs", "--alter", "--topic", "plain", "--add-config", "cleanup.policy=delete")
	l.tool("configs", "--alter", "--entity-type", "brokers", "--entity-default", "--add-config", "log.cleanup.policy=compact")
	l.awaitPolicy("later", "compact")
	l.wantText(l.kops(3, executing("plain", "config", "delete", "--topic", "plain", "cleanup.policy")...), "topic plain has no key")
	l.awaitPolicy("plain", "delete")
}

func settingsOfANewTopic(l offsetsLab) {
	create := []string{"topic", "create", "--topic", "risky", "--partitions", "1", "--set", "unclean.leader.election.enable=true", "--execute", "--yes"}
	l.wantText(l.kops(3, create...), `\[enables-unclean-election\]`)
	if topics := l.tool("topics", "--list"); strings.Contains(topics, "risky") {
		l.Fatalf("the topic was created:\n%s", topics)
	}
	l.kops(0, append(create, "--waive", "enables-unclean-election:risky")...)
	l.wantText(l.overridesOf("risky"), "unclean.leader.election.enable=true")
}

func partitionsAddedLater(l offsetsLab) {
	l.stageTopic("growing", 1, "cleanup.policy=delete")
	l.must(l.writeWithoutKey("growing", 0))
	l.kops(0, "topic", "add-partitions", "--topic", "growing", "--to", "4", "--out", "grow.json")
	l.stageRecords(l.client, "growing", 0, 0, "abc")
	l.wantText(l.kops(3, "apply", "grow.json", "--yes"), `\[keys-move\]`)
	l.wantText(l.tool("topics", "--describe", "--topic", "growing"), `PartitionCount: 1\s`)
	l.kops(0, "apply", "grow.json", "--yes", "--waive", "keys-move")
}
