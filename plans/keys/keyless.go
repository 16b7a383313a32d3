package keys

import (
	"context"
	"fmt"

	"kops/ops"
)

const (
	// presenceBytes is about how much of a topic is read to see whether its records have keys.
	presenceBytes = 32 << 20
	// presenceOffsets is how far back each partition is read, if its records are small enough.
	presenceOffsets = 1000
)

// Presence says whether a topic's latest records have keys.
type Presence struct {
	Records int `json:"records"`
	// Keyless counts the records whose key is null. An empty key is a key.
	Keyless int `json:"keyless_records"`
	// Unknown says why some of the topic could not be sampled. That part may have records without keys.
	Unknown string `json:"unknown,omitempty"`
}

// CheckPresence reads the latest records of every partition, since a producer
// without keys may write to only one of them for a long time. It reads PartOffsets.
func CheckPresence(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot, topic *ops.Topic) Presence {
	reader := cluster.Live()
	if reader == nil {
		return Presence{Unknown: "a simulated cluster has no records"}
	}
	if unread := ops.Unchecked(s.About(topic.Name), ops.PartOffsets); len(unread) > 0 {
		return Presence{Unknown: unread[0].Detail}
	}
	var presence Presence
	ranges, sampled := tails(topic), map[ops.TopicPartition]bool{}
	unread, err := reader.ReadRecords(ctx, ranges, func(record ops.Record) error {
		sampled[record.TopicPartition] = true
		presence.Records++
		if record.Key == nil {
			presence.Keyless++
		}
		return nil
	})
	if err != nil {
		presence.Unknown = err.Error()
		return presence
	}
	for _, missed := range unread {
		if !sampled[missed.TopicPartition] {
			presence.Unknown = fmt.Sprintf("the latest records of %s are %s", missed.TopicPartition, missed.Cause)
			return presence
		}
	}
	for _, tail := range ranges {
		if !sampled[tail.TopicPartition] {
			presence.Unknown = fmt.Sprintf("the latest offsets of %s hold no committed record", tail.TopicPartition)
			return presence
		}
	}
	return presence
}

// tails returns the end of each partition that holds any offsets.
func tails(topic *ops.Topic) []ops.OffsetRange {
	var ranges []ops.OffsetRange
	for i := range topic.Partitions {
		partition := &topic.Partitions[i]
		held := partition.EndOffset - partition.StartOffset
		if held <= 0 {
			continue
		}
		count := int64(min(presenceOffsets, DefaultRecords/len(topic.Partitions)))
		if recordBytes := partition.SizeBytes / held; recordBytes > 0 {
			count = min(count, presenceBytes/int64(len(topic.Partitions))/recordBytes)
		}
		from := max(partition.StartOffset, partition.EndOffset-max(count, leastOffsets))
		ranges = append(ranges, ops.OffsetRange{TopicPartition: topic.Key(partition), From: from, To: partition.EndOffset})
	}
	return ranges
}
