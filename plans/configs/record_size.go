package configs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"kops/ops"
)

// The extent of a sample of record sizes, which is small because most of it comes from remote storage.
const (
	sizedPartitions = 4
	sizedOffsets    = 50
	sizedBytes      = 16 << 20
)

var errSampleFull = errors.New("the sample is full")

// MeasureRecords returns how many bytes a topic's average record takes in the log, or 0 if it
// found none. Brokers report only the local size of a tiered log, so this is how the rest is estimated.
func MeasureRecords(ctx context.Context, reader ops.RecordReader, topic *ops.Topic) (float64, error) {
	records, storedBytes := 0, 0.0
	_, err := reader.ReadRecords(ctx, sizedRanges(topic), func(record ops.Record) error {
		records++
		storedBytes += record.StoredBytes
		if storedBytes > sizedBytes {
			return errSampleFull
		}
		return nil
	})
	if err != nil && !errors.Is(err, errSampleFull) {
		return 0, err
	}
	return storedBytes / float64(max(1, records)), nil
}

// sizedRanges returns the start, the middle and the end of the longest partitions.
func sizedRanges(topic *ops.Topic) []ops.OffsetRange {
	held := func(p ops.Partition) int64 { return p.EndOffset - p.StartOffset }
	partitions := slices.DeleteFunc(slices.Clone(topic.Partitions), func(p ops.Partition) bool { return p.IsOffline() || held(p) <= 0 })
	slices.SortStableFunc(partitions, func(a, b ops.Partition) int { return cmp.Compare(held(b), held(a)) })
	var ranges []ops.OffsetRange
	for _, partition := range partitions[:min(sizedPartitions, len(partitions))] {
		count := min(sizedOffsets, held(partition))
		spare := held(partition) - count
		for _, skipped := range slices.Compact([]int64{0, spare / 2, spare}) {
			from := partition.StartOffset + skipped
			ranges = append(ranges, ops.OffsetRange{TopicPartition: topic.Key(&partition), From: from, To: from + count})
		}
	}
	return ranges
}

// WholeSize returns a partition's size, with its remote part if the topic's records were measured.
func (t TopicSurvey) WholeSize(partition *ops.Partition) int64 {
	return max(partition.SizeBytes, int64(t.RecordBytes*float64(partition.EndOffset-partition.StartOffset)))
}
