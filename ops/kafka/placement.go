package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

const (
	// metadataLag is how long a broker's metadata is given to show what the controller has done.
	metadataLag = 10 * time.Second
	retryDelay  = 200 * time.Millisecond
)

// listedMove is a reassignment as the controller listed it.
type listedMove struct {
	replicas, adding, removing []ops.BrokerID
	listedAt                   time.Time
}

// Below version 4, asking about a topic may create it.
var metadataVersions = versions{4, 12}

func metadataRequest(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	if topics != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
		for i := range topics {
			request.Topics[i].Topic = &topics[i]
		}
	}
	return request
}

// fetchMetadata reads the named topics, or with nil all of them, and learns where the brokers are.
func (c *Cluster) fetchMetadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	response, err := askAny[*kmsg.MetadataResponse](ctx, c, func() kmsg.Request { return metadataRequest(topics) }, metadataVersions)
	if err != nil {
		return nil, err
	}
	if len(response.Brokers) == 0 {
		return nil, errors.New("the broker knows of no live brokers; it may still be starting")
	}
	brokers := make(map[ops.BrokerID]string, len(response.Brokers))
	for _, broker := range response.Brokers {
		brokers[ops.BrokerID(broker.NodeID)] = joinAddress(broker.Host, broker.Port)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for id, address := range c.brokers {
		// A broker that the cluster has given up on may be serving stale metadata.
		if _, live := brokers[id]; !live && address == c.favourite {
			c.favourite = slices.Min(slices.Collect(maps.Values(brokers)))
		}
	}
	c.brokers, c.controller = brokers, ops.BrokerID(response.ControllerID)
	return response, nil
}

// readPlacement reads brokers, topics and moves. Metadata does not say which
// replicas are being added, and it trails the controller, which does. So a
// partition that looks under-replicated is checked against moves that have
// just begun or ended.
func (r *reading) readPlacement(ctx context.Context) error {
	if err := r.reachCluster(ctx); err != nil {
		return err
	}
	listed := r.listMoves(ctx)
	if err := r.readMetadata(ctx); err != nil {
		return err
	}
	if r.markMoves(listed) && listed != nil {
		listed = r.listMoves(ctx)
		if r.markMoves(listed) && len(listed) > 0 {
			if err := errors.Join(sleep(ctx, retryDelay), r.readMetadata(ctx)); err != nil {
				return err
			}
			r.markMoves(r.listMoves(ctx))
		}
	}
	if err := r.checkNamedTopics(ctx); err != nil {
		return err
	}
	r.checkMovingTopics(ctx, listed)
	r.checkEveryTopic(ctx)
	r.checkNamedGroups(ctx)
	r.readAbsentBrokers(ctx)
	if r.scope.Topics != nil {
		wanted := make(map[string]bool, len(r.scope.Topics))
		for _, name := range r.scope.Topics {
			wanted[name] = true
		}
		r.snapshot.Topics = slices.DeleteFunc(r.snapshot.Topics, func(topic *ops.Topic) bool {
			return !wanted[topic.Name] && !slices.ContainsFunc(topic.Partitions, func(p ops.Partition) bool { return p.IsTroubled() })
		})
	}
	return nil
}

// reachCluster finds a broker that answers, and notices when the last one has gone.
func (r *reading) reachCluster(ctx context.Context) error {
	if _, err := r.fetchMetadata(ctx, []string{}); err != nil {
		return fmt.Errorf("cannot reach the cluster: %w", err)
	}
	return nil
}

func (r *reading) readMetadata(ctx context.Context) error {
	response, err := r.fetchMetadata(ctx, nil)
	if err != nil {
		return fmt.Errorf("cannot read the cluster's metadata: %w", err)
	}
	s := r.snapshot
	s.ClusterID, s.Brokers, s.Topics = valueOf(response.ClusterID), nil, make([]*ops.Topic, 0, len(response.Topics))
	r.live, r.visible = map[ops.BrokerID]string{}, make(map[string]*ops.Topic, len(response.Topics))
	for _, listed := range response.Brokers {
		broker := ops.Broker{ID: ops.BrokerID(listed.NodeID), Address: joinAddress(listed.Host, listed.Port), Rack: valueOf(listed.Rack)}
		s.Brokers, r.live[broker.ID] = append(s.Brokers, broker), broker.Address
	}
	for _, listed := range response.Topics {
		if listed.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue // deleted while the reply was being made
		}
		if err := brokerError(listed.ErrorCode, nil); err != nil {
			return fmt.Errorf("cannot read the metadata of topic %s: %w", valueOf(listed.Topic), err)
		}
		topic := topicOf(listed)
		s.Topics, r.visible[topic.Name] = append(s.Topics, topic), topic
	}
	s.Sort()
	return nil
}

