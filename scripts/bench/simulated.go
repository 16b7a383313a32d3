package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"kops/ops"
	"kops/plans"
)

var simulatedCommands = []string{
	"check", "snapshot", "lag", "reassign generate --out PLAN", "reassign execute --plan PLAN --dry-run", "reassign list",
	"decommission --broker 3 --waive too-many-replicas", "elect-leaders --away-from 3", "restart --parallel rack", "upgrade status",
	"reset-offsets --group readers --all-topics --to-earliest", "retention show", "retention set --topics t* --time 3d --waive unread-records",
}

func (b *bench) simulated() {
	const small, large = 20_000, 200_000
	for _, partitions := range []int{small, large} {
		b.write(fmt.Sprint(partitions), string(get(plans.EncodeSnapshot(grownCluster(partitions, b.seed)))))
	}
	heading("With --sim, on 120 brokers and 30 new ones; the slower of text and JSON", "command", "20,000", "200,000", "time", "memory at 200,000", "memory")
	for _, line := range simulatedCommands {
		at := func(partitions int, output string) func() sample {
			return func() sample {
				taken := b.kops("%s --sim %d --output %s", strings.ReplaceAll(line, "PLAN", fmt.Sprint(partitions, ".plan")), partitions, output)
				taken.output = "" // keeping it would count against the next
				return taken
			}
		}
		medians := alternate(b.longRounds, at(small, "text"), at(small, "json"), at(large, "text"), at(large, "json"))
		few, many := worse(medians[0], medians[1]), worse(medians[2], medians[3])
		row(nameOf(line), duration(few.seconds), duration(many.seconds), atMost(many.seconds/few.seconds, 15),
			ops.Bytes(many.memoryBytes), atMost(float64(many.memoryBytes)/float64(few.memoryBytes), 15))
	}
}

func worse(a, b sample) sample {
	return sample{seconds: max(a.seconds, b.seconds), memoryBytes: max(a.memoryBytes, b.memoryBytes)}
}

// grownCluster stripes topics of mixed widths and heavy-tailed sizes over 120 brokers in 3 racks, beside 30 empty ones.
func grownCluster(partitions int, seed uint64) *ops.Snapshot {
	const busy, all, racks = 120, 150, 3
	random := rand.New(rand.NewPCG(seed, 0))
	s := &ops.Snapshot{ClusterID: "bench", Features: map[string]int16{ops.MetadataVersion: 30}}
	for i := range all {
		s.Brokers = append(s.Brokers, ops.Broker{ID: ops.BrokerID(i + 1), Rack: fmt.Sprint("rack-", i%racks)})
	}
	readers := ops.Group{Name: "readers", Offsets: map[ops.TopicPartition]ops.Commit{}}
	for partitions > 0 {
		topic := &ops.Topic{Name: fmt.Sprintf("t%05d", len(s.Topics))}
		start, shift, typicalBytes := random.IntN(busy), racks*random.IntN(busy/racks-1), math.Exp(20+1.5*random.NormFloat64())
		for id := range min(partitions, []int{1, 4, 8, 12, 24, 48, 96}[random.IntN(7)]) {
			var replicas []ops.BrokerID
			for _, step := range []int{0, shift + 1, shift + 2} {
				replicas = append(replicas, ops.BrokerID((start+id+step)%busy+1))
			}
			size := int64(typicalBytes * (0.5 + random.Float64()))
			topic.Partitions = append(topic.Partitions, ops.Partition{ID: int32(id), Leader: replicas[0],
				Replicas: replicas, ISR: replicas, SizeBytes: size, EndOffset: size / 1000})
			readers.Offsets[ops.TopicPartition{Topic: topic.Name, Partition: int32(id)}] = ops.Commit{Offset: size / 2000}
		}
		s.Topics, partitions = append(s.Topics, topic), partitions-len(topic.Partitions)
	}
	s.Groups = []ops.Group{readers}
	return s
}
