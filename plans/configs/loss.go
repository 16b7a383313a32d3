package configs

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"kops/ops"
)

// Loss is what becomes deletable in one topic.
type Loss struct {
	Topic string `json:"topic"`
	Cut   Cut    `json:"cut"`
	// Records counts offsets, so it includes transaction markers and the gaps that compaction left.
	Records   int64 `json:"records"`
	OfRecords int64 `json:"of_records"`
	// RecordsEstimated means that Records rests on average sizes.
	RecordsEstimated bool `json:"records_estimated"`
	// WorstCase means that for want of timestamps or sizes, some partitions count as lost whole.
	WorstCase bool `json:"worst_case"`
	// The bytes are those of all replicas, and of the one copy in remote storage.
	EstimatedBytes     int64 `json:"estimated_bytes"`
	EstimatedMostBytes int64 `json:"estimated_most_bytes"`
	// EstimatedRemoteBytes is the part of EstimatedBytes that is in remote storage.
	EstimatedRemoteBytes int64 `json:"estimated_remote_bytes,omitzero"`
	// BytesUnknown, if set, says why the bytes leave out some of what is lost.
	BytesUnknown string          `json:"bytes_unknown,omitempty"`
	Partitions   []PartitionLoss `json:"partitions"`
	// Unknown lists the partitions whose offsets cannot be read.
	Unknown []int32 `json:"unknown_partitions,omitempty"`
}

// PartitionLoss says that the offsets from StartOffset to just before KeptFrom become deletable.
type PartitionLoss struct {
	Partition   int32 `json:"partition"`
	StartOffset int64 `json:"start_offset"`
	KeptFrom    int64 `json:"kept_from"`
}

// Reader is a group that would lose records that it has not read.
type Reader struct {
	Group   string   `json:"group"`
	Records int64    `json:"records"`
	Topics  []string `json:"topics"`
	// WorstCase means that Records rests on a Loss that is one.
	WorstCase bool `json:"worst_case"`
}

// allowForSkew turns a share of a log by bytes into one by records, or the
// reverse, allowing for records at either end that differ twofold from the average.
func allowForSkew(share float64) float64 { return min(2*share, (1+share)/2) }

func lossOf(s *ops.Snapshot, effect Effect, survey TopicSurvey, unread map[string]bool) Loss {
	loss, cut, sizesMissed := Loss{Topic: effect.Topic.Name, Cut: effect.Cut}, effect.Cut, s.Missed(ops.PartDisks)
	for i := range effect.Topic.Partitions {
		partition := &effect.Topic.Partitions[i]
		if !hasOffsets(effect.Topic, partition, unread) {
			loss.Unknown = append(loss.Unknown, partition.ID)
			continue
		}
		records := partition.EndOffset - partition.StartOffset
		if records <= 0 {
			continue
		}
		keptFrom, share := partition.StartOffset, 0.0
		if cut.Time >= 0 {
			offset, timed := survey.firstKept(partition, s.Time.UnixMilli()-int64(cut.Time))
			keptFrom, share = offset, float64(offset-partition.StartOffset)/float64(records)
			loss.WorstCase = loss.WorstCase || !timed
		}
		leaderShowsSize := slices.ContainsFunc(partition.Logs, func(log ops.Log) bool { return log.Broker == partition.Leader })
		localSizeUnknown := sizesMissed && !leaderShowsSize
		// Brokers report only the local part of a tiered log, and a sample is too rough to say who is safe.
		sizeUnknown := effect.Before.Tiered || localSizeUnknown
		switch limit := int64(cut.Size); {
		case limit >= 0 && sizeUnknown:
			keptFrom, share, loss.WorstCase = partition.EndOffset, 1, true
		case limit >= 0 && partition.SizeBytes > limit:
			excess := 1 - float64(limit)/float64(partition.SizeBytes)
			keptFrom = max(keptFrom, partition.StartOffset+int64(math.Ceil(allowForSkew(excess)*float64(records))))
			share, loss.RecordsEstimated = max(share, excess), true
		}
		remoteShare := share
		if cut.Remote {
			// The brokers go on deleting local segments until the change, so no record is sure to be on their disks.
			keptFrom, remoteShare, loss.WorstCase = partition.EndOffset, 1, true
		}
		loss.addRecords(partition, keptFrom)
		if keptFrom == partition.StartOffset {
			continue
		}
		if localSizeUnknown && partition.SizeBytes == 0 {
			loss.BytesUnknown = "the brokers do not show the size of its logs"
		}
		loss.addLocalBytes(partition, survey.WholeSize(partition), share)
		if effect.Before.Tiered {
			loss.addRemoteBytes(partition, survey, remoteShare)
		}
	}
	return loss
}

