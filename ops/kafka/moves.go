package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// partitionsPerRequest keeps a change under the controller's cap of 10,000 records.
const partitionsPerRequest = 5000

func (c *Cluster) move(ctx context.Context, moves []ops.Move) []error {
	errs := c.reserveDirs(ctx, moves)
	// The controller can itself refuse a change of replication factor, but only for a whole request.
	for _, changesFactor := range []bool{false, true} {
		var batch []ops.Move
		var places []int
		for i, move := range moves {
			if move.ChangesFactor == changesFactor && errs[i] == nil {
				batch, places = append(batch, move), append(places, i)
			}
		}
		for i, err := range c.reassign(ctx, batch, changesFactor) {
			errs[places[i]] = err
		}
	}
	return errs
}

// reserveDirs tells brokers where to put the replicas that they are about to
// get. A broker remembers that, although it answers that it has no such replica.
func (c *Cluster) reserveDirs(ctx context.Context, moves []ops.Move) []error {
	var reservations []ops.MoveLog
	var places []int
	for i, move := range moves {
		for _, id := range move.Added() {
			if dir := move.DirOn(id); dir != "" {
				reservations, places = append(reservations, ops.MoveLog{TopicPartition: move.TopicPartition, Broker: id, To: dir}), append(places, i)
			}
		}
	}
	errs := make([]error, len(moves))
	for i, err := range c.moveLogs(ctx, reservations) {
		if err != nil && !errors.Is(err, kerr.ReplicaNotAvailable) {
			errs[places[i]] = err
		}
	}
	return errs
}

func (c *Cluster) cancelMoves(ctx context.Context, cancels []ops.CancelMove) []error {
	moves := make([]ops.Move, len(cancels))
	for i, cancel := range cancels {
		moves[i].TopicPartition = cancel.TopicPartition // with no target, which is how Kafka cancels
	}
	return forgive(c.reassign(ctx, moves, true), kerr.NoReassignmentInProgress)
}

func (c *Cluster) reassign(ctx context.Context, moves []ops.Move, changesFactor bool) []error {
	var errs []error
	for batch := range slices.Chunk(moves, partitionsPerRequest) {
		keys := make([]ops.TopicPartition, len(batch))
		targets := map[string][]kmsg.AlterPartitionAssignmentsRequestTopicPartition{}
		for i, move := range batch {
			keys[i] = move.TopicPartition
			targets[move.Topic] = append(targets[move.Topic],
				kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: move.Partition, Replicas: convertIDs[int32](move.To)})
		}
		request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
		request.TimeoutMillis, request.AllowReplicationFactorChange = brokerTimeoutMillis, changesFactor
		for topic, partitions := range targets {
			request.Topics = append(request.Topics, kmsg.AlterPartitionAssignmentsRequestTopic{Topic: topic, Partitions: partitions})
		}
		answers := partitionErrors{}
		response, err := sendToController(ctx, c, request, versions{0, 1}, func(r *kmsg.AlterPartitionAssignmentsResponse) int16 { return r.ErrorCode })
		if err == nil {
			err = brokerError(response.ErrorCode, response.ErrorMessage)
			for _, topic := range response.Topics {
				for _, answer := range topic.Partitions {
					answers.set(topic.Topic, answer.Partition, brokerError(answer.ErrorCode, answer.ErrorMessage))
				}
			}
		}
		errs = append(errs, answers.inOrder(keys, err)...)
	}
	return errs
}

func (c *Cluster) moveLogs(ctx context.Context, moves []ops.MoveLog) []error {
	type destination struct {
		broker ops.BrokerID
		dir    string
	}
	places := map[destination][]int{}
	for i, move := range moves {
		to := destination{move.Broker, move.To}
		places[to] = append(places[to], i)
	}
	errs := make([]error, len(moves))
	inParallel(places, func(to destination, indexes []int) {
		keys := make([]ops.TopicPartition, len(indexes))
		for i, index := range indexes {
			keys[i] = moves[index].TopicPartition
		}
		for i, err := range c.alterLogDir(ctx, to.broker, to.dir, keys) {
			errs[indexes[i]] = err
		}
	})
	return errs
}

