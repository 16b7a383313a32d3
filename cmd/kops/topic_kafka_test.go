//go:build kafka

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"kops/cmd/kops/internal/view"
	"kops/plans/deadletter"
	"kops/scripts/lab/kafkalab"
)

func TestTopicsOnKafka(t *testing.T) {
	l := newLab(t, kafkalab.Options{Brokers: 3})
	t.Run("create", func(t *testing.T) { testCreateTopic(l.in(t)) })
	t.Run("keys", func(t *testing.T) { testKeyPrediction(l.in(t)) })
	t.Run("faithful replay", func(t *testing.T) { testFaithfulReplay(l.in(t)) })
	t.Run("replays together", func(t *testing.T) { testReplaysTogether(l.in(t)) })
	t.Run("killed replay", func(t *testing.T) { testKilledReplay(l.in(t)) })
}

func (l *lab) newTopic(name string, partitions int, more ...string) string {
	l.Helper()
	return l.kops(0, append([]string{"topic", "create", "--topic", name, "--partitions", strconv.Itoa(partitions), "--execute", "--yes"}, more...)...)
}

func testCreateTopic(l *lab) {
	l.wantText(l.kops(3, "topic", "create", "--topic", "made", "--partitions", "2", "--set", "retention.mz=1", "--execute", "--yes"),
		"topic-rejected", "retention.mz")
	l.kops(0, "topic", "create", "--topic", "made", "--partitions", "7")
	l.newTopic("made", 2, "--set", "min.cleanable.dirty.ratio=0.50")
	l.wantText(l.newTopic("made", 2, "--set", "min.cleanable.dirty.ratio=0.50"), "Nothing to do")
	l.wantText(l.kops(3, "topic", "create", "--topic", "made", "--partitions", "3"), "has 2 partitions, not 3")
	l.kops(0, "topic", "add-partitions", "--topic", "made", "--to", "9")
	l.wantText(l.tool("topics", "--describe", "--topic", "made"), `PartitionCount: 2\s+ReplicationFactor: 3`, "min.insync.replicas=2")
}

// consoleRecords reads count records with Kafka's console consumer, each as its partition, key and value.
func (l *lab) consoleRecords(topic string, count int) (records [][]string) {
	l.Helper()
	for line := range strings.Lines(l.tool("console-consumer", "--topic", topic,
		"--from-beginning", "--max-messages", strconv.Itoa(count), "--timeout-ms", "60000",
		"--property", "print.partition=true", "--property", "print.key=true")) {
		if rest, isRecord := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "Partition:"); isRecord {
			records = append(records, strings.SplitN(rest, "\t", 3))
		}
	}
	if len(records) != count {
		l.Fatalf("the console consumer read %d of %d records", len(records), count)
	}
	return records
}

func testKeyPrediction(l *lab) {
	const keyCount = 500
	produce := func(value string) {
		var lines strings.Builder
		for i := range keyCount {
			fmt.Fprintf(&lines, "%d%s\t%s\n", i, strings.Repeat("é-", i%5), value)
		}
		producer, err := l.ToolCommand(l.Context(), "console-producer", "--topic", "keyed", "--property", "parse.key=true")
		l.must(err)
		producer.Stdin = strings.NewReader(lines.String())
		l.must(producer.Run())
	}
	l.newTopic("keyed", 5)
	produce("before")
	l.eventually("the records to be replicated", func() bool { return l.endOffsets("keyed") == keyCount })
	grow := []string{"topic", "add-partitions", "--topic", "keyed", "--to", "12"}
	var review struct {
		Details view.Keys `json:"details"`
	}
	l.must(json.Unmarshal([]byte(l.kops(3, append(grow, "-o", "json")...)), &review))
	predicted := map[string]int32{}
	for _, key := range review.Details.Keys {
		predicted[*key.Key.Text+"before"], predicted[*key.Key.Text+"after"] = key.Before, key.After
	}
	l.kops(0, append(grow, "--waive", "keys-move", "--execute", "--yes", "--confirm", "keyed")...)
	l.eventually("every broker to serve the new partitions", func() bool {
		return !strings.Contains(l.kops(0, "topic", "describe", "--topic", "keyed"), "?")
	})
	produce("after")
	for _, record := range l.consoleRecords("keyed", 2*keyCount) {
		if partition, sampled := predicted[record[1]+record[2]]; !sampled || fmt.Sprint(partition) != record[0] {
			l.Fatalf("%q was predicted in partition %d", record, partition)
		}
	}
	l.wantText(l.kops(0, "topic", "describe", "--topic", "keyed", "--keys"), "1,000 recent records", "500 distinct keys", "not where the Java client")
}

