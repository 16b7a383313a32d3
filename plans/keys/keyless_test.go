package keys_test

import (
	"context"
	"testing"

	"kops/ops"
	"kops/plans/keys"
)

// lastKeys gives one record for each partition that it has a key for.
type lastKeys struct {
	ops.Cluster
	records
	byPartition map[int32][]byte
}

type records interface{ ops.Live }

func (c lastKeys) Live() ops.Live { return c }

func (c lastKeys) ReadRecords(_ context.Context, ranges []ops.OffsetRange, visit func(ops.Record) error) ([]ops.UnreadRange, error) {
	for _, wanted := range ranges {
		if key, written := c.byPartition[wanted.Partition]; written {
			if err := visit(ops.Record{TopicPartition: wanted.TopicPartition, Key: key}); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

func TestEveryPartitionWithOffsetsMustShowItsKeys(t *testing.T) {
	topic := &ops.Topic{Name: "logs", Partitions: []ops.Partition{{ID: 0, EndOffset: 1e9}, {ID: 1, EndOffset: 1}, {ID: 2, StartOffset: 5, EndOffset: 5}}}
	s := &ops.Snapshot{Asked: ops.PartOffsets, Topics: []*ops.Topic{topic}}
	for name, c := range map[string]struct {
		byPartition map[int32][]byte
		keyless     int
		unknown     bool
	}{
		"an empty key is a key":  {map[int32][]byte{0: {1}, 1: {}}, 0, false},
		"a quiet one has no key": {map[int32][]byte{0: {1}, 1: nil}, 1, false},
		"one gives no record":    {map[int32][]byte{0: {1}}, 0, true},
	} {
		got := keys.CheckPresence(t.Context(), lastKeys{byPartition: c.byPartition}, s, topic)
		if got.Keyless != c.keyless || (got.Unknown != "") != c.unknown {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