func (c *Cluster) cancelLogMoves(ctx context.Context, cancels []ops.CancelLogMove) []error {
	moves := make([]ops.MoveLog, len(cancels))
	for i, cancel := range cancels {
		moves[i] = ops.MoveLog{TopicPartition: cancel.TopicPartition, Broker: cancel.Broker, To: cancel.Dir}
	}
	return c.moveLogs(ctx, moves)
}

func (c *Cluster) alterLogDir(ctx context.Context, id ops.BrokerID, path string, keys []ops.TopicPartition) []error {
	dir := kmsg.AlterReplicaLogDirsRequestDir{Dir: path}
	for topic, partitions := range byTopic(keys) {
		dir.Topics = append(dir.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: topic, Partitions: partitions})
	}
	request := kmsg.NewPtrAlterReplicaLogDirsRequest()
	request.Dirs = append(request.Dirs, dir)
	answers := partitionErrors{}
	response, err := sendToBroker[*kmsg.AlterReplicaLogDirsResponse](ctx, c, id, request, versions{1, 2})
	if err == nil {
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				answers.set(topic.Topic, answer.Partition, brokerError(answer.ErrorCode, nil))
			}
		}
	}
	return answers.inOrder(keys, err)
}

// Kafka's election types.
const (
	preferredElection int8 = iota
	uncleanElection
)

func (c *Cluster) elect(ctx context.Context, elections []ops.Elect) []error {
	keys := make([]ops.TopicPartition, len(elections))
	for i, elect := range elections {
		keys[i] = elect.TopicPartition
	}
	return c.electLeaders(ctx, keys, preferredElection)
}

func (c *Cluster) electUnclean(ctx context.Context, elections []ops.ElectUnclean) []error {
	keys := make([]ops.TopicPartition, len(elections))
	for i, elect := range elections {
		keys[i] = elect.TopicPartition
	}
	return c.electLeaders(ctx, keys, uncleanElection)
}

func (c *Cluster) electLeaders(ctx context.Context, keys []ops.TopicPartition, electionType int8) []error {
	var errs []error
	// An empty list is never sent: to Kafka, no topics means every topic.
	for batch := range slices.Chunk(keys, partitionsPerRequest) {
		request := kmsg.NewPtrElectLeadersRequest()
		request.TimeoutMillis, request.ElectionType = brokerTimeoutMillis, electionType
		for topic, partitions := range byTopic(batch) {
			request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: topic, Partitions: partitions})
		}
		answers := partitionErrors{}
		response, err := sendToController(ctx, c, request, versions{1, 2}, electionCode)
		if err == nil {
			err = brokerError(response.ErrorCode, nil)
			for _, topic := range response.Topics {
				for _, answer := range topic.Partitions {
					answers.set(topic.Topic, answer.Partition, brokerError(answer.ErrorCode, answer.ErrorMessage))
				}
			}
		}
		errs = append(errs, answers.inOrder(batch, err)...)
	}
	return forgive(errs, kerr.ElectionNotNeeded)
}

// electionCode looks into the partitions too, where a ZooKeeper broker says that it is not the controller.
func electionCode(response *kmsg.ElectLeadersResponse) int16 {
	if response.ErrorCode == 0 && len(response.Topics) > 0 && len(response.Topics[0].Partitions) > 0 {
		return response.Topics[0].Partitions[0].ErrorCode
	}
	return response.ErrorCode
}

// forgive clears the error by which Kafka says that what was asked for already holds.
func forgive(errs []error, harmless error) []error {
	for i, err := range errs {
		if errors.Is(err, harmless) {
			errs[i] = nil
		}
	}
	return errs
}
