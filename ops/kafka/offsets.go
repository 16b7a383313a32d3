package kafka

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// Timestamps with a meaning of their own in ListOffsets.
const (
	latestOffset     int64 = -1
	earliestOffset   int64 = -2
	largestTimestamp int64 = -3
)

// leaderRetries bounds the wait for a leader that has only just been elected.
const leaderRetries = 5

type offsetAnswer struct {
	offset, timestamp int64
	err               error
}

func (r *reading) readOffsets(ctx context.Context) {
	everyPartitionAt := func(timestamp int64) map[ops.TopicPartition]offsetAnswer {
		wanted := map[ops.TopicPartition]int64{}
		for topic, partition := range r.snapshot.Partitions() {
			wanted[topic.Key(partition)] = timestamp
		}
		return r.listOffsets(ctx, wanted, r.visible, versions{1, 7})
	}
	var starts map[ops.TopicPartition]offsetAnswer
	var beside sync.WaitGroup
	beside.Go(func() { starts = everyPartitionAt(earliestOffset) })
	ends := everyPartitionAt(latestOffset)
	beside.Wait()
	for topic, partition := range r.snapshot.Partitions() {
		key := topic.Key(partition)
		start, end := starts[key], ends[key]
		switch {
		case start.err != nil:
			r.miss(ops.PartOffsets, key.String(), start.err)
		case end.err != nil:
			r.miss(ops.PartOffsets, key.String(), end.err)
		default:
			partition.StartOffset, partition.EndOffset = start.offset, max(start.offset, end.offset)
		}
	}
}

// OffsetsAt implements ops.Live.
func (c *Cluster) OffsetsAt(ctx context.Context, times map[ops.TopicPartition]time.Time) (map[ops.TopicPartition]ops.TimedOffset, error) {
	wanted := make(map[ops.TopicPartition]int64, len(times))
	for key, at := range times {
		wanted[key] = max(0, at.UnixMilli()) // a negative timestamp would ask for something else
	}
	c.learnTiering(ctx, slices.Collect(maps.Keys(times)))
	return c.findRecords(ctx, wanted, versions{1, 7})
}

// LatestTimes implements ops.Live.
func (c *Cluster) LatestTimes(ctx context.Context, partitions []ops.TopicPartition) (map[ops.TopicPartition]ops.TimedOffset, error) {
	wanted := make(map[ops.TopicPartition]int64, len(partitions))
	for _, key := range partitions {
		wanted[key] = largestTimestamp
	}
	return c.findRecords(ctx, wanted, versions{7, 7})
}

func (c *Cluster) findRecords(ctx context.Context, wanted map[ops.TopicPartition]int64, allowed versions) (map[ops.TopicPartition]ops.TimedOffset, error) {
	topics, err := c.leadersOf(ctx, maps.Keys(wanted))
	if err != nil {
		return nil, err
	}
	found := make(map[ops.TopicPartition]ops.TimedOffset, len(wanted))
	for key, answer := range c.listOffsets(ctx, wanted, topics, allowed) {
		if answer.err != nil {
			return nil, fmt.Errorf("cannot search %s by time: %w", key, answer.err)
		}
		if answer.offset >= 0 {
			found[key] = ops.TimedOffset{Offset: answer.offset, Time: time.UnixMilli(answer.timestamp).UTC()}
		}
	}
	return found, nil
}

// leadersOf reads the metadata of the topics that these partitions belong to.
func (c *Cluster) leadersOf(ctx context.Context, wanted iter.Seq[ops.TopicPartition]) (map[string]*ops.Topic, error) {
	topics, names := map[string]*ops.Topic{}, []string{}
	for key := range wanted {
		if topics[key.Topic] == nil {
			topics[key.Topic], names = &ops.Topic{}, append(names, key.Topic)
		}
	}
	response, err := c.fetchMetadata(ctx, names)
	if err != nil {
		return nil, err
	}
	var sorted ops.Snapshot
	for _, listed := range response.Topics {
		topic := topicOf(listed)
		topics[topic.Name], sorted.Topics = topic, append(sorted.Topics, topic)
	}
	sorted.Sort()
	return topics, nil
}

// listOffsets asks each leader, and follows the leaders that have just changed.
func (c *Cluster) listOffsets(ctx context.Context, wanted map[ops.TopicPartition]int64,
	topics map[string]*ops.Topic, allowed versions) map[ops.TopicPartition]offsetAnswer {
	answers := make(map[ops.TopicPartition]offsetAnswer, len(wanted))
	for attempt := 1; ; attempt++ {
		led := map[ops.BrokerID][]ops.TopicPartition{}
		for key := range wanted {
			if partition := topics[key.Topic].Partition(key.Partition); partition == nil || partition.IsOffline() {
				answers[key] = offsetAnswer{err: errors.New("it has no leader")}
			} else {
				led[partition.Leader] = append(led[partition.Leader], key)
			}
		}
		var collecting sync.Mutex
		inParallel(led, func(id ops.BrokerID, keys []ops.TopicPartition) {
			fromLeader := c.searchLeader(ctx, id, keys, wanted, allowed)
			collecting.Lock()
			defer collecting.Unlock()
			maps.Copy(answers, fromLeader)
		})
		again := map[ops.TopicPartition]int64{}
		for key, timestamp := range wanted {
			if kerr.IsRetriable(answers[key].err) {
				again[key] = timestamp
			}
		}
		if len(again) == 0 || attempt == leaderRetries || sleep(ctx, time.Duration(attempt)*retryDelay) != nil {
			return answers
		}
		var err error
		if topics, err = c.leadersOf(ctx, maps.Keys(again)); err != nil {
			return answers
		}
		wanted = again
	}
}

func (c *Cluster) askReplica(
	ctx context.Context, id ops.BrokerID, askedAs int32, keys []ops.TopicPartition, wanted map[ops.TopicPartition]int64, allowed versions,
) map[ops.TopicPartition]offsetAnswer {
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID = askedAs
	for name, partitions := range byTopic(keys) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for _, partition := range partitions {
			query := kmsg.NewListOffsetsRequestTopicPartition()
			query.Partition, query.Timestamp = partition, wanted[ops.TopicPartition{Topic: name, Partition: partition}]
			topic.Partitions = append(topic.Partitions, query)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := sendToBroker[*kmsg.ListOffsetsResponse](ctx, c, id, request, allowed)
	answers := make(map[ops.TopicPartition]offsetAnswer, len(keys))
	for _, key := range keys {
		answers[key] = offsetAnswer{err: orUnanswered(err)}
	}
	if err != nil {
		return answers
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			answers[ops.TopicPartition{Topic: topic.Topic, Partition: answer.Partition}] = offsetAnswer{answer.Offset,
				answer.Timestamp, brokerError(answer.ErrorCode, nil)}
		}
	}
	return answers
}
