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
	// fetchIntervalMillis is the 500 ms that the leader holds an idle follower's fetch, with some slack.
	fetchIntervalMillis = 750
	// voterPoll spaces the looks at the voters. longestVoterWatch ends them if the voters never all show themselves at once.
	voterPoll         = 25 * time.Millisecond
	longestVoterWatch = 4 * time.Second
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
	state, err := r.describeQuorum(ctx)
	if err != nil {
		r.missQuorum(err)
		return
	}
	r.write(func(s *ops.Snapshot) { s.Quorum = state.quorum })
}

func (r *reading) missQuorum(err error) {
	r.write(func(s *ops.Snapshot) { s.Quorum = nil })
	r.miss(ops.PartQuorum, "", blameController(needing(onCluster(kmsg.ACLOperationDescribe), err)))
}

// watchVoters leaves a follower caught up only if it is seen to fetch. One look cannot tell a follower that
// has just died from one that is between two fetches. The leader shows that it runs by answering each look.
func (r *reading) watchVoters(ctx context.Context) {
	var first quorumState
	for deadline := r.Now().Add(longestVoterWatch); ; {
		state, err := r.describeQuorum(ctx)
		if err != nil {
			r.missQuorum(err)
			return
		}
		if !state.hasTimes {
			r.probeVoters(ctx)
			return
		}
		// Another leader has another clock.
		if first.quorum == nil || first.epoch != state.epoch {
			first = state
		}
		unseen := state.notSeenSince(first.leaderMillis)
		if len(unseen) == 0 || r.Now().After(deadline) || sleep(ctx, voterPoll) != nil {
			r.keepWatched(state.quorum, unseen)
			return
		}
	}
}

// keepWatched puts the last look at the quorum in the snapshot, with whatever else was learnt of each voter.
func (r *reading) keepWatched(latest *ops.Quorum, unseen []ops.BrokerID) {
	quorum := r.snapshot.Quorum
	for i, voter := range latest.Voters {
		if known := quorum.Voter(voter.ID); known != nil && known.DirectoryID == voter.DirectoryID {
			latest.Voters[i] = *known
		}
		latest.Voters[i].Lagging = voter.Lagging || slices.Contains(unseen, voter.ID)
	}
	quorum.Leader, quorum.Voters = latest.Leader, latest.Voters
}

// quorumState is one answer of the quorum's leader. Its times are by the leader's clock, never by this machine's.
type quorumState struct {
	quorum *ops.Quorum
	epoch  int32
	// hasTimes is false before Kafka 3.3.
	hasTimes       bool
	leaderMillis   int64
	caughtUpMillis map[ops.BrokerID]int64
}

// notSeenSince returns the followers that are not known to lag, and have not just been level with the leader after this time.
func (q quorumState) notSeenSince(sinceMillis int64) []ops.BrokerID {
	var unseen []ops.BrokerID
	for _, voter := range q.quorum.Voters {
		caughtUp := q.caughtUpMillis[voter.ID]
		advancing := caughtUp > sinceMillis && q.leaderMillis-caughtUp <= fetchIntervalMillis
		if voter.ID != q.quorum.Leader && !voter.Lagging && !advancing {
			unseen = append(unseen, voter.ID)
		}
	}
	return unseen
}

func (c *Cluster) describeQuorum(ctx context.Context) (quorumState, error) {
	ctx, cancel := context.WithTimeout(ctx, controllerReadTimeout)
	defer cancel()
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	response, err := sendToController(ctx, c, request, versions{0, 2}, func(r *kmsg.DescribeQuorumResponse) int16 { return r.ErrorCode })
	if err != nil {
		return quorumState{}, err
	}
	if err := brokerError(response.ErrorCode, response.ErrorMessage); err != nil {
		return quorumState{}, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return quorumState{}, errors.New("the reply describes no quorum")
	}
	partition := response.Topics[0].Partitions[0]
	if err := brokerError(partition.ErrorCode, partition.ErrorMessage); err != nil {
		return quorumState{}, err
	}
	return quorumStateOf(response, partition), nil
}

func quorumStateOf(response *kmsg.DescribeQuorumResponse, partition kmsg.DescribeQuorumResponseTopicPartition) quorumState {
	quorum := &ops.Quorum{Leader: ops.BrokerID(partition.LeaderID)}
	state := quorumState{quorum: quorum, epoch: partition.LeaderEpoch, caughtUpMillis: map[ops.BrokerID]int64{}}
	// The leader gives the present as its own time. While it is being removed, it is among the observers.
	for _, listed := range slices.Concat(partition.CurrentVoters, partition.Observers) {
		state.leaderMillis = max(state.leaderMillis, listed.LastCaughtUpTimestamp)
	}
	state.hasTimes = response.Version > 0 && state.leaderMillis > 0
	for _, listed := range partition.CurrentVoters {
		voter := ops.Voter{ID: ops.BrokerID(listed.ReplicaID), DirectoryID: uuidText(listed.ReplicaDirectoryID),
			Address: nodeAddress(response, listed.ReplicaID)}
		if !state.hasTimes {
			voter.Lagging = listed.LogEndOffset < partition.HighWatermark
		} else if voter.ID != quorum.Leader {
			voter.Lagging = state.leaderMillis-listed.LastCaughtUpTimestamp > quorumFetchTimeoutMillis
		}
		state.caughtUpMillis[voter.ID] = listed.LastCaughtUpTimestamp
		quorum.Voters = append(quorum.Voters, voter)
	}
	slices.SortFunc(quorum.Voters, func(a, b ops.Voter) int { return int(a.ID - b.ID) })
	return state
}

func nodeAddress(response *kmsg.DescribeQuorumResponse, id int32) string {
	for _, node := range response.Nodes {
		if node.NodeID == id && len(node.Listeners) > 0 {
			return joinAddress(node.Listeners[0].Host, int32(node.Listeners[0].Port))
		}
	}
	return ""
}
