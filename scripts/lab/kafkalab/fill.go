package kafkalab

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"
)

const (
	fillRecordBytes = 10_000
	// Small batches, because a fetch returns whole batches however low the throttle is.
	fillBatchRecords = 10
	retryTimeout     = time.Minute
	retryInterval    = 100 * time.Millisecond
)

// producer sends acks=all batches to the partitions of one topic.
type producer struct {
	client     *kafka.Client
	transport  *kafka.Transport
	topic      string
	partitions int
}

func (c *Cluster) newProducer(ctx context.Context, topic string) (*producer, error) {
	s, err := loadState(c.dir)
	if err != nil {
		return nil, err
	}
	// kafka-go learns of a new leader only when its metadata expires.
	transport := &kafka.Transport{ClientID: "kafkalab", MetadataTTL: time.Second, MetadataTopics: []string{topic}}
	p := &producer{
		client:    &kafka.Client{Addr: kafka.TCP(strings.Split(s.bootstrap(), ",")...), Transport: transport, Timeout: 15 * time.Second},
		transport: transport,
		topic:     topic,
	}
	// A topic that was just created takes a moment to reach every broker.
	if err := retry(ctx, 10*time.Second, p.countPartitions); err != nil {
		p.close()
		return nil, fmt.Errorf("find topic %s: %w", topic, err)
	}
	return p, nil
}

func (p *producer) countPartitions(ctx context.Context) error {
	metadata, err := p.client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{p.topic}})
	if err != nil {
		return err
	}
	if len(metadata.Topics) == 0 {
		return kafka.UnknownTopicOrPartition
	}
	p.partitions = len(metadata.Topics[0].Partitions)
	return metadata.Topics[0].Error
}

func (p *producer) send(ctx context.Context, partition int, values [][]byte) error {
	records := make([]kafka.Record, len(values))
	for index, value := range values {
		records[index] = kafka.Record{Value: kafka.NewBytes(value)}
	}
	response, err := p.client.Produce(ctx, &kafka.ProduceRequest{
		Topic: p.topic, Partition: partition, RequiredAcks: kafka.RequireAll, Records: kafka.NewRecordReader(records...),
	})
	if err != nil {
		return err
	}
	return response.Error
}

func (p *producer) close() { p.transport.CloseIdleConnections() }

func retry(ctx context.Context, timeout time.Duration, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		err := attempt(ctx)
		var refusal kafka.Error
		if err == nil || errors.As(err, &refusal) && !refusal.Temporary() || pause(ctx, retryInterval) != nil {
			return err
		}
	}
}

// Fill writes so many million bytes of incompressible records to an existing topic, in
// equal shares to its partitions, and returns once all in-sync replicas have them.
func (c *Cluster) Fill(ctx context.Context, topic string, megabytes int) error {
	p, err := c.newProducer(ctx, topic)
	if err != nil {
		return err
	}
	defer p.close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for partition := range p.partitions {
		group.Go(func() error { return p.fill(ctx, partition, megabytes*1_000_000/p.partitions) })
	}
	return group.Wait()
}

func (p *producer) fill(ctx context.Context, partition, remainingBytes int) error {
	for remainingBytes > 0 {
		noise := make([]byte, min(remainingBytes, fillBatchRecords*fillRecordBytes))
		remainingBytes -= len(noise)
		_, _ = rand.Read(noise) // Documented never to fail.
		// No line breaks, so that each record is one line of the console consumer's output.
		values := slices.Collect(slices.Chunk(bytes.ReplaceAll(noise, []byte{'\n'}, []byte{0}), fillRecordBytes))
		if err := retry(ctx, retryTimeout, func(ctx context.Context) error { return p.send(ctx, partition, values) }); err != nil {
			return fmt.Errorf("fill %s-%d: %w", p.topic, partition, err)
		}
	}
	return nil
}
