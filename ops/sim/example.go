package sim

import (
	"math/rand/v2"

	"kops/ops"
)

// Example returns a cluster to practise on: six busy brokers in three racks, and three new ones that hold nothing.
func Example() *ops.Snapshot {
	const racks, busyBrokers, allBrokers, diskBytes, recordBytes = 3, 6, 9, 500e9, 1000
	s := &ops.Snapshot{
		ClusterID: "demo", ListsDownBrokers: true, Features: map[string]int16{ops.MetadataVersion: 30},
		Quorum: &ops.Quorum{Leader: 101, Voters: []ops.Voter{{ID: 101}, {ID: 102}, {ID: 103}}},
	}
	for i := range allBrokers {
		s.Brokers = append(s.Brokers, ops.Broker{
			ID: ops.BrokerID(i + 1), Rack: string(rune('a' + i%racks)), MaxMetadataVersion: 30, LogDirs: []ops.LogDir{{TotalBytes: diskBytes}},
		})
	}
	random := rand.New(rand.NewPCG(1, 1))
	billing := ops.Group{Name: "billing", Type: "classic", Protocol: "consumer", State: "Empty", Offsets: map[ops.TopicPartition]ops.Commit{}}
	for _, shape := range []struct {
		name       string
		partitions int32
		gigabytes  float64
	}{{"audit", 12, 2}, {"clicks", 60, 6}, {"inventory", 24, 1}, {"orders", 48, 3}, {"payments", 24, 4}, {"sessions", 12, 0.2}} {
		topic := &ops.Topic{Name: shape.name, Configs: ops.Configs{ops.MinISRKey: "2"}}
		for id := range shape.partitions {
			replicas := make([]ops.BrokerID, racks)
			for i := range replicas {
				replicas[i] = ops.BrokerID((int(id)+i)%busyBrokers + 1)
			}
			size := int64(shape.gigabytes * 1e9 * (0.6 + 0.8*random.Float64()))
			topic.Partitions = append(topic.Partitions,
				ops.Partition{ID: id, Leader: replicas[0], Replicas: replicas, ISR: replicas, SizeBytes: size, EndOffset: size / recordBytes})
			if shape.name == "orders" {
				billing.Offsets[ops.TopicPartition{Topic: shape.name, Partition: id}] = ops.Commit{Offset: size/recordBytes - random.Int64N(5000)}
			}
		}
		s.Topics = append(s.Topics, topic)
	}
	s.Groups = []ops.Group{billing}
	return s
}
