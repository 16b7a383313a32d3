package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

const (
	allReplicas = -1
	// pieceBytes is the most that one partition is sent at once. It is below Kafka's default max.message.bytes.
	pieceBytes = 1_000_000
)

// errLogChanged is a final refusal: the records that were approved cannot be had again.
var errLogChanged = &explainedError{kerr.InvalidRequest,
	"the log no longer gives the records that were previewed; abort this run, and replay again to send the rest"}

// PartitionOf implements ops.Live.
func (c *Cluster) PartitionOf(key []byte, count int) int32 {
	c.mutex.Lock()
	// The library chooses from a list, which is kept so that a key costs the same however many partitions there are.
	for len(c.partitionIDs) < count {
		c.partitionIDs = append(c.partitionIDs, len(c.partitionIDs))
	}
	partitions := c.partitionIDs[:count]
	c.mutex.Unlock()
	return int32(kafkago.Murmur2Balancer{Consistent: true}.Balance(kafkago.Message{Key: key}, partitions...))
}

// copyRecords reads a whole batch before it writes any of it, so that one which has changed is not half sent.
func (c *Cluster) copyRecords(ctx context.Context, batch ops.CopyRecords) error {
	taken, count := map[ops.TopicPartition][]ops.Record{}, 0
	_, err := c.ReadRecords(ctx, batch.Ranges, func(record ops.Record) error {
		if !batch.Takes(record) {
			return nil
		}
		target := ops.TopicPartition{Topic: batch.TargetOf(record)}
		if count++; count > batch.Records || !slices.Contains(batch.Targets, target.Topic) {
			return errLogChanged
		}
		taken[target] = append(taken[target], record.Clone())
		return nil
	})
	if err == nil && count < batch.Records {
		err = errLogChanged
	}
	d := &delivery{Cluster: c, waiting: map[ops.TopicPartition][]ops.Record{}, limitBytes: pieceBytes}
	if err == nil {
		err = d.route(ctx, taken)
	}
	if err == nil {
		err = d.deliver(ctx)
	}
	switch {
	case err == nil || resultOf(err).Outcome == ops.Rejected:
		return err
	case d.written:
		// The cause is dropped, because it could pass for a promise that nothing has changed.
		return errors.New(err.Error())
	}
	return notSentError{err}
}

// delivery writes one batch. A partition has one piece in flight at a time, which keeps its order.
type delivery struct {
	*Cluster
	topics map[string]*ops.Topic

	mutex      sync.Mutex
	waiting    map[ops.TopicPartition][]ops.Record
	limitBytes int
	// written means that some of the batch is, or may be, in a log.
	written bool
	// A setback may heal. A failure ends the delivery.
	setback, failure error
}

// route gives each topic's records their partitions. As in the Java client, those with no key share one.
func (d *delivery) route(ctx context.Context, taken map[ops.TopicPartition][]ops.Record) (err error) {
	if d.topics, err = d.leadersOf(ctx, maps.Keys(taken)); err != nil {
		return err
	}
	for target, records := range taken {
		count := len(d.topics[target.Topic].Partitions)
		if count == 0 {
			return fmt.Errorf("cannot write to topic %s: %w", target.Topic, kerr.UnknownTopicOrPartition)
		}
		keyless := rand.Int32N(int32(count))
		for _, record := range records {
			target.Partition = keyless
			if record.Key != nil {
				target.Partition = d.PartitionOf(record.Key, count)
			}
			d.waiting[target] = append(d.waiting[target], record)
		}
	}
	return nil
}

