package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// firstCappingProduceVersion came with Kafka 3.7, in both modes, as did the cap on min ISR.
const firstCappingProduceVersion = 10

// readMinISRRule finds the brokers that do not cap min ISR at the number of replicas. It asks only
// where that makes a difference, which is for a partition with fewer replicas than its min ISR.
func (r *reading) readMinISRRule(ctx context.Context) {
	matters := slices.ContainsFunc(r.snapshot.Topics, func(topic *ops.Topic) bool {
		needed := topic.MinISR()
		return slices.ContainsFunc(topic.Partitions, func(p ops.Partition) bool { return len(p.Origin()) < needed })
	})
	// Only Kafka 4 lists the brokers that are down.
	if !matters || r.snapshot.ListsDownBrokers {
		return
	}
	r.eachBroker(ops.PartTopicConfigs, func(id ops.BrokerID, address string) error {
		response, err := send[*kmsg.ApiVersionsResponse](ctx, r.Cluster, address, kmsg.NewPtrApiVersionsRequest(), versions{0, 0})
		caps := err == nil && slices.ContainsFunc(response.ApiKeys, func(key kmsg.ApiVersionsResponseApiKey) bool {
			return key.ApiKey == int16(kmsg.Produce) && key.MaxVersion >= firstCappingProduceVersion
		})
		r.write(func(s *ops.Snapshot) { s.Broker(id).UncappedMinISR = !caps })
		return nil // a broker that does not say is taken to be the stricter kind
	})
}
