//go:build kafka

package kafka_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"kops/ops"
	"kops/ops/kafka"
	"kops/scripts/lab/kafkalab"
)

type recordLab struct {
	*testing.T
	lab     *kafkalab.Cluster
	cluster *kafka.Cluster
}

func (l recordLab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l recordLab) create(topic, replicas string, more ...string) {
	_, err := l.lab.Tool(l.Context(), "topics", append([]string{"--create", "--topic", topic, "--replica-assignment", replicas}, more...)...)
	l.must(err)
}

func (l recordLab) producer(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(l.lab.Address(1)),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))...)
	l.must(err)
	l.Cleanup(client.Close)
	return client
}

func (l recordLab) read(ranges ...ops.OffsetRange) (records []ops.Record, unread []ops.UnreadRange) {
	l.Helper()
	unread, err := l.cluster.ReadRecords(l.Context(), ranges, func(record ops.Record) error {
		record.StoredBytes = 0 // It depends on the codec, and is no part of what was written.
		records = append(records, record)
		return nil
	})
	l.must(err)
	return records, unread
}

// await polls until a range gives these offsets, and leaves this unread.
func (l recordLab) await(wanted ops.OffsetRange, offsets string, unread ...ops.UnreadRange) {
	l.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		records, left := l.read(wanted)
		var got []int64
		for _, record := range records {
			got = append(got, record.Offset)
		}
		if fmt.Sprint(got) == offsets && slices.Equal(left, unread) {
			return
		}
		if time.Now().After(deadline) {
			l.Fatalf("read %v and left %v, want %s and %v", got, left, offsets, unread)
		}
	}
}

func span(topic string, partition int32, from, to int64) ops.OffsetRange {
	return ops.OffsetRange{TopicPartition: ops.TopicPartition{Topic: topic, Partition: partition}, From: from, To: to}
}

func TestReadRecordsOnKafka(t *testing.T) {
	lab := kafkalab.ForTest(t, kafkalab.Options{Brokers: 2, Properties: map[string]string{"log.cleaner.backoff.ms": "100"}})
	cluster, err := kafka.New(kafka.Config{Bootstrap: []string{lab.Address(1)}})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	for _, test := range []struct {
		name string
		run  func(recordLab)
	}{{"codecs", readsEveryCodec}, {"transactions", readsCommitted}, {"gaps", readsAcrossGaps}, {"leader change", followsTheLeader}} {
		t.Run(test.name, func(t *testing.T) { test.run(recordLab{t, lab, cluster}) })
	}
}

func readsEveryCodec(l recordLab) {
	l.create("codecs", "1,2,1,2,1")
	padding := make([]byte, 2000) // a batch that does not shrink is sent uncompressed
	for id, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(),
		kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		whole := span("codecs", int32(id), 0, 3)
		want := []ops.Record{
			{Key: nil, Value: []byte{}},
			{Key: []byte{}, Value: nil, Headers: []ops.Header{{Key: "a", Value: nil}, {Key: "a", Value: []byte{}}, {Key: "", Value: []byte{0xff}}}},
			{Key: []byte{0, 0xfe}, Value: padding},
		}
		var sent []*kgo.Record
		for i := range want {
			want[i].TopicPartition, want[i].Offset, want[i].Time = whole.TopicPartition, int64(i), time.UnixMilli(time.Now().UnixMilli()-int64(i)*1000).UTC()
			sent = append(sent, &kgo.Record{Topic: "codecs", Partition: int32(id), Key: want[i].Key, Value: want[i].Value, Timestamp: want[i].Time})
			for _, header := range want[i].Headers {
				sent[i].Headers = append(sent[i].Headers, kgo.RecordHeader(header))
			}
		}
		l.must(l.producer(kgo.ProducerBatchCompression(codec)).ProduceSync(l.Context(), sent...).FirstErr())
		if got, unread := l.read(whole); !reflect.DeepEqual(got, want) || unread != nil {
			l.Errorf("codec %d gave %#v and left %v", id, got, unread)
		}
		if got, _ := l.read(span("codecs", int32(id), 2, 3), span("codecs", int32(id), 1, 2)); !reflect.DeepEqual(got, []ops.Record{want[2], want[1]}) {
			l.Errorf("two ranges within one batch gave %#v", got)
		}
	}
	l.await(span("codecs", 0, 2, 9), "[2]", ops.UnreadRange{OffsetRange: span("codecs", 0, 3, 9), Cause: ops.UnreadUnwritten})
	enough := errors.New("enough")
	if _, err := l.cluster.ReadRecords(l.Context(), []ops.OffsetRange{span("codecs", 0, 0, 3)},
		func(ops.Record) error { return enough }); !errors.Is(err, enough) {
		l.Errorf("stopping gave %v", err)
	}
	if _, err := l.cluster.ReadRecords(l.Context(), []ops.OffsetRange{span("absent", 0, 0, 3)}, nil); err == nil {
		l.Error("a topic that does not exist was read")
	}
}