func (l *lab) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(l.Address(1)), kgo.MetadataMinAge(50*time.Millisecond))...)
	l.must(err)
	l.Cleanup(client.Close)
	return client
}

func replayArguments(topic string, more ...string) []string {
	return append([]string{"dlq", "replay", "--topic", topic, "--execute", "--yes", "--confirm", topic}, more...)
}

// endOffsets adds up a topic's end offsets, as Kafka's tool gives them.
func (l *lab) endOffsets(topic string) (total int) {
	for _, line := range strings.Fields(l.tool("get-offsets", "--topic", topic)) {
		offset, err := strconv.Atoi(line[strings.LastIndex(line, ":")+1:])
		l.must(err)
		total += offset
	}
	return total
}

func testFaithfulReplay(l *lab) {
	l.newTopic("pay", 1, "--set", "max.message.bytes=1100")
	l.newTopic("pay-dlt", 1)
	spring := []kgo.RecordHeader{
		{Key: "twice", Value: []byte("1")}, {Key: "null"}, {Key: "twice", Value: []byte{}},
		{Key: "kafka_dlt-original-topic", Value: []byte("earlier")}, {Key: "kafka_dlt-original-topic", Value: []byte("pay")},
		{Key: "kafka_dlt-original-offset", Value: []byte{0, 0, 0, 0, 0, 0, 1, 2}},
		{Key: "kafka_dlt-exception-fqcn", Value: []byte("Wrapper")}, {Key: "kafka_dlt-exception-cause-fqcn", Value: []byte("Timeout")},
	}
	connect := []kgo.RecordHeader{{Key: "__connect.errors.topic", Value: []byte("pay")},
		{Key: "__connect.errors.exception.class.name", Value: []byte("BadData")}}
	letters := []*kgo.Record{
		{Value: []byte("secret\x1b[2J\xff"), Headers: spring},
		{Key: []byte{}, Headers: connect},
		{Key: []byte("k"), Value: []byte{}, Headers: spring},
		{Key: []byte{0xff, 0}, Value: make([]byte, 700), Headers: spring},
	}
	producer := l.client(kgo.TransactionalID("letters"), kgo.DefaultProduceTopic("pay-dlt"))
	transact := func(end kgo.TransactionEndTry, records ...*kgo.Record) {
		l.must(producer.BeginTransaction())
		l.must(producer.ProduceSync(l.Context(), records...).FirstErr())
		l.must(producer.EndTransaction(l.Context(), end))
	}
	transact(kgo.TryCommit, letters[:2]...)
	transact(kgo.TryAbort, &kgo.Record{Value: []byte("aborted"), Headers: spring})
	transact(kgo.TryCommit, letters[2:]...)
	l.must(producer.BeginTransaction())
	l.must(producer.ProduceSync(l.Context(), &kgo.Record{Value: []byte("undecided"), Headers: spring}).FirstErr())
	var report string
	l.eventually("the last commit", func() bool {
		report = l.kops(0, "dlq", "inspect", "--topic", "pay-dlt")
		return strings.Contains(report, "4 committed records")
	})
	l.wantText(report, `3 +75% +Timeout`, `1 +25% +BadData`, `4 +100% +pay`, `original-offset: "258"`, `secret\\x1b\[2J\\xff`, `key: null`)

	l.wantText(l.kops(3, replayArguments("pay-dlt", "--to", "pay-dlt")...), "replay-loop")
	l.wantText(l.kops(3, replayArguments("pay-dlt", "--to", "absent")...), "target-unknown")
	l.kops(0, "dlq", "replay", "--topic", "pay-dlt", "--error", "BadData", "--out", "replay.json")
	l.kops(0, "apply", "replay.json", "--yes")
	l.wantText(l.kops(3, "apply", "replay.json", "--yes"), "replayed-since")
	// The rest exceed the target's max.message.bytes together, and so go in pieces.
	l.wantText(l.kops(0, replayArguments("pay-dlt")...), "Replay 3 records", "Skipped: 1 record", "records-left", "cannot be undone")
	l.wantText(l.kops(0, replayArguments("pay-dlt")...), "Nothing to do")
	l.must(producer.EndTransaction(l.Context(), kgo.TryAbort))

	if written := l.endOffsets("pay"); written != len(letters) {
		l.Fatalf("%d records were written", written)
	}
	consumer := l.client(kgo.ConsumeTopics("pay"))
	for _, i := range []int{1, 0, 2, 3} {
		got, want := consumer.PollRecords(l.Context(), 1).Records()[0], letters[i]
		if !reflect.DeepEqual([]any{got.Key, got.Value, got.Headers}, []any{want.Key, want.Value, want.Headers}) {
			l.Fatalf("got %+v, want %+v", got, want)
		}
	}
	journals, _ := filepath.Glob(filepath.Join(l.dir, "state", "runs", "*", "journal.jsonl"))
	for _, path := range journals {
		if text, err := os.ReadFile(path); err != nil || strings.Contains(string(text), "secret") {
			l.Fatalf("%s holds a record, or cannot be read: %v", path, err)
		}
	}
}

