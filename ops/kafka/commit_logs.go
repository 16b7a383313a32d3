package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// commitLogTail is how many records are searched at the end of each partition of the offsets topic.
const commitLogTail = 10_000

// readCommitLogs runs once the snapshot has its groups, which no other reader touches.
func (r *reading) readCommitLogs(ctx context.Context) {
	logs := map[string]*ops.CommitLog{}
	for i := range r.snapshot.Groups {
		group := &r.snapshot.Groups[i]
		group.CommitLog = &ops.CommitLog{Latest: -1}
		logs[group.Name] = group.CommitLog
	}
	if err := r.searchCommitLogs(ctx, logs); err != nil {
		for _, log := range logs {
			log.Unread = err.Error()
		}
	}
}

func (r *reading) searchCommitLogs(ctx context.Context, logs map[string]*ops.CommitLog) error {
	topic := r.visible[ops.OffsetsTopic]
	if topic == nil || len(topic.Partitions) == 0 {
		return errors.New("this principal cannot see " + ops.OffsetsTopic)
	}
	wanted := map[ops.TopicPartition]int64{}
	for name := range logs {
		wanted[homeOf(name, topic)] = latestOffset
	}
	tails := map[ops.TopicPartition]ops.OffsetRange{}
	for key, end := range r.listOffsets(ctx, wanted, r.visible, versions{1, 7}) {
		if end.err != nil {
			return end.err
		}
		tails[key] = ops.OffsetRange{TopicPartition: key, From: max(0, end.offset-commitLogTail), To: end.offset}
	}
	unread, err := r.ReadRecords(ctx, slices.Collect(maps.Values(tails)), func(record ops.Record) error {
		// Key versions above 1 are other kinds of record, and a null value is an expiry.
		var key kmsg.OffsetCommitKey
		if record.Value != nil && key.ReadFrom(record.Key) == nil && key.Version <= 1 && logs[key.Group] != nil {
			logs[key.Group].Latest = record.Offset
		}
		return nil
	})
	for name, log := range logs {
		tail := tails[homeOf(name, topic)]
		log.From, log.End = tail.From, tail.To
		// Transactions are always open on a busy cluster, but only one that hangs hides so much.
		for _, part := range unread {
			if part.TopicPartition == tail.TopicPartition && part.Cause == ops.UnreadUncommitted && part.To-part.From > commitLogTail/10 {
				log.Unread = "the end of " + tail.String() + " is " + string(part.Cause)
			}
		}
	}
	return err
}

// homeOf returns the partition that holds a group's commits, which Kafka chooses by Java's hash of the name.
func homeOf(group string, topic *ops.Topic) ops.TopicPartition {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	return ops.TopicPartition{Topic: topic.Name, Partition: max(hash, -hash, 0) % int32(len(topic.Partitions))}
}
