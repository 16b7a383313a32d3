package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// The replica ids that a client gives in ListOffsets. Only the leader answers a consumer. Any replica
// answers Kafka's debugging consumer, with the end of its own log.
const (
	consumerReplica  = -1
	debuggingReplica = -2
)

// readRecovery runs once the topics' settings are read. It asks nothing of a cluster with no partition offline or below min ISR.
func (r *reading) readRecovery(ctx context.Context) {
	if r.scope.Parts&ops.PartRecovery == 0 {
		return
	}
	var names []string
	for _, topic := range r.snapshot.Topics {
		needed := topic.MinISR()
		if slices.ContainsFunc(topic.Partitions, func(p ops.Partition) bool { return p.IsOffline() || len(p.ISR) < min(needed, len(p.Replicas)) }) {
			names = append(names, topic.Name)
		}
	}
	for batch := range slices.Chunk(names, resourcesPerRequest) {
		// A Kafka without the request has no ELR.
		if err := r.readELR(ctx, batch); err != nil && !errors.Is(err, errUnsupported) {
			r.miss(ops.PartRecovery, "", err)
			break
		}
	}
	r.readLogEnds(ctx)
}

func (r *reading) readELR(ctx context.Context, names []string) error {
	var cursor *kmsg.DescribeTopicPartitionsRequestCursor
	for {
		response, err := askAny[*kmsg.DescribeTopicPartitionsResponse](ctx, r.Cluster, func() kmsg.Request {
			request := kmsg.NewPtrDescribeTopicPartitionsRequest()
			request.Cursor = cursor
			for _, name := range names {
				request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
			}
			return request
		}, versions{0, 0})
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			if err := brokerError(topic.ErrorCode, nil); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
				return err
			}
			for _, described := range topic.Partitions {
				r.recordELR(valueOf(topic.Topic), described)
			}
		}
		if response.NextCursor == nil {
			return nil
		}
		cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: response.NextCursor.Topic, Partition: response.NextCursor.Partition}
	}
}

func (r *reading) recordELR(topic string, described kmsg.DescribeTopicPartitionsResponseTopicPartition) {
	_, partition := r.snapshot.Partition(ops.TopicPartition{Topic: topic, Partition: described.Partition})
	if partition != nil && (partition.IsOffline() || len(described.EligibleLeaderReplicas) > 0) {
		partition.Recovery = &ops.Recovery{
			ELR: convertIDs[ops.BrokerID](described.EligibleLeaderReplicas), LastKnownELR: convertIDs[ops.BrokerID](described.LastKnownELR),
		}
	}
}

// readLogEnds leaves no gap: a replica that does not answer has no entry, which the guard of an unclean election reports.
func (r *reading) readLogEnds(ctx context.Context) {
	held, wanted := map[ops.BrokerID][]ops.TopicPartition{}, map[ops.TopicPartition]int64{}
	for topic, partition := range r.snapshot.Partitions() {
		for _, id := range partition.Replicas {
			if partition.IsOffline() && r.snapshot.IsUp(id) {
				held[id], wanted[topic.Key(partition)] = append(held[id], topic.Key(partition)), latestOffset
			}
		}
	}
	inParallel(held, func(id ops.BrokerID, keys []ops.TopicPartition) {
		answers := r.askReplica(ctx, id, debuggingReplica, keys, wanted, versions{1, 7})
		r.write(func(s *ops.Snapshot) {
			for key, answer := range answers {
				_, partition := s.Partition(key)
				if answer.err != nil || partition == nil || (partition.Recovery == nil && s.Missed(ops.PartRecovery)) {
					continue
				}
				if partition.Recovery == nil {
					partition.Recovery = &ops.Recovery{}
				}
				if partition.Recovery.LogEnds == nil {
					partition.Recovery.LogEnds = map[ops.BrokerID]int64{}
				}
				partition.Recovery.LogEnds[id] = answer.offset
			}
		})
	})
}
