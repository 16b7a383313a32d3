//go:build kafka

package main

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	kafkago "github.com/segmentio/kafka-go"

	"kops/plans/configs"
	"kops/scripts/lab/kafkalab"
)

// datedRecordBytes makes ten records fill the smallest segment that Kafka 4 allows.
const datedRecordBytes, recordsPerSegment, smallSegments = 100_000, 10, "segment.bytes=1048576"

func (l *lab) retentionClient() *kafkago.Client {
	transport := &kafkago.Transport{MetadataTTL: 200 * time.Millisecond}
	l.Cleanup(transport.CloseIdleConnections)
	return &kafkago.Client{Addr: kafkago.TCP(strings.Split(l.Bootstrap(), ",")...), Transport: transport, Timeout: time.Minute}
}

// writeDated writes records that are evenly spaced in time, the first of them this old.
func (l *lab) writeDated(topic string, partition, count int, age, spacing time.Duration) (first time.Time) {
	l.Helper()
	client, value := l.retentionClient(), make([]byte, datedRecordBytes)
	_, _ = rand.Read(value)
	first = time.Now().Add(-age)
	for i := range count {
		l.eventually("a write to "+topic, func() bool {
			record := kafkago.Record{Time: first.Add(time.Duration(i) * spacing), Key: kafkago.NewBytes([]byte{byte(i)}), Value: kafkago.NewBytes(value)}
			response, err := client.Produce(l.Context(), &kafkago.ProduceRequest{Topic: topic, Partition: partition,
				RequiredAcks: kafkago.RequireAll, Records: kafkago.NewRecordReader(record)})
			return err == nil && response.Error == nil
		})
	}
	return first
}

func (l *lab) logStart(topic string, partition int32) int64 {
	l.Helper()
	line := strings.TrimSpace(l.tool("get-offsets", "--topic-partitions", fmt.Sprint(topic, ":", partition), "--time", "-2"))
	offset, err := strconv.ParseInt(line[strings.LastIndex(line, ":")+1:], 10, 64)
	l.must(err)
	return offset
}

func (l *lab) placeReader(group, topic string, offset int) {
	l.Helper()
	l.tool("consumer-groups", "--reset-offsets", "--group", group, "--topic", topic, "--to-offset", strconv.Itoa(offset), "--execute")
}

func (l *lab) overridesOf(topic string) string {
	l.Helper()
	return l.tool("configs", "--describe", "--topic", topic)
}

func (l *lab) assess(want int, args ...string) configs.Assessment {
	l.Helper()
	var review struct {
		Details configs.Assessment `json:"details"`
	}
	l.must(json.Unmarshal([]byte(l.kops(want, append(args, "--output", "json")...)), &review))
	return review.Details
}

func TestRetentionOnKafka(t *testing.T) {
	l := newLab(t, kafkalab.Options{Brokers: 3, Properties: map[string]string{"log.retention.hours": "100", "password.encoder.secret": "lab"}})
	for _, part := range []struct {
		name string
		test func(*lab)
	}{
		{"predicted loss", predictedLoss}, {"inherited limits", inheritedLimits}, {"saved plan and stages", savedPlanAndStages},
		{"projection", projectedGrowth}, {"keys and values", keysAndValues}, {"dead broker", deadBroker}, {"500 topics", manyTopics},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(l.in(t)) })
	}
}

func predictedLoss(l *lab) {
	l.createTopic("events", 2, 3, 0, smallSegments, "max.message.bytes=900000")
	l.writeDated("events", 0, 48, 48*time.Hour-30*time.Minute, time.Hour)
	l.writeDated("events", 1, 15, 60*time.Hour, time.Hour)
	l.placeReader("slow", "events", 5)
	l.placeReader("quick", "events", 40)
	before := l.overridesOf("events")
	l.wantText(l.kops(0, "retention", "show", "--topics", "events"), `events +delete \(k\) +4d 4h \(s\) +unlimited \(k\) +18.9 MB +2d 12h +time`)

	lower := []string{"retention", "set", "--topics", "events", "--time", "24h"}
	execute := append(slices.Clone(lower), "--execute", "--yes")
	refusal := l.kops(3, append(execute, "--confirm", "events")...)
	l.wantText(refusal, `group slow would lose up to 29 unread records of events`)
	l.wantText(l.kops(2, append(execute, "--waive", "unread-records:slow")...), "--confirm NAME for: events")
	if strings.Contains(refusal, "quick") || l.overridesOf("events") != before {
		l.Fatalf("only slow may be named, and nothing changed:\n%s", refusal)
	}

	predicted := l.assess(3, lower...).Losses[0].Partitions
	if want := []configs.PartitionLoss{{Partition: 0, KeptFrom: 24}, {Partition: 1, KeptFrom: 15}}; !slices.Equal(predicted, want) {
		l.Fatalf("predicted %+v, want %+v", predicted, want)
	}
	l.kops(0, append(execute, "--waive", "unread-records:slow", "--confirm", "events")...)
	for _, lost := range predicted {
		l.eventually("the broker to delete", func() bool { return l.logStart("events", lost.Partition) > lost.KeptFrom-recordsPerSegment })
		start := l.logStart("events", lost.Partition)
		if l.Logf("partition %d: predicted %d, deleted %d", lost.Partition, lost.KeptFrom, start); start > lost.KeptFrom {
			l.Fatal("the broker deleted more than was predicted")
		}
	}
	l.wantText(l.overridesOf("events"), " retention.ms=86400000 ", " max.message.bytes=900000 ", " "+smallSegments)

	l.wantText(l.kops(0, "runs", "undo", "--execute", "--yes"), "do not come back")
	if after := l.overridesOf("events"); after != before {
		l.Fatalf("after the undo:\n%s\nwant\n%s", after, before)
	}
}

