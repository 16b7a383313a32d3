package ops

import (
	"context"
	"time"
)

// TimeIndex finds records by their timestamps. Only a real cluster has one, so
// it is read while planning and what it says is stored in the plan.
type TimeIndex interface {
	// OffsetsAt returns each partition's first record at or after its time.
	OffsetsAt(ctx context.Context, times map[TopicPartition]time.Time) (map[TopicPartition]TimedOffset, error)
	// LatestTimes returns each partition's record with the largest timestamp.
	LatestTimes(ctx context.Context, partitions []TopicPartition) (map[TopicPartition]TimedOffset, error)
}

// TimedOffset is a record's place and timestamp. A partition with no such record has no entry.
type TimedOffset struct {
	Offset int64
	Time   time.Time
}
