package sim

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"kops/ops"
)

// Observe implements ops.Cluster. The snapshot shares the cluster's own data. As on Kafka, it
// holds only the parts that were asked for, so a guard that reads beyond its scope fails here too.
func (c *Cluster) Observe(ctx context.Context, scope ops.Scope) (*ops.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	view := c.state
	// A copy of a live cluster knows only the parts that were read of it.
	view.Asked = scope.Parts & cmp.Or(c.state.Asked, scope.Parts)
	view.Gaps = slices.DeleteFunc(slices.Clone(view.Gaps), func(gap ops.Gap) bool { return gap.Part&scope.Parts == 0 })
	c.showNodes(&view, scope)
	if scope.Topics != nil {
		names := slices.DeleteFunc(slices.Clone(scope.Topics), func(name string) bool { return c.troubled[name] > 0 })
		names = slices.AppendSeq(names, maps.Keys(c.troubled))
		slices.Sort(names)
		view.Topics = make([]*ops.Topic, 0, len(names))
		for _, name := range slices.Compact(names) {
			if topic := c.topics[name]; topic != nil {
				view.Topics = append(view.Topics, topic)
			}
		}
	}
	view.Topics = c.withoutLogsOfDownBrokers(view.Topics)
	if scope.Groups != nil {
		view.Groups = nil
		for _, name := range slices.Compact(slices.Sorted(slices.Values(scope.Groups))) {
			if group := c.state.Group(name); group != nil {
				view.Groups = append(view.Groups, *group)
			}
		}
	}
	hideUnasked(&view, scope.Parts, cmp.Or(c.state.Asked, ^ops.Part(0)))
	return &view, nil
}

// hideUnasked blanks the other parts. It copies topics only if the model holds something of theirs to hide.
func hideUnasked(view *ops.Snapshot, asked, held ops.Part) {
	hidden := ^asked
	if hidden&ops.PartGroups != 0 {
		view.Groups = nil
	}
	if hidden&ops.PartLock != 0 {
		view.Lock, view.LacksOffsetsTopic = nil, false
	}
	if hidden&ops.PartBrokerConfigs != 0 {
		view.BrokerDefaults = nil
	}
	view.Brokers = slices.Clone(view.Brokers)
	for i := range view.Brokers {
		view.Brokers[i].UncappedMinISR = !view.CapsMinISR(view.Brokers[i].ID)
		hideOfBroker(&view.Brokers[i], hidden)
	}
	if hidden&ops.PartQuorum != 0 {
		view.Quorum, view.Features, view.Migration = nil, nil, ops.NotMigrating
	}
	const ofPartitions = ops.PartMoves | ops.PartDisks | ops.PartWriteRates | ops.PartOffsets
	if hidden&held&(ofPartitions|ops.PartTopicConfigs) == 0 {
		return
	}
	view.Topics = slices.Clone(view.Topics)
	for i, topic := range view.Topics {
		shown := *topic
		view.Topics[i] = &shown
		if hidden&ops.PartTopicConfigs != 0 {
			shown.Configs, shown.Settings = nil, nil
		}
		if hidden&held&ofPartitions != 0 {
			shown.Partitions = slices.Clone(topic.Partitions)
			for j := range shown.Partitions {
				hideOfPartition(&shown.Partitions[j], hidden)
			}
		}
	}
}

func hideOfBroker(broker *ops.Broker, hidden ops.Part) {
	if hidden&ops.PartDisks != 0 {
		broker.LogDirs, broker.Cordoned = nil, false
	}
	if hidden&ops.PartBrokerConfigs != 0 {
		broker.Configs, broker.Settings = nil, nil
	}
	if hidden&ops.PartQuorum != 0 {
		broker.MaxMetadataVersion = 0
	}
}

func hideOfPartition(partition *ops.Partition, hidden ops.Part) {
	if hidden&ops.PartMoves != 0 {
		partition.Adding, partition.Removing = nil, nil
	}
	if hidden&ops.PartDisks != 0 {
		partition.SizeBytes, partition.Logs = 0, nil
	}
	if hidden&ops.PartWriteRates != 0 {
		partition.WriteRate = 0
	}
	if hidden&ops.PartOffsets != 0 {
		partition.StartOffset, partition.EndOffset = 0, 0
	}
}
