package offsets

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"

	"kops/ops"
	"kops/plans"
)

const checkpointSuffix = ".checkpoints.internal"

// CheckpointTopic finds MirrorMaker 2's checkpoints by the source cluster's
// alias or, where the replication policy names it otherwise, by the topic's name.
func CheckpointTopic(s *ops.Snapshot, source string) (*ops.Topic, error) {
	if topic := s.Topic(source + checkpointSuffix); topic != nil {
		return topic, nil
	}
	var known []string
	for _, topic := range s.Topics {
		if !strings.Contains(topic.Name, "checkpoints") {
			continue
		}
		if topic.Name == source {
			return topic, nil
		}
		known = append(known, strings.TrimSuffix(topic.Name, checkpointSuffix))
	}
	if known == nil {
		return nil, plans.Invalid("there is no topic %s; checkpoints are on the cluster that MirrorMaker writes to", source+checkpointSuffix)
	}
	return nil, plans.Invalid("there is no topic %s; this cluster has checkpoints from %s", source+checkpointSuffix, ops.Some(known))
}

// AddCheckpoint takes in one record of a checkpoint topic. The last one for a group and partition stands.
func (l Listing) AddCheckpoint(record ops.Record) error {
	key := kbin.Reader{Src: record.Key}
	group, partition := key.String(), ops.TopicPartition{Topic: key.String(), Partition: key.Int32()}
	unreadable := func(why string) error {
		return fmt.Errorf("the record at offset %d of %s %s", record.Offset, record.TopicPartition, why)
	}
	switch {
	case !key.Ok() || len(key.Src) > 0:
		return unreadable("is not a MirrorMaker checkpoint")
	case record.Value == nil:
		delete(l[group], partition)
		return nil
	}
	value := kbin.Reader{Src: record.Value}
	if version := value.Int16(); version != 0 {
		return unreadable(fmt.Sprintf("is a checkpoint of version %d, and this kops reads version 0", version))
	}
	value.Int64() // the offset on the source cluster
	commit := ops.Commit{Offset: value.Int64(), Metadata: value.String()}
	if !value.Ok() {
		return unreadable("is a checkpoint that is cut short")
	}
	l.put(group, partition, Listed{commit, record.Time})
	return nil
}