func (d *delivery) deliver(ctx context.Context) (err error) {
	for deadline := time.Now().Add(fetchTimeout); len(d.waiting) > 0; {
		d.setback = nil
		led := map[ops.BrokerID]map[ops.TopicPartition][]ops.Record{}
		for key, records := range d.waiting {
			leader := ops.NoLeader
			if partition := d.topics[key.Topic].Partition(key.Partition); partition != nil {
				leader = partition.Leader
			}
			if led[leader] == nil {
				led[leader] = map[ops.TopicPartition][]ops.Record{}
			}
			led[leader][key] = firstPiece(records, d.limitBytes)
		}
		inParallel(led, func(id ops.BrokerID, pieces map[ops.TopicPartition][]ops.Record) { d.produce(ctx, id, pieces) })
		switch {
		case d.failure != nil:
			return d.failure
		case d.setback == nil:
			continue
		case time.Now().After(deadline) || sleep(ctx, retryDelay) != nil:
			return d.setback
		}
		if d.topics, err = d.leadersOf(ctx, maps.Keys(d.waiting)); err != nil {
			return err
		}
	}
	return nil
}

// firstPiece returns the first record, and as many more as fit.
func firstPiece(records []ops.Record, limitBytes int) []ops.Record {
	for i, record := range records {
		limitBytes -= record.Size()
		if limitBytes < 0 {
			return records[:max(1, i)]
		}
	}
	return records
}

func (d *delivery) produce(ctx context.Context, leader ops.BrokerID, pieces map[ops.TopicPartition][]ops.Record) {
	keys := slices.Collect(maps.Keys(pieces))
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = allReplicas, brokerTimeoutMillis
	for name, partitions := range byTopic(keys) {
		topic := kmsg.ProduceRequestTopic{Topic: name}
		for _, partition := range partitions {
			piece := pieces[ops.TopicPartition{Topic: name, Partition: partition}]
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: encodeRecords(piece, d.Now())})
		}
		request.Topics = append(request.Topics, topic)
	}
	// Headers need version 3, and version 13 names topics by id.
	response, err := sendToBroker[*kmsg.ProduceResponse](ctx, d.Cluster, leader, request, versions{3, 11})
	answers := partitionErrors{}
	if err == nil {
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				answers.set(topic.Topic, answer.Partition, brokerError(answer.ErrorCode, answer.ErrorMessage))
			}
		}
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for i, err := range answers.inOrder(keys, err) {
		d.note(keys[i], len(pieces[keys[i]]), err)
	}
}

// note takes in what became of a partition's first records. A piece whose fate is unknown is not sent again.
func (d *delivery) note(key ops.TopicPartition, count int, err error) {
	if err == nil {
		d.written, d.waiting[key] = true, d.waiting[key][count:]
		if len(d.waiting[key]) == 0 {
			delete(d.waiting, key)
		}
		return
	}
	err = fmt.Errorf("cannot write to %s: %w", key, err)
	switch outcome := resultOf(err).Outcome; {
	case count > 1 && (errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)):
		d.limitBytes /= 2
	case outcome == ops.Unknown || errors.Is(err, kerr.NotEnoughReplicasAfterAppend):
		d.written, d.failure = true, err
	case outcome == ops.Deferred:
		d.setback = err
	default:
		d.failure = err
	}
}

// encodeRecords makes one uncompressed batch. It bears the time of the replay, since retention could delete an older one unread.
func encodeRecords(records []ops.Record, now time.Time) []byte {
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		FirstTimestamp: now.UnixMilli(), MaxTimestamp: now.UnixMilli(), LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
	}
	var scratch []byte
	for i, record := range records {
		stored := kmsg.Record{OffsetDelta: int32(i), Key: record.Key, Value: record.Value}
		for _, header := range record.Headers {
			stored.Headers = append(stored.Headers, kmsg.Header{Key: header.Key, Value: header.Value})
		}
		scratch = stored.AppendTo(scratch[:0])
		body := scratch[1:] // the length, left at zero, takes one byte
		batch.Records = append(binary.AppendVarint(batch.Records, int64(len(body))), body...)
	}
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw)-bodyAt))
	binary.BigEndian.PutUint32(raw[magicAt+1:], crc32.Checksum(raw[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}
