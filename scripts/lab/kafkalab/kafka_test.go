//go:build kafka

package kafkalab

import (
	"strings"
	"testing"
)

func TestWriterOutlastsBrokerStopsOnKafka(t *testing.T) {
	ctx := t.Context()
	cluster := ForTest(t, Options{Brokers: 2})
	_, err := cluster.Tool(ctx, "topics", "--create", "--topic", "load", "--partitions", "2",
		"--replication-factor", "2", "--config", "min.insync.replicas=2")
	must(t, err)
	must(t, cluster.Fill(ctx, "load", 4))
	offsets, err := cluster.Tool(ctx, "get-offsets", "--topic", "load")
	must(t, err)
	if got := strings.Join(strings.Fields(offsets), " "); got != "load:0:200 load:1:200" {
		t.Errorf("offsets after filling are %q, want 200 records in each partition", got)
	}

	writer, err := cluster.StartWriter(ctx, "load")
	must(t, err)
	awaitProgress := func() {
		before := writer.Stats().Acknowledged
		eventually(t, "writes are acknowledged", func() bool { return writer.Stats().Acknowledged >= before+50 })
	}
	awaitProgress()

	// A second handle stands for a hook in another process.
	hook, err := Open(cluster.Dir())
	must(t, err)
	must(t, hook.Stop(ctx, 1))
	eventually(t, "writes are refused", func() bool { return writer.Stats().NotEnoughReplicas > 0 })
	if id, err := cluster.AddBroker(ctx); id != 3 || err != nil {
		t.Fatalf("added broker %d with error %v, want broker 3", id, err)
	}
	must(t, hook.Start(ctx, 1))
	awaitProgress()
	must(t, writer.Verify(ctx))
}
