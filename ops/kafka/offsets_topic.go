package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// hasOffsetsTopic must be asked before any coordinator is looked for, since that makes Kafka create the topic.
func (c *Cluster) hasOffsetsTopic(ctx context.Context) (bool, error) {
	response, err := c.fetchMetadata(ctx, []string{ops.OffsetsTopic})
	if err != nil {
		return false, err
	}
	if len(response.Topics) != 1 {
		return false, errUnanswered
	}
	if code := response.Topics[0].ErrorCode; code != kerr.TopicAuthorizationFailed.Code {
		return code != kerr.UnknownTopicOrPartition.Code, nil
	}
	// Kafka does not tell this principal whether the topic exists, but the brokers' disks do.
	s, err := c.Observe(ctx, ops.Scope{Parts: ops.PartDisks, Topics: []string{}})
	if err != nil {
		return false, err
	}
	onDisk := slices.ContainsFunc(s.Hidden, func(topic ops.HiddenTopic) bool { return topic.Name == ops.OffsetsTopic })
	if !onDisk && s.Missed(ops.PartDisks) {
		return false, errHidden([]string{ops.OffsetsTopic})
	}
	return onDisk, nil
}

// CreateOffsetsTopic implements ops.Cluster.
func (c *Cluster) CreateOffsetsTopic(ctx context.Context, brokers []ops.Broker) error {
	var err error
	if brokers == nil {
		_, err = c.findCoordinator(ctx, lockGroup)
	} else {
		err = c.createOffsetsTopicOn(ctx, brokers)
	}
	if err != nil && !errors.Is(err, kerr.CoordinatorNotAvailable) && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("it cannot be created: %w", err)
	}
	for giveUp := time.Now().Add(metadataLag); time.Now().Before(giveUp); {
		if exists, err := c.hasOffsetsTopic(ctx); exists || err != nil {
			return err
		}
		if err := sleep(ctx, lockRetryDelay/5); err != nil {
			return err
		}
	}
	return errors.New("the brokers did not create it")
}

// createOffsetsTopicOn gives the topic the settings that the group coordinator would, and chooses only its placement.
func (c *Cluster) createOffsetsTopicOn(ctx context.Context, brokers []ops.Broker) error {
	s, err := c.Observe(ctx, ops.Scope{Parts: ops.PartBrokerConfigs, Topics: []string{}, AllSettings: true})
	if err != nil {
		return err
	}
	var settings ops.Settings
	if broker := s.Broker(brokers[0].ID); broker != nil {
		settings = broker.Settings
	}
	count, countErr := strconv.Atoi(settings["offsets.topic.num.partitions"].Value)
	factor, factorErr := strconv.Atoi(settings[ops.OffsetsFactorKey].Value)
	if countErr != nil || factorErr != nil {
		return fmt.Errorf("broker %d does not tell its settings", brokers[0].ID)
	}
	topic := kmsg.NewCreateTopicsRequestTopic()
	topic.Topic, topic.NumPartitions, topic.ReplicationFactor = ops.OffsetsTopic, -1, -1
	topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{
		{Name: ops.PolicyKey, Value: new("compact")},
		{Name: "compression.type", Value: new("producer")},
		{Name: ops.SegmentSizeKey, Value: new(settings["offsets.topic.segment.bytes"].Value)},
	}
	leads := map[ops.BrokerID]int{}
	for replicas := range ops.Stripe(&ops.Snapshot{Brokers: brokers}, count, factor) {
		slices.SortStableFunc(replicas, func(a, b ops.BrokerID) int { return leads[a] - leads[b] })
		leads[replicas[0]]++
		assignment := kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(len(topic.ReplicaAssignment)), Replicas: convertIDs[int32](replicas)}
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, assignment)
	}
	if len(topic.ReplicaAssignment) != count {
		return fmt.Errorf("it needs %s", ops.Count(factor, "broker"))
	}
	return c.sendCreateTopic(ctx, topic, false)
}