func readsCommitted(l recordLab) {
	l.create("ledger", "1")
	producer := l.producer(kgo.TransactionalID("ledger"))
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		l.must(producer.BeginTransaction())
		l.must(producer.ProduceSync(l.Context(), &kgo.Record{Topic: "ledger"}, &kgo.Record{Topic: "ledger"}).FirstErr())
		l.must(producer.EndTransaction(l.Context(), outcome))
	}
	l.must(producer.BeginTransaction())
	l.must(producer.ProduceSync(l.Context(), &kgo.Record{Topic: "ledger"}).FirstErr())
	l.await(span("ledger", 0, 0, 13), "[0 1 6 7]", ops.UnreadRange{OffsetRange: span("ledger", 0, 12, 13), Cause: ops.UnreadUncommitted})
	l.await(span("ledger", 0, 4, 12), "[6 7]")
}

func readsAcrossGaps(l recordLab) {
	l.create("compacted", "1", "--config", "cleanup.policy=compact", "--config", "segment.ms=1000", "--config", "min.cleanable.dirty.ratio=0")
	l.create("expired", "1", "--config", "retention.ms=600000", "--config", "segment.ms=1000")
	producer := l.producer()
	for i, key := range []string{"a", "b", "b", "b", "b", "c"} {
		at := time.Now().Add(-time.Hour * time.Duration(1-i/5)) // the last record begins a new segment
		for _, topic := range []string{"compacted", "expired"} {
			l.must(producer.ProduceSync(l.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(key), Timestamp: at}).FirstErr())
		}
	}
	l.await(span("compacted", 0, 0, 6), "[0 4 5]")
	l.await(span("compacted", 0, 1, 4), "[]")
	l.await(span("expired", 0, 2, 6), "[5]", ops.UnreadRange{OffsetRange: span("expired", 0, 2, 5), Cause: ops.UnreadDeleted})
}

func followsTheLeader(l recordLab) {
	const count = 60
	l.create("large", "2:1")
	producer, noise := l.producer(), rand.NewChaCha8([32]byte{})
	for range count {
		value := make([]byte, 100_000)
		_, _ = noise.Read(value)
		l.must(producer.ProduceSync(l.Context(), &kgo.Record{Topic: "large", Value: value}).FirstErr())
	}
	var next int64
	unread, err := l.cluster.ReadRecords(l.Context(), []ops.OffsetRange{span("large", 0, 0, count)}, func(record ops.Record) error {
		if next++; record.Offset != next-1 {
			return fmt.Errorf("offset %d came in place of %d", record.Offset, next-1)
		}
		if next == 1 {
			return l.lab.Stop(l.Context(), 2)
		}
		return nil
	})
	if err != nil || unread != nil || next != count {
		l.Fatalf("read %d records, left %v, error %v", next, unread, err)
	}
}