// peakBytes returns the most memory that a process has held so far, or 0 once it has ended.
func (p *process) peakBytes() (peak int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &peak)
	return peak << 10
}

func testKilledReplay(l *lab) {
	const count, valueBytes = 100_000, 1500
	l.newTopic("big", 6, "--replication-factor", "2")
	l.newTopic("big-dlt", 3, "--replication-factor", "1")
	producer := l.client(kgo.DefaultProduceTopic("big-dlt"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	value, source := make([]byte, valueBytes), []kgo.RecordHeader{{Key: "origin", Value: []byte("big")}}
	letters := make([]*kgo.Record, count)
	for i := range letters {
		letters[i] = &kgo.Record{Key: fmt.Append(nil, i), Value: value, Headers: source}
	}
	l.must(producer.ProduceSync(l.Context(), letters...).FirstErr())

	peak := 0
	watch := func(p *process, pattern string, times int) {
		l.eventually(pattern, func() bool {
			peak = max(peak, p.peakBytes())
			return strings.Count(p.text(), pattern) >= times
		})
	}
	replay := l.begin(replayArguments("big-dlt", "--source-header", "origin", "--rate", "25000", "--verbose")...)
	watch(replay, "copy 1,000 records", 10)
	early := peak
	watch(replay, "copy 1,000 records", 40)
	replay.crash()
	midway := l.endOffsets("big")
	resumed := l.begin("runs", "resume", "--yes", "--confirm", "big-dlt")
	watch(resumed, "100,000 of 100,000 records acknowledged", 1)
	resumed.exits(0)

	written, seen := l.endOffsets("big"), map[string]bool{}
	javaPlace := kgo.StickyKeyPartitioner(nil).ForTopic("big")
	for _, record := range l.consoleRecords("big", written) {
		if seen[record[1]] = true; len(record[2]) != valueBytes || record[0] != fmt.Sprint(javaPlace.Partition(&kgo.Record{Key: []byte(record[1])}, 6)) {
			l.Fatalf("key %s is in partition %s, with %d bytes", record[1], record[0], len(record[2]))
		}
	}
	if midway >= count || len(seen) != count || written > count+deadletter.BatchRecords {
		l.Errorf("killed at %d records; %d were written in all, and %d are distinct", midway, written, len(seen))
	}
	// Growth is judged, since the race detector multiplies the baseline.
	if l.Logf("memory went from %d MB to a peak of %d MB", early/1e6, peak/1e6); peak-early > count*valueBytes/2 {
		l.Error("memory grows with the records")
	}
}

// testReplaysTogether holds both replays at their gate, which comes after the last check of the other runs and before any journal.
func testReplaysTogether(l *lab) {
	const count = 50
	l.newTopic("twice", 1)
	l.newTopic("twice-dlt", 1)
	producer := l.client(kgo.DefaultProduceTopic("twice-dlt"))
	for range count {
		l.must(producer.ProduceSync(l.Context(), &kgo.Record{Value: []byte("x")}).FirstErr())
	}
	arguments := replayArguments("twice-dlt", "--to", "twice", "--gate-cmd", "echo gate >>gates; until [ -e open ]; do sleep 0.05; done")
	gates := func() int {
		text, _ := os.ReadFile(l.path("gates")) // there is none until the first gate
		return strings.Count(string(text), "gate")
	}
	first := l.begin(arguments...)
	l.eventually("the first gate", func() bool { return gates() == 1 })
	second := l.begin(arguments...)
	l.eventually("the second replay", func() bool { return gates() == 2 || strings.Contains(second.text(), "Refused") })
	l.write("open", "")
	first.exits(0)
	l.wantText(second.exits(3), "replay-running")
	if written := l.endOffsets("twice"); written != count {
		l.Errorf("%d records were written", written)
	}

	const step = "  - run: dlq replay --topic twice-dlt --to twice --again --confirm twice-dlt\n"
	l.write("twice.yaml", "version: 1\nname: Twice\nsteps:\n"+step+step)
	l.wantText(l.kops(0, "window", "check", "twice.yaml"), "judged without what an earlier step replays")
}
