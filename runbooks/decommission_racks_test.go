package runbooks

import (
	"testing"

	"kops/runbooks/engine"
	"kops/runbooks/nodes"
)

// Kafka can place a new replica on a fenced broker, so a dead rack can gain one while it is being emptied.
func TestAnAmendmentRepairsARackThatIsGone(t *testing.T) {
	b := newBench(t, parseCluster(t, `{"version": 1, "cluster_id": "test",
	 "brokers": [{"id": 1, "rack": "a"}, {"id": 2, "rack": "a"}, {"id": 3, "rack": "b", "down": true}],
	 "topics": [{"name": "orders", "partitions": [{"id": 0, "replicas": [1, 3], "size_bytes": 1000000}]}]}`))
	b.onEvent = func(event engine.Event) {
		if event.Type == engine.EventStep && event.Step == "prove-empty" {
			b.AddTopic("late", nil, 1e6, ids("2,3"))
		}
	}
	b.run(b.planDecommission("3", nodes.Decommission{DrainOnly: true}))
	b.wantReplicas("late-0", "2,1")
}