func topicOf(listed kmsg.MetadataResponseTopic) *ops.Topic {
	topic := &ops.Topic{Name: valueOf(listed.Topic), ID: uuidText(listed.TopicID), Internal: listed.IsInternal}
	topic.Partitions = make([]ops.Partition, len(listed.Partitions))
	for i, partition := range listed.Partitions {
		topic.Partitions[i] = ops.Partition{
			ID: partition.Partition, Leader: ops.BrokerID(partition.Leader),
			Replicas: convertIDs[ops.BrokerID](partition.Replicas), ISR: convertIDs[ops.BrokerID](partition.ISR),
		}
	}
	return topic
}

// listMoves returns the controller's moves, or nil if they were not asked for or cannot be read.
func (r *reading) listMoves(ctx context.Context) map[ops.TopicPartition]listedMove {
	if r.scope.Parts&ops.PartMoves == 0 || r.snapshot.Missed(ops.PartMoves) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, controllerReadTimeout)
	defer cancel()
	request := kmsg.NewPtrListPartitionReassignmentsRequest()
	request.TimeoutMillis = brokerTimeoutMillis
	response, err := sendToController(ctx, r.Cluster, request, versions{0, 0}, func(r *kmsg.ListPartitionReassignmentsResponse) int16 { return r.ErrorCode })
	if err == nil {
		err = brokerError(response.ErrorCode, response.ErrorMessage)
	}
	if err != nil {
		r.miss(ops.PartMoves, "", blameController(needing(onCluster(kmsg.ACLOperationDescribe), err)))
		return nil
	}
	now, moves := r.Now(), map[ops.TopicPartition]listedMove{}
	for _, topic := range response.Topics {
		for _, move := range topic.Partitions {
			moves[ops.TopicPartition{Topic: topic.Topic, Partition: move.Partition}] = listedMove{
				convertIDs[ops.BrokerID](move.Replicas), convertIDs[ops.BrokerID](move.AddingReplicas), convertIDs[ops.BrokerID](move.RemovingReplicas), now,
			}
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.recentMoves, func(_ ops.TopicPartition, move listedMove) bool { return now.Sub(move.listedAt) > metadataLag })
	maps.Copy(r.recentMoves, moves)
	return moves
}

// markMoves marks the moving partitions, and reports whether any other is under-replicated.
func (r *reading) markMoves(listed map[ops.TopicPartition]listedMove) (unexplained bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for key, move := range r.recentMoves {
		_, partition := r.snapshot.Partition(key)
		if partition == nil {
			continue
		}
		_, current := listed[key]
		enlarged := ops.SameBrokers(partition.Replicas, move.replicas)
		notYetShown := current && ops.SameBrokers(partition.Replicas, ops.Without(move.replicas, move.adding))
		notYetEnded := enlarged && (current || len(ops.Without(move.adding, partition.ISR)) > 0)
		if notYetShown || notYetEnded {
			partition.Replicas, partition.Adding, partition.Removing = move.replicas, move.adding, move.removing
		}
	}
	for _, partition := range r.snapshot.Partitions() {
		if len(partition.OutOfSync()) > 0 {
			return true
		}
	}
	return false
}

// readAbsentBrokers adds the brokers that metadata leaves out because they are
// down. Before Kafka 4.0 only replica lists show them.
func (r *reading) readAbsentBrokers(ctx context.Context) {
	response, err := askAny[*kmsg.DescribeClusterResponse](ctx, r.Cluster, func() kmsg.Request {
		request := kmsg.NewPtrDescribeClusterRequest()
		request.IncludeFencedBrokers = true
		return request
	}, versions{2, 2})
	listsFenced := err == nil && response.ErrorCode == 0
	if listsFenced {
		for _, listed := range response.Brokers {
			if id := ops.BrokerID(listed.NodeID); r.live[id] == "" {
				r.snapshot.Brokers = append(r.snapshot.Brokers,
					ops.Broker{ID: id, Address: joinAddress(listed.Host, listed.Port), Rack: valueOf(listed.Rack), Down: true})
			}
		}
		r.snapshot.Sort()
	}
	r.snapshot.ListsDownBrokers = listsFenced
	r.snapshot.AddAbsentBrokers()
}

// uuidText writes an id as Kafka's tools do. The zero id, which means none, is empty.
func uuidText(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

func valueOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
