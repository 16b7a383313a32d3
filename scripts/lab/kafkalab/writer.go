package kafkalab

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
)

// Forty requests of five records a second cost the brokers little.
const (
	writeInterval     = 25 * time.Millisecond
	writeBatchRecords = 5
)

// Writer writes about 200 small records a second to a topic with acks=all, to each
// partition in turn, and remembers those that were acknowledged.
type Writer struct {
	cluster  *Cluster
	producer *producer
	// prefix tells this writer's records from all others in the topic.
	prefix string
	stop   context.CancelFunc
	done   sync.WaitGroup

	mutex sync.Mutex
	stats WriterStats
	// acknowledged holds the values of records, by partition.
	acknowledged [][]string
}

// WriterStats counts what a Writer has seen so far.
type WriterStats struct {
	// Acknowledged is a number of records.
	Acknowledged int
	// NotEnoughReplicas counts requests refused because a partition was below its minimum
	// ISR, before or after the append.
	NotEnoughReplicas int
	// OtherErrors counts requests that failed otherwise, as some do in any leader change.
	OtherErrors int
	// LastError is the latest failure of either kind.
	LastError error
}

// StartWriter starts writing to an existing topic, until Stop or Verify or the end of ctx.
func (c *Cluster) StartWriter(ctx context.Context, topic string) (*Writer, error) {
	p, err := c.newProducer(ctx, topic)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	w := &Writer{cluster: c, producer: p, prefix: randomID() + ":", stop: stop, acknowledged: make([][]string, p.partitions)}
	w.done.Go(func() { w.run(ctx) })
	return w, nil
}

// run keeps at most one request in flight for each partition, so that a stalled
// partition does not hold up the others.
func (w *Writer) run(ctx context.Context) {
	defer w.producer.close()
	var requests sync.WaitGroup
	defer requests.Wait()
	busy := make([]sync.Mutex, w.producer.partitions)
	for batch := 0; pause(ctx, writeInterval) == nil; batch++ {
		if partition := batch % len(busy); busy[partition].TryLock() {
			requests.Go(func() {
				defer busy[partition].Unlock()
				w.write(ctx, partition, batch)
			})
		}
	}
}

// write never retries: a failed batch was promised nothing, and the next one follows soon.
func (w *Writer) write(ctx context.Context, partition, batch int) {
	values := make([][]byte, writeBatchRecords)
	for index := range values {
		values[index] = fmt.Appendf(nil, "%s%d:%d", w.prefix, partition, batch*writeBatchRecords+index)
	}
	err := w.producer.send(ctx, partition, values)

	w.mutex.Lock()
	defer w.mutex.Unlock()
	switch {
	case err == nil:
		for _, value := range values {
			w.acknowledged[partition] = append(w.acknowledged[partition], string(value))
		}
		w.stats.Acknowledged += len(values)
	case errors.Is(err, kafka.NotEnoughReplicas), errors.Is(err, kafka.NotEnoughReplicasAfterAppend):
		w.stats.NotEnoughReplicas++
		w.stats.LastError = err
	case ctx.Err() == nil:
		w.stats.OtherErrors++
		w.stats.LastError = err
	}
}

// Stats returns the counts so far.
func (w *Writer) Stats() WriterStats {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.stats
}

// Stop ends the writing and returns the final counts. It may be called more than once.
func (w *Writer) Stop() WriterStats {
	w.stop()
	w.done.Wait()
	return w.Stats()
}
