//go:build kafka

package ops_test

import (
	"strings"
	"testing"

	"kops/ops"
	"kops/ops/kafka"
	"kops/scripts/lab/kafkalab"
)

func TestContractOnKafka(t *testing.T) {
	lab := kafkalab.ForTest(t, kafkalab.Options{Brokers: 4, LogDirs: 2})
	// The only bootstrap broker is the one that a clause stops.
	cluster, err := kafka.New(kafka.Config{Bootstrap: []string{lab.Address(1)}})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	must := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	runContract(t, subject{
		Cluster: cluster,
		create: func(t *testing.T, name string, megabytes int, placement ...[]ops.BrokerID) {
			var lists []string
			for _, replicas := range placement {
				lists = append(lists, strings.ReplaceAll(ops.JoinBrokers(replicas), ",", ":"))
			}
			_, err := lab.Tool(t.Context(), "topics", "--create", "--topic", name, "--replica-assignment", strings.Join(lists, ","))
			must(t, err)
			if megabytes > 0 {
				must(t, lab.Fill(t.Context(), name, megabytes*len(placement)))
			}
			subject{T: t, Cluster: cluster}.await("topic "+name, func(s *ops.Snapshot) bool { return s.Topic(name) != nil })
		},
		write: func(t *testing.T, name string) { must(t, lab.Fill(t.Context(), name, 1)) },
		stop:  func(t *testing.T, id ops.BrokerID) { must(t, lab.Stop(t.Context(), int(id))) },
		start: func(t *testing.T, id ops.BrokerID) { must(t, lab.Start(t.Context(), int(id))) },
	})
}
