package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

const (
	// controllerReadTimeout is short because a broker with no controller holds a request for a minute.
	controllerReadTimeout = 6 * time.Second
	// quorumFetchTimeoutMillis is Kafka's default controller.quorum.fetch.timeout.ms.
	quorumFetchTimeoutMillis = 2000
)

// blameController words a time-out of a request that a live broker was to pass on.
func blameController(err error) error {
	if isTimeout(err) && !errors.Is(err, errNotSent) {
		return errors.New("no controller answers; the quorum may have lost its majority")
	}
	return err
}

// readQuorum reads the feature levels, which tell KRaft from ZooKeeper, and then the voters.
func (r *reading) readQuorum(ctx context.Context) {
	if !r.readFeatures(ctx) {
		return
	}
	quorum, err := r.describeQuorum(ctx)
	if err != nil {
		r.miss(ops.PartQuorum, "", blameController(needing(onCluster(kmsg.ACLOperationDescribe), err)))
		return
	}
	r.write(func(s *ops.Snapshot) { s.Quorum = quorum })
}

func (c *Cluster) describeQuorum(ctx context.Context) (*ops.Quorum, error) {
	ctx, cancel := context.WithTimeout(ctx, controllerReadTimeout)
	defer cancel()
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	response, err := sendToController(ctx, c, request, versions{0, 2}, func(r *kmsg.DescribeQuorumResponse) int16 { return r.ErrorCode })
	if err != nil {
		return nil, err
	}
	if err := brokerError(response.ErrorCode, response.ErrorMessage); err != nil {
		return nil, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return nil, errors.New("the reply describes no quorum")
	}
	state := response.Topics[0].Partitions[0]
	if err := brokerError(state.ErrorCode, state.ErrorMessage); err != nil {
		return nil, err
	}
	// Times are compared with the leader's own, never with this machine's clock.
	var leaderTime int64
	for _, voter := range state.CurrentVoters {
		leaderTime = max(leaderTime, voter.LastCaughtUpTimestamp)
	}
	quorum := &ops.Quorum{Leader: ops.BrokerID(state.LeaderID)}
	for _, listed := range state.CurrentVoters {
		voter := ops.Voter{ID: ops.BrokerID(listed.ReplicaID), DirectoryID: uuidText(listed.ReplicaDirectoryID), Address: nodeAddress(response, listed.ReplicaID)}
		if response.Version == 0 {
			voter.Lagging = listed.LogEndOffset < state.HighWatermark
		} else if voter.ID != quorum.Leader {
			voter.Lagging = leaderTime-listed.LastCaughtUpTimestamp > quorumFetchTimeoutMillis
		}
		quorum.Voters = append(quorum.Voters, voter)
	}
	slices.SortFunc(quorum.Voters, func(a, b ops.Voter) int { return int(a.ID - b.ID) })
	return quorum, nil
}

func nodeAddress(response *kmsg.DescribeQuorumResponse, id int32) string {
	for _, node := range response.Nodes {
		if node.NodeID == id && len(node.Listeners) > 0 {
			return joinAddress(node.Listeners[0].Host, int32(node.Listeners[0].Port))
		}
	}
	return ""
}
