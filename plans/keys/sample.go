// Package keys samples a topic's recent keys, and predicts where they land.
package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"kops/ops"
)

// DefaultRecords is the usual size of a sample.
const DefaultRecords = 10_000

const (
	mostBytes = 128 << 20
	// leastOffsets gets past the transaction markers at the end of a quiet partition.
	leastOffsets = 10
)

// Sample is what the latest records say of a topic's keys.
type Sample struct {
	// Unknown says why no sample could be taken. The topic may still be keyed.
	Unknown string `json:"unknown,omitempty"`
	Records int    `json:"records"`
	// Keyed counts the records whose key is not null, and Distinct their keys.
	Keyed    int `json:"keyed_records"`
	Distinct int `json:"distinct_keys"`
	// Misplaced counts the keyed records that are not where the Java client would put them today.
	Misplaced int `json:"misplaced_records"`
	// Moving counts the distinct keys that the new partition count sends elsewhere.
	Moving int `json:"moving_keys"`
	// Keys has the hottest first. They are users' data, so no plan or journal holds them.
	Keys []Key `json:"-"`
	// Fresh tells a sample that this command took from one that it read from a plan or a journal.
	Fresh bool `json:"-"`
}

// Key is one sampled key, with its partition under the Java client before and after the change.
type Key struct {
	Bytes         []byte
	Records       int
	Before, After int32
}

var errEnough = errors.New("the sample is full")

// Take samples at most limit records, and predicts their partitions among newCount. It reads PartOffsets.
func Take(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot, topic *ops.Topic, limit, newCount int) Sample {
	reader := cluster.Live()
	if reader == nil {
		return Sample{Unknown: "a simulated cluster has no records"}
	}
	if unread := ops.Unchecked(s.About(topic.Name), ops.PartOffsets); len(unread) > 0 {
		return Sample{Unknown: unread[0].Detail}
	}
	var sample Sample
	seen, readBytes := map[string]*Key{}, 0
	unread, err := reader.ReadRecords(ctx, latest(topic, limit), func(record ops.Record) error {
		if sample.Records == limit || readBytes > mostBytes {
			return errEnough
		}
		sample.Records, readBytes = sample.Records+1, readBytes+record.Size()
		if record.Key == nil {
			return nil
		}
		key := seen[string(record.Key)]
		if key == nil {
			key = &Key{Bytes: slices.Clone(record.Key), Before: reader.PartitionOf(record.Key, len(topic.Partitions)),
				After: reader.PartitionOf(record.Key, newCount)}
			seen[string(record.Key)] = key
		}
		sample.Keyed, key.Records = sample.Keyed+1, key.Records+1
		if key.Before != record.Partition {
			sample.Misplaced++
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return Sample{Unknown: err.Error()}
	}
	if len(seen) == 0 && len(unread) > 0 {
		return Sample{Unknown: fmt.Sprintf("the latest records of %s are %s", unread[0].TopicPartition, unread[0].Cause)}
	}
	for _, key := range seen {
		sample.Keys = append(sample.Keys, *key)
		if key.Before != key.After {
			sample.Moving++
		}
	}
	slices.SortFunc(sample.Keys, func(a, b Key) int { return cmp.Or(b.Records-a.Records, slices.Compare(a.Bytes, b.Bytes)) })
	sample.Distinct = len(seen)
	return sample
}

// latest shares the sample out by the partitions' depths, since equal shares would understate a hot key.
func latest(topic *ops.Topic, limit int) []ops.OffsetRange {
	total := 1.0
	for _, partition := range topic.Partitions {
		total += float64(partition.EndOffset - partition.StartOffset)
	}
	ranges := make([]ops.OffsetRange, len(topic.Partitions))
	for i, partition := range topic.Partitions {
		share := int64(math.Ceil(float64(limit) * float64(partition.EndOffset-partition.StartOffset) / total))
		from := max(partition.StartOffset, partition.EndOffset-max(share, leastOffsets))
		ranges[i] = ops.OffsetRange{TopicPartition: topic.Key(&partition), From: from, To: partition.EndOffset}
	}
	return ranges
}
