package kafka_test

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
	"kops/ops/kafka"
)

// kraftNode stands in for a broker or a controller, so that a test can have two clusters.
type kraftNode struct {
	clusterID string
	isBroker  bool
	finalized int16
	// voters is its controller.quorum.voters, which lists only node 100.
	voters string
}

func (n kraftNode) handle(conn net.Conn) { answerRequests(conn, n.answer) }

func (n kraftNode) answer(request kmsg.Request, self *net.TCPAddr) kmsg.Response {
	response := request.ResponseKind()
	switch response := response.(type) {
	case *kmsg.ApiVersionsResponse:
		response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{
			{ApiKey: int16(kmsg.ApiVersions), MaxVersion: 3}, {ApiKey: int16(kmsg.DescribeQuorum)}, {ApiKey: int16(kmsg.DescribeConfigs), MaxVersion: 1},
		}
		if n.isBroker {
			response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(kmsg.Metadata), MaxVersion: 7})
		} else if n.finalized >= ops.ControllerRegistrationLevel {
			response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(kmsg.DescribeCluster), MaxVersion: 1})
		}
		response.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{{Name: ops.MetadataVersion, MaxVersion: 30}}
		response.FinalizedFeaturesEpoch = 1
		response.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{{Name: ops.MetadataVersion, MaxVersionLevel: n.finalized}}
	case *kmsg.MetadataResponse:
		response.ClusterID, response.Brokers = &n.clusterID, []kmsg.MetadataResponseBroker{{NodeID: 1, Host: self.IP.String(), Port: int32(self.Port)}}
	case *kmsg.DescribeClusterResponse:
		response.ClusterID = n.clusterID
	case *kmsg.DescribeQuorumResponse:
		quorum := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: 100,
			CurrentVoters: []kmsg.DescribeQuorumResponseTopicPartitionReplicaState{{ReplicaID: 100}}}
		response.Topics = []kmsg.DescribeQuorumResponseTopic{{Partitions: []kmsg.DescribeQuorumResponseTopicPartition{quorum}}}
	case *kmsg.DescribeConfigsResponse:
		own := kmsg.DescribeConfigsResponseResource{ResourceName: "100"}
		if n.isBroker {
			own.ResourceName = "1"
		}
		own.Configs = []kmsg.DescribeConfigsResponseResourceConfig{{Name: ops.QuorumVotersKey, Value: &n.voters}}
		response.Resources = []kmsg.DescribeConfigsResponseResource{own}
	}
	return response
}

func TestAnotherClustersControllerIsNotBelieved(t *testing.T) {
	for finalized, sign := range map[int16]string{25: "is of cluster theirs", 14: "has the voters 100@elsewhere:9093"} {
		var connections atomic.Int32
		ourVoter := serve(t, func(net.Conn) { connections.Add(1) })
		ours := kraftNode{clusterID: "ours", finalized: finalized, voters: "100@" + ourVoter}
		theirs := kraftNode{clusterID: "theirs", finalized: finalized, voters: "100@elsewhere:9093"}
		broker := ours
		broker.isBroker = true
		askThrough := func(controller kraftNode) *ops.Snapshot {
			cluster, err := kafka.New(kafka.Config{Bootstrap: []string{serve(t, broker.handle)}, Controllers: []string{serve(t, controller.handle)}})
			if err != nil {
				t.Fatal(err)
			}
			defer cluster.Close()
			return observe(t, cluster, ops.ReleaseScope)
		}
		voter := ops.Node{ID: 100, Controller: true}
		if s := askThrough(theirs); !strings.Contains(s.ForeignController, sign) || s.ReleaseOf(voter).IsKnown() {
			t.Errorf("at level %d, the other cluster's controller gave %q and release %s", finalized, s.ForeignController, s.ReleaseOf(voter))
		}
		if s := askThrough(ours); s.ForeignController != "" || !s.ReleaseOf(voter).IsKnown() {
			t.Errorf("at level %d, a tunnel to this cluster's controller gave %q and %v", finalized, s.ForeignController, s.UnreadControllers)
		}
		if connections.Load() > 0 {
			t.Errorf("at level %d, the controller settings were used on an address that was not named", finalized)
		}
	}
}

func TestAClusterOnKafka4IsNotAskedAboutAMigration(t *testing.T) {
	unreachable := serve(t, func(conn net.Conn) { _ = conn.Close() })
	broker := kraftNode{clusterID: "ours", isBroker: true, finalized: 21, voters: "100@" + unreachable}
	cluster, err := kafka.New(kafka.Config{Bootstrap: []string{serve(t, broker.handle)}})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	if s := observe(t, cluster, ops.ReleaseScope); s.Migration != ops.NotMigrating {
		t.Errorf("the migration is %q", s.Migration)
	}
}
