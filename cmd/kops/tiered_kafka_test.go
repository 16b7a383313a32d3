//go:build kafka

package main

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/scripts/lab/kafkalab"
)

// widePartitions is four times what a broker's queue of remote reads holds.
const widePartitions = 400

var quicklyTiered = []string{"remote.storage.enable=true", "local.retention.ms=1000", smallSegments}

func TestTieredTopicsOnKafka(t *testing.T) {
	if !testsAtLeast("3.9") || underTest.ZooKeeper {
		t.Skip("tiered storage is complete only from Kafka 3.9, on KRaft")
	}
	l := newOffsetsLab(t, kafkalab.Options{Brokers: 1, Tiered: true})
	l.createTopic("archive", 1, 1, 20, quicklyTiered...)
	l.awaitOnlyRemote("archive", 1, 2000)
	t.Run("the preview counts remote data", func(t *testing.T) { previewOfRemoteData(l.in(t)) })
	t.Run("compaction is not inherited", func(t *testing.T) {
		l := l.in(t)
		l.wantText(l.kops(3, "config", "set", "--broker-defaults", "log.cleanup.policy=compact"), `\[tiering-off\]`, "topic archive is tiered")
	})
	t.Run("uploads can stop", func(t *testing.T) {
		l := l.in(t)
		l.kops(0, "config", "set", "--topic", "archive", "remote.log.copy.disable=true", "local.retention.ms=-2", "local.retention.bytes=-2",
			"--execute", "--yes", "--waive", "disk-full")
		if start := l.logStart("archive", 0); start != 0 {
			l.Fatalf("the log starts at %d", start)
		}
	})

	l.stageWideTopic()
	t.Run("reads stay within the queue", func(t *testing.T) {
		l := l.in(t)
		l.readWideTopic("first")
		if l.queueOverflowed() {
			l.Fatal("the broker's queue of remote reads overflowed")
		}
	})
	t.Run("reads outlast the overflow of others", func(t *testing.T) {
		if !testsAtLeast("4.0") {
			t.Skip("searches by time do not use the queue before Kafka 4.0")
		}
		l := l.in(t)
		defer l.crowdRemoteQueue(5 * time.Second)()
		l.eventually("the queue to overflow", l.queueOverflowed)
		l.readWideTopic("second")
	})
}

// awaitOnlyRemote waits until the brokers' disks have none of a topic's records.
func (l offsetsLab) awaitOnlyRemote(topic string, partitions, recordsInEach int) {
	l.Helper()
	l.eventually(topic+" to be only in remote storage", func() bool {
		localStarts := l.tool("get-offsets", "--topic", topic, "--time", "earliest-local")
		return strings.Count(localStarts, fmt.Sprintf(":%d\n", recordsInEach)) == partitions
	})
}

// remoteBytes adds up the segments in the lab's remote store.
func (l offsetsLab) remoteBytes() (total int64) {
	l.Helper()
	l.must(filepath.Walk(filepath.Join(l.Dir(), "nodes", "remote"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && strings.HasSuffix(path, ".log") {
			total += info.Size()
		}
		return err
	}))
	return total
}

func previewOfRemoteData(l offsetsLab) {
	stored := l.remoteBytes()
	for _, change := range []struct {
		exitCode int
		settings string
	}{
		{0, "retention.ms=1000"}, {0, "retention.bytes=1"}, {3, "remote.storage.enable=false remote.log.delete.on.disable=true"},
	} {
		args := append([]string{"config", "set", "--topic", "archive"}, strings.Fields(change.settings)...)
		loss := l.assess(change.exitCode, args...).Losses[0]
		if math.Abs(float64(loss.EstimatedBytes)/float64(stored)-1) > 0.05 || loss.EstimatedMostBytes < stored {
			l.Fatalf("%s: predicted %+v, and the remote store holds %d bytes", change.settings, loss, stored)
		}
		l.wantText(l.kops(change.exitCode, args...), `about 20(\.\d)? MB in remote storage, estimated`)
	}
}

func (l offsetsLab) stageWideTopic() {
	l.Helper()
	l.stageTopic("wide", widePartitions, quicklyTiered...)
	records := make([]*kgo.Record, widePartitions)
	for partition := range records {
		records[partition] = &kgo.Record{Topic: "wide", Partition: int32(partition), Value: []byte("x"), Timestamp: l.epoch}
	}
	l.must(l.client.ProduceSync(l.Context(), records...).FirstErr())
	l.awaitOnlyRemote("wide", widePartitions, 1)
}

// readWideTopic runs each command that searches by time or reads records.
func (l offsetsLab) readWideTopic(group string) {
	l.Helper()
	l.stageCommits(group, "wide", "", 1)
	before := l.epoch.Add(-time.Minute).Format(time.RFC3339)
	export := l.kops(0, "reset-offsets", "--group", group, "--topic", "wide", "--to-datetime", before, "--export")
	rewound := strings.Count(export, ",0\n")
	if rewound != widePartitions {
		l.Fatalf("%d partitions would go to offset 0, want %d:\n%s", rewound, widePartitions, export)
	}
	assessment := l.assess(0, "retention", "set", "--topics", "wide", "--time", "2h")
	if assessment.Untimed != "" || assessment.Losses[0].Records != 0 {
		l.Fatalf("no record is that old, and the preview is %+v", assessment)
	}
	l.wantText(l.kops(0, "dlq", "inspect", "--topic", "wide", "--since", before), "Read: 400 committed records")
}

func (l offsetsLab) queueOverflowed() bool {
	l.Helper()
	log, err := os.ReadFile(l.LogFile(1))
	l.must(err)
	return strings.Contains(string(log), "RejectedExecutionException")
}

// crowdRemoteQueue searches every partition at once for a while, as Kafka's own tools do.
func (l offsetsLab) crowdRemoteQueue(length time.Duration) (stop func()) {
	ctx, cancel := context.WithTimeout(l.Context(), length)
	var searchers sync.WaitGroup
	for range 2 {
		broker := l.newClient().Broker(1)
		searchers.Go(func() {
			topic := kmsg.ListOffsetsRequestTopic{Topic: "wide"}
			for id := range int32(widePartitions) {
				partition := kmsg.NewListOffsetsRequestTopicPartition()
				partition.Partition = id
				topic.Partitions = append(topic.Partitions, partition)
			}
			for ctx.Err() == nil {
				request := kmsg.NewPtrListOffsetsRequest()
				request.Topics = []kmsg.ListOffsetsRequestTopic{topic}
				_, _ = broker.Request(ctx, request) // Most of it is meant to be turned down.
			}
		})
	}
	return func() {
		cancel()
		searchers.Wait()
	}
}
