package runbooks

import (
	"testing"
	"time"

	"kops/ops"
	"kops/plans/keys"
	"kops/runbooks/engine"
	"kops/runbooks/topics"
)

func newTopic(name string, partitions, factor int, configs ops.Configs) topics.NewTopic {
	return topics.NewTopic{Create: ops.CreateTopic{Topic: name, Partitions: partitions, Factor: factor, Configs: configs}}
}

func growOrders(to int, sample keys.Sample) topics.GrowTopic {
	return topics.GrowTopic{Add: ops.AddPartitions{Topic: "orders", TopicID: "first", From: 3, To: to}, Sample: sample}
}

var unkeyed = keys.Sample{Records: 100}

func TestSweepTopics(t *testing.T) {
	for _, procedure := range []engine.Procedure{newTopic("payments", 6, 3, ops.Configs{ops.MinISRKey: "2"}), growOrders(6, unkeyed)} {
		seed := parseCluster(t, fourBrokers)
		seed.Time = time.Unix(1e9, 0) // a simulated topic's id holds the time
		sweep(t, sweepCase{seed: seed, begin: func(b *bench) *engine.Run { return b.newRun(procedure) }})
	}
}

func TestTopicRefusals(t *testing.T) {
	compact := func(b *bench) {
		b.meddle(ops.SetConfig{Resource: ops.OfTopic("orders"), Key: "cleanup.policy", To: new("compact,delete")})
	}
	for name, c := range map[string]struct {
		stage     func(*bench)
		procedure engine.Procedure
		code      ops.Code
	}{
		"other count":   {nil, newTopic("clicks", 3, 2, nil), ops.CodeTopicDiffers},
		"other factor":  {nil, newTopic("clicks", 2, 3, nil), ops.CodeTopicDiffers},
		"other value":   {nil, newTopic("orders", 3, 3, ops.Configs{ops.MinISRKey: "1"}), ops.CodeTopicDiffers},
		"extra setting": {nil, newTopic("orders", 3, 3, nil), ops.CodeTopicDiffers},
		"bad name":      {nil, newTopic("a b", 1, 3, nil), ops.CodeInvalidPlan},
		"bad min ISR":   {nil, newTopic("new", 1, 3, ops.Configs{ops.MinISRKey: "two"}), ops.CodeInvalidPlan},
		"collision":     {func(b *bench) { b.AddTopic("a.b", nil, 0, ids("1")) }, newTopic("a_b", 1, 3, nil), ops.CodeNameCollides},
		"broker down":   {func(b *bench) { b.StopBroker(4) }, newTopic("new", 1, 4, nil), ops.CodeFactorAboveBrokers},
		"own min ISR":   {nil, newTopic("new", 1, 2, ops.Configs{ops.MinISRKey: "3"}), ops.CodeFactorBelowMinISR},
		"inherited min ISR": {func(b *bench) {
			b.meddle(ops.SetConfig{Resource: ops.Resource{Type: ops.DefaultsResource}, Key: ops.MinISRKey, To: new("2")})
		}, newTopic("new", 1, 1, nil), ops.CodeFactorBelowMinISR},
		"ceiling":        {nil, newTopic("new", 5333, 3, nil), ops.CodeTooManyReplicas},
		"grown too far":  {nil, growOrders(6000, unkeyed), ops.CodeTooManyReplicas},
		"decrease":       {nil, growOrders(2, unkeyed), ops.CodePartitionDecrease},
		"keyed":          {nil, growOrders(6, keys.Sample{Records: 9, Keyed: 1, Distinct: 1}), topics.CodeKeysMove},
		"compacted":      {compact, growOrders(6, unkeyed), topics.CodeKeysMove},
		"unsampled":      {nil, growOrders(6, keys.Sample{Unknown: "no permission"}), topics.CodeKeysUnknown},
		"nothing found":  {nil, growOrders(6, keys.Sample{}), topics.CodeKeysUnknown},
		"grown by other": {func(b *bench) { b.meddle(growOrders(4, unkeyed).Add) }, growOrders(6, unkeyed), ops.CodePartitionChanged},
		"moving":         {func(b *bench) { b.meddle(move("orders-0", "1,2,3", "1,2,4")) }, growOrders(6, unkeyed), ops.CodeForeignMoves},
		"created again": {func(b *bench) {
			b.DeleteTopic("orders")
			b.AddTopic("orders", nil, 0, ids("1"), ids("2"), ids("3"))
		}, growOrders(6, unkeyed), ops.CodePartitionChanged},
		"internal": {
			func(b *bench) { b.AddTopic("__consumer_offsets", nil, 0, ids("1")) },
			topics.GrowTopic{Add: ops.AddPartitions{Topic: "__consumer_offsets", From: 1, To: 2}, Sample: unkeyed}, ops.CodeKafkasOwnTopic,
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, parseCluster(t, fourBrokers))
			if c.stage != nil {
				c.stage(b)
			}
			b.wantRefusal(c.procedure, c.code)
		})
	}
}

func TestAnOutageDoesNotLowerTheDefaultFactor(t *testing.T) {
	b := newBench(t, parseCluster(t, fourBrokers))
	b.StopBroker(3)
	b.StopBroker(4)
	b.wantRefusal(topics.PlanTopic(b.look(), ops.CreateTopic{Topic: "new", Partitions: 1}), ops.CodeFactorAboveBrokers)
}
