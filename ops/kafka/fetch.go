package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

const (
	// roundBytes is shared between the leaders that are asked at once. A broker exceeds a limit only to send one whole batch.
	roundBytes     = 32 << 20
	partitionBytes = 1 << 20
	// fetchTimeout is how long a read may get nowhere, which outlasts the election after a broker's crash.
	fetchTimeout  = 30 * time.Second
	readCommitted = 1
)

// recordStream is one call of ReadRecords.
type recordStream struct {
	*Cluster
	visit func(ops.Record) error

	// mutex lets one leader's reply be handled at a time.
	mutex sync.Mutex
	// left holds each partition's unread ranges. The first one's From moves up as it is read.
	left   map[ops.TopicPartition][]ops.OffsetRange
	unread []ops.UnreadRange
	// advanced and setback describe the current round. A setback may heal; a failure ends the read.
	advanced         bool
	setback, failure error
	// reroutedAt is when leaders were last looked up again.
	reroutedAt time.Time
	// remoteAtOnce is how many tiered partitions a leader is asked for. It falls after a round in which a broker's queue was full.
	remoteAtOnce int
	queueWasFull bool
}

// ReadRecords implements ops.RecordReader.
func (c *Cluster) ReadRecords(ctx context.Context, ranges []ops.OffsetRange, visit func(ops.Record) error) ([]ops.UnreadRange, error) {
	s := &recordStream{Cluster: c, visit: visit, left: map[ops.TopicPartition][]ops.OffsetRange{}, remoteAtOnce: remoteReadsAtOnce}
	for _, wanted := range ranges {
		if wanted.From < 0 {
			return nil, fmt.Errorf("cannot read %s from the negative offset %d", wanted.TopicPartition, wanted.From)
		}
		if wanted.From < wanted.To {
			s.left[wanted.TopicPartition] = append(s.left[wanted.TopicPartition], wanted)
		}
	}
	c.learnTiering(ctx, slices.Collect(maps.Keys(s.left)))
	var topics map[string]*ops.Topic
	for advancedAt := time.Now(); len(s.left) > 0; {
		if topics == nil {
			var err error
			if topics, err = c.leadersOf(ctx, maps.Keys(s.left)); err != nil {
				return nil, err
			}
		}
		s.fetchRound(ctx, topics)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case s.failure != nil:
			return nil, s.failure
		case s.advanced:
			advancedAt = time.Now()
		case time.Since(advancedAt) > fetchTimeout:
			return nil, fmt.Errorf("no records came for %s: %w", ops.Span(fetchTimeout), orUnanswered(s.setback))
		default:
			_ = sleep(ctx, retryDelay) // the next round sees a cancellation
		}
		if s.setback != nil {
			topics = nil
		}
		// A broker that runs out of time for its remote reads answers with no records and no error.
		if s.queueWasFull || !s.advanced {
			s.remoteAtOnce = max(1, s.remoteAtOnce/2)
		} else {
			s.remoteAtOnce = min(remoteReadsAtOnce, s.remoteAtOnce+1)
		}
	}
	slices.SortStableFunc(s.unread, func(a, b ops.UnreadRange) int { return a.Compare(b.TopicPartition) })
	return s.unread, nil
}

// fetchRound asks each leader once for what it still owes.
func (s *recordStream) fetchRound(ctx context.Context, topics map[string]*ops.Topic) {
	s.advanced, s.setback, s.queueWasFull = false, nil, false
	led := map[ops.BrokerID][]ops.OffsetRange{}
	for key, ranges := range s.left {
		switch partition := topics[key.Topic].Partition(key.Partition); {
		case partition == nil:
			s.failure = fmt.Errorf("cannot read %s: it does not exist, or this principal cannot see it", key)
			return
		case partition.IsOffline():
			s.noteError(key, kerr.LeaderNotAvailable)
		default:
			led[partition.Leader] = append(led[partition.Leader], ranges[0])
		}
	}
	inParallel(led, func(id ops.BrokerID, ranges []ops.OffsetRange) {
		request := fetchRequest(s.withinRemoteQueue(ranges, s.remoteAtOnce), max(partitionBytes, roundBytes/len(led)))
		// Version 13 names topics by id.
		response, err := sendToBroker[*kmsg.FetchResponse](ctx, s.Cluster, id, request, versions{4, 12})
		if err == nil {
			err = brokerError(response.ErrorCode, nil)
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if err != nil {
			s.noteError(ranges[0].TopicPartition, err)
			return
		}
		s.takeReply(ctx, id, response, topics)
	})
}

func fetchRequest(ranges []ops.OffsetRange, maxBytes int) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.SessionEpoch, request.IsolationLevel = -1, -1, readCommitted
	// With no least size the broker answers at once, unless it must go to tiered storage.
	request.MaxBytes, request.MaxWaitMillis = int32(maxBytes), brokerTimeoutMillis
	slices.SortFunc(ranges, func(a, b ops.OffsetRange) int { return a.Compare(b.TopicPartition) })
	for i, wanted := range ranges {
		if i == 0 || ranges[i-1].Topic != wanted.Topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: wanted.Topic})
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = wanted.Partition, wanted.From, partitionBytes
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, partition)
	}
	return request
}

