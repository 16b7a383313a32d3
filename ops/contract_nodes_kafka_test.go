//go:build kafka

package ops_test

import (
	"testing"

	"kops/ops"
	"kops/ops/kafka"
	"kops/scripts/lab/kafkalab"
)

func TestQuorumContractOnKafka(t *testing.T) {
	defaults := kafkalab.Options{}.WithDefaults()
	release, _ := ops.ParseRelease(defaults.Version)
	if defaults.ZooKeeper || release.Compare(ops.Release{Major: 3, Minor: 9}) < 0 {
		t.Skip("this Kafka has no dynamic quorum")
	}
	options := kafkalab.Options{Brokers: 4, Controllers: 4, Combined: true, DynamicQuorum: true}
	autoJoins := release.Compare(ops.Release{Major: 4, Minor: 2}) >= 0
	if autoJoins {
		options.Properties = map[string]string{ops.AutoJoinKey: "true"}
	}
	lab := kafkalab.ForTest(t, options)
	cluster, err := kafka.New(kafka.Config{Bootstrap: []string{lab.Address(1)}})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	staging := func(act func(id int) error) func(ops.BrokerID) {
		return func(id ops.BrokerID) {
			if err := act(int(id)); err != nil {
				t.Error(err)
			}
		}
	}
	runQuorumContract(t, quorumSubject{
		subject: subject{Cluster: cluster}, autoJoins: autoJoins,
		kill: staging(func(id int) error { return lab.Kill(t.Context(), id) }), freeze: staging(lab.Freeze), thaw: staging(lab.Thaw),
	})
}