func inheritedLimits(l *lab) {
	// The brokers' files say 100 hours, which a topic's own description does not reveal.
	l.createTopic("archive", 1, 3, 0, "retention.ms=540000000")
	l.writeDated("archive", 0, 4, 125*time.Hour, 10*time.Hour)
	l.placeReader("auditor", "archive", 1)
	l.wantText(l.kops(3, "config", "delete", "--topic", "archive", "retention.ms"), `\+ 4d 4h \(360000000, static\)`, "auditor would lose up to 2 unread")

	l.kops(0, "config", "set", "--broker-defaults", "log.retention.ms=200h", "--execute", "--yes")
	for _, id := range []string{"1", "2", "3"} {
		l.wantText(l.tool("configs", "--describe", "--all", "--broker", id), " log.retention.ms=720000000 ")
	}
	l.kops(0, "retention", "set", "--topics", "archive", "--time", "inherit", "--execute", "--yes")
	l.kops(0, "runs", "undo", "--execute", "--yes", "--confirm", "archive")
	l.wantText(l.overridesOf("archive"), " retention.ms=540000000 ")
	l.kops(0, "config", "delete", "--topic", "archive", "retention.ms", "--execute", "--yes")

	l.wantText(l.kops(3, "config", "set", "--broker", "2", "log.retention.ms=110h"), "auditor would lose up to 1 unread")
	l.wantText(l.kops(3, "config", "delete", "--broker-defaults", "log.retention.ms"), "auditor would lose up to 2 unread")
	l.placeReader("auditor", "archive", 4)
	l.kops(0, "config", "delete", "--broker-defaults", "log.retention.ms", "--execute", "--yes", "--confirm", "archive,events")
	l.wantText(l.tool("configs", "--describe", "--all", "--topic", "archive"), " retention.ms=360000000 ")
}

func savedPlanAndStages(l *lab) {
	configs := []string{"retention.ms=259200000"}
	if testsAtLeast("4.0") { // which refuses records from the future by default
		configs = append(configs, "message.timestamp.after.max.ms=999999999999")
	}
	l.createTopic("staged", 1, 3, 0, configs...)
	l.writeDated("staged", 0, 6, 60*time.Hour, 20*time.Hour)
	l.wantText(l.kops(0, "retention", "set", "--topics", "staged", "--time", "1d", "--step", "1d", "--out", "lower.json"),
		"future-timestamps", "Lower the time to 2d, then wait 1s")
	l.placeReader("latecomer", "staged", 1)
	l.wantText(l.kops(3, "apply", "lower.json", "--yes"), "latecomer would lose up to 1 unread record of")
	l.placeReader("latecomer", "staged", 2)
	l.wantText(l.kops(0, "apply", "lower.json", "--yes"), `\[2/2\] Lower the time to 1d`)
	l.wantText(l.overridesOf("staged"), " retention.ms=86400000 ")
}

func projectedGrowth(l *lab) {
	l.createTopic("firehose", 1, 3, 0, "retention.ms=3600000")
	first := l.writeDated("firehose", 0, 200, 2*time.Second, 10*time.Millisecond)
	raise := []string{"retention", "set", "--topics", "firehose", "--time", "7d"}
	if !testsAtLeast("3.3") { // which is the first to say how large a disk is
		l.wantText(l.kops(0, raise...), `\[disk-unknown\]`)
		return
	}
	assessment := l.assess(3, raise...)
	rate := 200 * datedRecordBytes / assessment.AsOf.Sub(first).Seconds()
	growth := assessment.Growth[0]
	l.Logf("%.0f bytes a second project to %d", growth.Rate, growth.ProjectedBytes)
	if want := rate / 10e6 * 18.144e12; math.Abs(float64(growth.ProjectedBytes)/want-1) > 0.01 {
		l.Fatalf("projected %+v, want %.0f bytes", growth, want)
	}
	l.wantText(l.kops(3, raise...), `\[disk-full\]`)
	l.wantText(l.kops(0, append(raise, "--size", "100MB", "--waive", "disk-full")...), "size-binds-first")
}