func (s *recordStream) takeReply(ctx context.Context, leader ops.BrokerID, response *kmsg.FetchResponse, topics map[string]*ops.Topic) {
	outside := map[ops.TopicPartition]int64{}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			answer := &topic.Partitions[i]
			key := ops.TopicPartition{Topic: topic.Topic, Partition: answer.Partition}
			switch {
			case s.failure != nil || s.left[key] == nil:
			case answer.ErrorCode == kerr.OffsetOutOfRange.Code:
				outside[key] = earliestOffset
			case mayBeFullQueue(brokerError(answer.ErrorCode, nil)):
				s.untiered.set(key.Topic, false) // It may have become tiered since it was asked about.
				s.setback, s.queueWasFull = fmt.Errorf("cannot read %s: %w", key, remoteReadError(leader)), true
			case answer.ErrorCode != 0:
				s.noteError(key, brokerError(answer.ErrorCode, nil))
			default:
				s.takeRecords(s.left[key][0], answer)
			}
		}
	}
	// The error does not say at which end of the log the offset lies.
	for key, start := range s.listOffsets(ctx, outside, topics, versions{1, 7}) {
		switch wanted := s.left[key][0]; {
		case start.err != nil:
			s.noteError(key, start.err)
		case wanted.From < start.offset:
			s.skip(wanted, start.offset, ops.UnreadDeleted)
		default:
			s.skip(wanted, wanted.To, ops.UnreadUnwritten)
		}
	}
}

func (s *recordStream) takeRecords(wanted ops.OffsetRange, answer *kmsg.FetchResponseTopicPartition) {
	next, err := visitBatches(wanted, answer, s.visit)
	switch {
	case err != nil:
		s.failure = err
	case next > wanted.From:
		s.advance(wanted.TopicPartition, next)
	case wanted.From < answer.LastStableOffset:
		// The reply was full before this partition's turn.
	case time.Since(s.reroutedAt) < leaderRetries*retryDelay:
		// A new leader's high watermark trails the old one's for a moment.
	case wanted.From < answer.HighWatermark:
		s.skip(wanted, wanted.To, ops.UnreadUncommitted)
	default:
		s.skip(wanted, wanted.To, ops.UnreadUnwritten)
	}
}

func (s *recordStream) skip(wanted ops.OffsetRange, to int64, cause ops.UnreadCause) {
	wanted.To = min(wanted.To, to)
	s.unread = append(s.unread, ops.UnreadRange{OffsetRange: wanted, Cause: cause})
	s.advance(wanted.TopicPartition, to)
}

func (s *recordStream) advance(key ops.TopicPartition, to int64) {
	ranges := s.left[key]
	s.advanced, ranges[0].From = true, to
	switch {
	case to < ranges[0].To:
	case len(ranges) > 1:
		s.left[key] = ranges[1:]
	default:
		delete(s.left, key)
	}
}

// noteError notes an error. All but a broker's final refusal may heal once the leaders are looked up again.
func (s *recordStream) noteError(key ops.TopicPartition, err error) {
	err = fmt.Errorf("cannot read %s: %w", key, err)
	if resultOf(err).Outcome != ops.Rejected && !errors.Is(err, kerr.CorruptMessage) {
		s.setback, s.reroutedAt = err, time.Now()
	} else if s.failure == nil {
		s.failure = err
	}
}
