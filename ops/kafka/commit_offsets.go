package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

const (
	// commitBytes keeps a request within the 1 MiB batch that the coordinator writes it as.
	commitBytes         = 768 << 10
	commitOverheadBytes = 80
)

func (c *Cluster) commitOffsets(ctx context.Context, commits []ops.CommitOffset) []error {
	places := map[string][]int{}
	for i, commit := range commits {
		places[commit.Group] = append(places[commit.Group], i)
	}
	errs := make([]error, len(commits))
	inParallel(places, func(group string, places []int) {
		coordinator, err := c.findCoordinator(ctx, group)
		if _, silent := errors.AsType[*addressError](err); silent {
			err = notSentError{err}
		}
		for len(places) > 0 {
			batch, keys := nextCommits(commits, places)
			answers, whole := partitionErrors{}, err
			if whole == nil && batch[0].To == nil {
				whole = c.deleteCommits(ctx, coordinator, group, keys, answers)
			} else if whole == nil {
				whole = c.sendCommits(ctx, coordinator, batch, answers)
			}
			for i, err := range answers.inOrder(keys, whole) {
				errs[places[i]] = err
			}
			places = places[len(batch):]
		}
	})
	return errs
}

// nextCommits returns as many from the front as one request can carry: all commits, or all deletions.
func nextCommits(commits []ops.CommitOffset, places []int) (batch []ops.CommitOffset, keys []ops.TopicPartition) {
	size := 0
	for _, place := range places {
		commit := commits[place]
		size += commitOverheadBytes + len(commit.Group) + len(commit.Topic)
		if commit.To != nil {
			size += len(commit.To.Metadata)
		}
		if len(batch) > 0 && (size > commitBytes || (commit.To == nil) != (batch[0].To == nil)) {
			break
		}
		batch, keys = append(batch, commit), append(keys, commit.TopicPartition)
	}
	return batch, keys
}

// sendCommits commits as nobody, which Kafka accepts only while the group has no members.
func (c *Cluster) sendCommits(ctx context.Context, coordinator string, batch []ops.CommitOffset, answers partitionErrors) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Generation = batch[0].Group, -1
	topics := map[string]kmsg.OffsetCommitRequestTopic{}
	for _, commit := range batch {
		partition := kmsg.NewOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset, partition.Metadata = commit.Partition, commit.To.Offset, &commit.To.Metadata
		topics[commit.Topic] = kmsg.OffsetCommitRequestTopic{Topic: commit.Topic, Partitions: append(topics[commit.Topic].Partitions, partition)}
	}
	request.Topics = slices.Collect(maps.Values(topics))
	// Version 10 names topics by id.
	response, err := send[*kmsg.OffsetCommitResponse](ctx, c, coordinator, request, versions{2, 9})
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			answers.set(topic.Topic, partition.Partition, brokerError(partition.ErrorCode, nil))
		}
	}
	return nil
}

func (c *Cluster) deleteCommits(ctx context.Context, coordinator, group string, keys []ops.TopicPartition, answers partitionErrors) error {
	request := kmsg.NewPtrOffsetDeleteRequest()
	request.Group = group
	for name, partitions := range byTopic(keys) {
		topic := kmsg.OffsetDeleteRequestTopic{Topic: name}
		for _, partition := range partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: partition})
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := send[*kmsg.OffsetDeleteResponse](ctx, c, coordinator, request, versions{0, 0})
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			answers.set(topic.Topic, partition.Partition, brokerError(partition.ErrorCode, nil))
		}
	}
	return brokerError(response.ErrorCode, nil)
}
