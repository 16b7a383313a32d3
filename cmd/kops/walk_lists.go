package main

import (
	"cmp"
	"fmt"
	"slices"

	"kops/cmd/kops/internal/view"
	"kops/ops"
)

// listScope is what the lists of brokers and topics read.
var listScope = ops.Scope{Parts: ops.PartDisks | ops.PartQuorum}

func brokerChoices(snapshot *ops.Snapshot) []choice {
	usage := ops.Usage(snapshot)
	choices := make([]choice, len(snapshot.Brokers))
	for i, broker := range snapshot.Brokers {
		held := usage[broker.ID]
		label := fmt.Sprintf("broker %-4d rack %-10s %7s in %s", broker.ID, view.OrDash(broker.Rack),
			ops.Bytes(held.Bytes), ops.Count(held.Replicas, "replica"))
		if state := view.BrokerState(broker); state != "up" {
			label += ", " + state
		}
		choices[i] = choice{broker.ID.String(), label}
	}
	return choices
}

func nodeChoices(snapshot *ops.Snapshot) []choice {
	choices := brokerChoices(snapshot)
	for _, node := range snapshot.Nodes() {
		if !node.Broker {
			choices = append(choices, choice{node.ID.String(), node.String()})
		}
	}
	return choices
}

// topicChoices lists the wanted topics, the largest first.
func topicChoices(snapshot *ops.Snapshot, wanted func(*ops.Topic) bool) []choice {
	topics := slices.DeleteFunc(slices.Clone(snapshot.Topics), func(topic *ops.Topic) bool { return !wanted(topic) })
	sizes, width := map[*ops.Topic]int64{}, 0
	for _, topic := range topics {
		for _, partition := range topic.Partitions {
			sizes[topic] += partition.SizeBytes
		}
		width = min(40, max(width, len(topic.Name)))
	}
	slices.SortStableFunc(topics, func(a, b *ops.Topic) int { return cmp.Compare(sizes[b], sizes[a]) })
	choices := make([]choice, len(topics))
	for i, topic := range topics {
		choices[i] = choice{topic.Name, fmt.Sprintf("%-*s %7s in %s", width, topic.Name,
			ops.Bytes(sizes[topic]), ops.Count(len(topic.Partitions), "partition"))}
	}
	return choices
}

func isOwnTopic(topic *ops.Topic) bool { return !topic.Internal }
