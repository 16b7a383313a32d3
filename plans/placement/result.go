package placement

import (
	"slices"

	"kops/ops"
)

func (p *partition) key() ops.TopicPartition { return p.topic.Key(p.source) }

func (l *layout) ids(brokers []int) []ops.BrokerID {
	ids := make([]ops.BrokerID, len(brokers))
	for i, b := range brokers {
		ids[i] = l.brokers[b].ID
	}
	return ids
}

func (l *layout) result(balanced outcome) Result {
	result := Result{CopiedBytes: l.copiedBytes, Notes: l.notes(balanced)}
	if l.copiedBytes > 0 {
		result.FloorBytes = balanced.floorBytes
	}
	for i := range l.partitions {
		p := &l.partitions[i]
		if slices.Equal(p.origin, p.replicas) {
			continue
		}
		result.Moves = append(result.Moves, ops.Move{
			TopicPartition: p.key(), TopicID: p.topic.ID,
			From: l.ids(p.origin), To: l.ids(p.replicas), ChangesFactor: len(p.origin) != len(p.replicas),
		})
	}
	return result
}
