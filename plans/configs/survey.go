package configs

import (
	"slices"
	"time"

	"kops/ops"
	"kops/plans/keys"
)

// Survey is what the records said at one instant. Steps cannot
// read records, so it is stored in the plan, and bounds the loss later on too.
type Survey struct {
	AsOf time.Time `json:"as_of"`
	// Untimed, if set, says why timestamps are missing.
	Untimed string                  `json:"untimed,omitempty"`
	Topics  map[string]*TopicSurvey `json:"topics,omitempty"`
}

// TopicSurvey is one topic's part of a Survey.
type TopicSurvey struct {
	// Times rises from the earliest new limit's cut-off towards AsOf, in Unix milliseconds.
	Times []int64 `json:"times_ms,omitempty"`
	// Offsets holds each partition's first offset at or after each of Times. It ends early where no record is that new.
	Offsets map[int32][]int64 `json:"offsets,omitempty"`
	// Rates holds each partition's writes, in bytes a second.
	Rates map[int32]float64 `json:"bytes_per_second,omitempty"`
	// Oldest is the earliest timestamp of the partitions' first records.
	Oldest time.Time `json:"oldest,omitzero"`
	// Future is a timestamp that lies ahead of the clock, if any does.
	Future time.Time `json:"future,omitzero"`
	// Keys is sampled where compaction begins.
	Keys keys.Presence `json:"keys,omitzero"`
	// RecordBytes is the stored size of a tiered topic's average record. Where it is 0, Unmeasured may say why.
	RecordBytes float64 `json:"record_bytes,omitzero"`
	Unmeasured  string  `json:"unmeasured,omitempty"`
}

func (s *Survey) topic(name string) TopicSurvey {
	if topic := s.Topics[name]; topic != nil {
		return *topic
	}
	return TopicSurvey{}
}

// Age returns how old a topic's oldest record is, and whether that is known.
func (s *Survey) Age(topic string) (Limit, bool) {
	oldest := s.topic(topic).Oldest
	return Limit(max(0, s.AsOf.UnixMilli()-oldest.UnixMilli())), !oldest.IsZero()
}

// CutOffs returns the times to search for a limit: its cut-off now, and as it
// will be after ever longer delays, short of the present.
func CutOffs(now time.Time, limit Limit) []int64 {
	var times []int64
	for _, delay := range []time.Duration{0, 10 * time.Second, time.Minute, 5 * time.Minute, 20 * time.Minute, time.Hour, 4 * time.Hour, 24 * time.Hour} {
		times = append(times, now.UnixMilli()-int64(limit)+min(delay.Milliseconds(), int64(limit-limit/20)))
	}
	return slices.Compact(times)
}

// firstKept returns an offset that nothing at or after the cut-off precedes.
// Where the survey does not reach, that is the end of the log, and timed is false.
func (t TopicSurvey) firstKept(partition *ops.Partition, cutOffMs int64) (offset int64, timed bool) {
	at, _ := slices.BinarySearch(t.Times, cutOffMs)
	offsets, searched := t.Offsets[partition.ID]
	if at < len(offsets) {
		return min(partition.EndOffset, max(partition.StartOffset, offsets[at])), true
	}
	return partition.EndOffset, searched && at < len(t.Times)
}

// WriteRate works out bytes a second from the first record at or after the start of a recent window.
func WriteRate(partition *ops.Partition, first ops.TimedOffset, window time.Duration, now time.Time) float64 {
	if first.Offset <= partition.StartOffset && first.Time.Before(now) {
		window = max(time.Second, now.Sub(first.Time)) // the log does not reach back through the window
	}
	share := float64(partition.EndOffset-first.Offset) / float64(max(1, partition.EndOffset-partition.StartOffset))
	return max(0, min(1, share)) * float64(partition.SizeBytes) / window.Seconds()
}

// Searchable returns the partitions of these topics that hold records and whose leaders answer.
func Searchable(s *ops.Snapshot, topics []*ops.Topic) map[ops.TopicPartition]*ops.Partition {
	unread, partitions := gapsIn(s, ops.PartOffsets), map[ops.TopicPartition]*ops.Partition{}
	for _, topic := range topics {
		for i := range topic.Partitions {
			if partition := &topic.Partitions[i]; hasOffsets(topic, partition, unread) && partition.EndOffset > partition.StartOffset {
				partitions[topic.Key(partition)] = partition
			}
		}
	}
	return partitions
}

func hasOffsets(topic *ops.Topic, partition *ops.Partition, unread map[string]bool) bool {
	return !partition.IsOffline() && (len(unread) == 0 || !unread[topic.Key(partition).String()])
}
