//go:build kafka

package ops_test

import (
	"errors"
	"testing"

	"kops/ops"
	"kops/ops/kafka"
	"kops/scripts/lab/kafkalab"
)

func TestFeatureContractOnKafka(t *testing.T) {
	lab := kafkalab.ForTest(t, kafkalab.Options{Version: "4.3.1", MetadataVersion: "3.6", Brokers: 1, Controllers: 3})
	cluster, err := kafka.New(kafka.Config{Bootstrap: []string{lab.Address(1)}})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	runFeatureContract(t, featureSubject{subject{Cluster: cluster}, func(t *testing.T, id ops.BrokerID, version string) {
		ctx, node := t.Context(), int(id)
		if err := errors.Join(lab.Configure(ctx, node, kafkalab.Change{Version: version}), lab.Stop(ctx, node), lab.Start(ctx, node)); err != nil {
			t.Fatal(err)
		}
	}})
}