func keysAndValues(l *lab) {
	const secret = "hunter2"
	l.createTopic("plain", 1, 2, 0)
	l.kops(0, "config", "set", "--topic", "plain", "min.cleanable.dirty.ratio=0.30", "segment.jitter.ms=010", "--execute", "--yes", "--stall-timeout", "20s")
	l.wantText(l.overridesOf("plain"), "min.cleanable.dirty.ratio=0.3 ")
	l.wantText(l.kops(3, "config", "set", "--topic", "plain", "compression.type=rar"), "config-rejected", "rar")
	l.wantText(l.kops(3, "config", "set", "--topic", "plain", "min.insync.replicas=3"), "min-isr-stops-writes")
	l.wantText(l.kops(2, "config", "set", "--broker", "1", "num.io.thread=5"), `did you mean "num.io.threads"`)
	l.wantText(l.kops(3, "config", "set", "--broker-defaults", "log.retention.hours=5"), "kops restart")
	l.wantText(l.kops(3, "retention", "set", "--topics", "__consumer_offsets", "--policy", "delete"), "internal-retention")

	before := l.configs()
	l.kops(0, "config", "set", "--broker", "1,3", "log.cleaner.backoff.ms=20s", "leader.replication.throttled.rate=5000000", "--execute", "--yes")
	l.wantText(l.configs(), `broker 1 .* log.cleaner.backoff.ms=20000 `, `broker 3 .* log.cleaner.backoff.ms=20000 `)
	l.wantText(l.kops(0, "config", "describe", "--broker", "3"), `log.cleaner.backoff.ms = 20s \(20000, broker\)`)
	if l.kops(0, "runs", "undo", "--execute", "--yes"); l.configs() != before {
		l.Fatalf("after the undo:\n%s\nwant\n%s", l.configs(), before)
	}

	l.tool("configs", "--alter", "--broker", "1", "--add-config", "listener.name.spare.ssl.key.password="+secret)
	seen := l.kops(2, "config", "set", "--broker", "1", "listener.name.spare.ssl.key.password="+secret, "--execute", "--yes")
	l.eventually("the secret to be listed", func() bool { return strings.Contains(l.configs(), "spare.ssl.key.password") })
	l.wantText(l.kops(0, "config", "describe", "--broker", "1"), `password = \[hidden\] \(broker\)`)
	seen += l.kops(0, "config", "describe", "--broker", "1", "--all", "--output", "json")
	l.must(filepath.WalkDir(l.path("state"), func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path) // a directory has no text
		seen += string(text)
		return err
	}))
	if strings.Contains(seen, secret) {
		l.Fatal("the secret was shown or journalled")
	}
}

func deadBroker(l *lab) {
	l.createTopic("full", 3, 3, 0, smallSegments)
	l.writeDated("full", 0, 12, 30*time.Hour, time.Minute)
	l.must(l.Stop(l.Context(), 3))
	l.eventually("broker 3 to be down", func() bool {
		check := l.begin("check")
		<-check.ended
		return strings.Contains(check.text(), "broker 3 is down") && !strings.Contains(check.text(), "[unchecked]")
	})
	l.wantText(l.kops(0, "retention", "set", "--topics", "full", "--time", "1h", "--execute", "--yes", "--confirm", "full"),
		`! Brokers are down`, "topic full: changed")
	l.eventually("the disk to be freed", func() bool { return l.logStart("full", 0) == 12 })
	l.wantText(l.kops(0, "config", "set", "--broker-defaults", "log.retention.bytes=1TB", "--execute",
		"--yes", "--confirm", "events,archive,staged,firehose,plain,full"), "defaults: changed")
}

func manyTopics(l *lab) {
	const count = 500
	var request kafkago.CreateTopicsRequest
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf("bulk-%03d", i))
		request.Topics = append(request.Topics, kafkago.TopicConfig{
			Topic: names[i], NumPartitions: -1, ReplicationFactor: -1,
			ReplicaAssignments: []kafkago.ReplicaAssignment{{Replicas: []int{1 + i%2}}},
		})
	}
	l.eventually("the topics to be made", func() bool {
		_, err := l.retentionClient().CreateTopics(l.Context(), &request)
		return err == nil && strings.Count(l.tool("topics", "--list"), "bulk-") == count
	})
	l.eventually("the topics to be served", func() bool {
		show := l.begin("retention", "show", "--topics", "bulk-*", "--verbose")
		<-show.ended
		return strings.Count(show.text(), " empty ") == count
	})
	began := time.Now()
	out := l.kops(0, "retention", "set", "--topics", "bulk-*", "--time", "36h", "--execute", "--yes", "--confirm", strings.Join(names, ","), "--verbose")
	l.Logf("%d topics took %s", count, time.Since(began))
	shown := strings.Count(l.tool("configs", "--describe", "--entity-type", "topics"), " retention.ms=129600000 ")
	if reported := strings.Count(out, ": changed"); reported != count || shown != count {
		l.Fatalf("%d topics were reported and %d changed, want %d", reported, shown, count)
	}
}
