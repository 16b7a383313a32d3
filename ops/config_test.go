package ops_test

import (
	"testing"

	"kops/ops"
)

func TestADefaultHoldsOnlyOnceEveryLiveBrokerShowsIt(t *testing.T) {
	const key = "log.retention.ms"
	change := ops.SetConfig{Resource: ops.Resource{Type: ops.DefaultsResource}, Key: key, To: new("5")}
	stale := ops.Settings{key: {Value: "9", Source: ops.FromBroker, Chain: []ops.Synonym{{Key: key, Value: "9", Source: ops.FromBroker}}}}
	current := ops.Settings{key: stale[key].With(key, ops.Synonym{Key: key, Source: ops.FromBrokerDefault}, change.To)}
	s := &ops.Snapshot{BrokerDefaults: ops.Configs{key: "5"}, Brokers: []ops.Broker{{ID: 1, Settings: current}, {ID: 2, Settings: stale}}}
	if change.Holds(s) {
		t.Fatal("it holds, though broker 2 has not seen it")
	}
	if s.Brokers[1].Down = true; !change.Holds(s) {
		t.Fatal("a dead broker keeps it from holding")
	}
}

func init() {
	contract = append(contract, clause{"a dropped override gives way to the default", func(s subject) {
		s.create(s.T, "inherits", 0, on(1))
		s.awaitPartition("inherits", "with a leader", func(p *ops.Partition) bool { return !p.IsOffline() })
		fallback := ops.SetConfig{Resource: ops.Resource{Type: ops.DefaultsResource}, Key: "log.retention.ms", To: new("0900000000")}
		own := ops.SetConfig{Resource: ops.OfTopic("inherits"), Key: ops.TimeKey, To: new("800000000")}
		s.ensure(fallback, own)
		s.ensure(own.Inverse())
		s.await("the default in force", func(snapshot *ops.Snapshot) bool {
			return snapshot.Topic("inherits").Settings[ops.TimeKey].Source == ops.FromBrokerDefault
		})
		for _, broker := range s.ensure(fallback.Inverse()).Brokers {
			if got := broker.Settings.Inherited(ops.TimeKey); !broker.Down && got.Value != "604800000" {
				s.Fatalf("broker %d hands down %+v", broker.ID, got)
			}
		}
	}})
}