func (l *Loss) addRecords(partition *ops.Partition, keptFrom int64) {
	l.OfRecords += partition.EndOffset - partition.StartOffset
	if keptFrom > partition.StartOffset {
		l.Records += keptFrom - partition.StartOffset
		l.Partitions = append(l.Partitions, PartitionLoss{partition.ID, partition.StartOffset, keptFrom})
	}
}

// addLocalBytes counts what the replicas lose with the oldest share of a log. They hold the newest part of a tiered one.
func (l *Loss) addLocalBytes(partition *ops.Partition, wholeBytes int64, share float64) {
	onlyRemote := float64(wholeBytes - partition.SizeBytes)
	inAllReplicas := func(share float64) int64 {
		return int64(max(0, share*float64(wholeBytes)-onlyRemote) * float64(len(partition.Replicas)))
	}
	l.EstimatedBytes += inAllReplicas(share)
	l.EstimatedMostBytes += inAllReplicas(allowForSkew(share))
}

// addRemoteBytes counts the whole log as uploaded, though its newest segments may not be.
func (l *Loss) addRemoteBytes(partition *ops.Partition, survey TopicSurvey, share float64) {
	if survey.RecordBytes <= 0 {
		l.BytesUnknown = "Kafka does not report the size of remote data, and " + cmp.Or(survey.Unmeasured, "no record could be sampled")
		return
	}
	lost := int64(share * float64(survey.WholeSize(partition)))
	l.EstimatedRemoteBytes += lost
	l.EstimatedBytes += lost
	// The size of the whole is itself an estimate, so it does not bound the allowance.
	l.EstimatedMostBytes += 2 * lost
}

// topicsRead returns the topics that a group has commits or assignments in.
func topicsRead(group *ops.Group) []string {
	topics := map[string]bool{}
	for key := range group.Offsets {
		topics[key.Topic] = true
	}
	for _, member := range group.Members {
		for _, key := range member.Assigned {
			topics[key.Topic] = true
		}
	}
	return slices.Sorted(maps.Keys(topics))
}

// readersOf returns the groups that lose records, the worst first, and what keeps the list from being complete.
func readersOf(s *ops.Snapshot, losses []Loss) (readers []Reader, doubts []string) {
	byTopic := map[string]*Loss{}
	for i, loss := range losses {
		if loss.Records > 0 || len(loss.Unknown) > 0 {
			byTopic[loss.Topic] = &losses[i]
		}
	}
	if len(byTopic) == 0 {
		return nil, nil
	}
	for _, gap := range ops.Unchecked(s, ops.PartGroups) {
		doubts = append(doubts, gap.Detail)
	}
	for i := range s.Groups {
		group := &s.Groups[i]
		if group.Type == "share" {
			doubts = append(doubts, fmt.Sprintf("kops cannot read the position of share group %s", group.Name))
		}
		reader := Reader{Group: group.Name}
		for _, topic := range topicsRead(group) {
			loss := byTopic[topic]
			if loss == nil {
				continue
			}
			if len(loss.Unknown) > 0 {
				doubts = append(doubts,
					fmt.Sprintf("group %s reads %s, where the offsets of %s cannot be read", group.Name, topic, ops.Count(len(loss.Unknown), "partition")))
			}
			if unread := loss.unreadBy(group); unread > 0 {
				reader.Records, reader.Topics, reader.WorstCase = reader.Records+unread, append(reader.Topics, topic), reader.WorstCase || loss.WorstCase
			}
		}
		if reader.Records > 0 {
			readers = append(readers, reader)
		}
	}
	slices.SortStableFunc(readers, func(a, b Reader) int { return cmp.Compare(b.Records, a.Records) })
	return readers, doubts
}

// unreadBy takes a partition in which a reader of the topic has no commit as wholly unread.
func (l *Loss) unreadBy(group *ops.Group) (records int64) {
	for _, lost := range l.Partitions {
		commit := group.Offsets[ops.TopicPartition{Topic: l.Topic, Partition: lost.Partition}]
		records += max(0, lost.KeptFrom-max(commit.Offset, lost.StartOffset))
	}
	return records
}

// Total adds up the counts of several topics.
func Total(losses []Loss) Loss {
	var total Loss
	for _, loss := range losses {
		total.Records, total.OfRecords = total.Records+loss.Records, total.OfRecords+loss.OfRecords
		total.EstimatedBytes, total.EstimatedMostBytes = total.EstimatedBytes+loss.EstimatedBytes, total.EstimatedMostBytes+loss.EstimatedMostBytes
		total.RecordsEstimated, total.WorstCase = total.RecordsEstimated || loss.RecordsEstimated, total.WorstCase || loss.WorstCase
		total.EstimatedRemoteBytes += loss.EstimatedRemoteBytes
		total.BytesUnknown = cmp.Or(total.BytesUnknown, loss.BytesUnknown)
		total.Unknown = append(total.Unknown, loss.Unknown...)
	}
	return total
}
