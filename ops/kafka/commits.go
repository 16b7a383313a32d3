package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// readCommits reads stable offsets. Where a transaction holds a newer one, it
// marks that and reads again for the offset that stands meanwhile.
func (r *reading) readCommits(ctx context.Context, address string, groups groupSet) {
	var names []string
	for name, group := range groups {
		if group.Type != "share" { // share groups keep no offsets here
			names = append(names, name)
		}
	}
	for _, stable := range []bool{true, false} {
		if len(names) == 0 {
			return
		}
		fetched, err := r.fetchOffsets(ctx, address, names, stable)
		if err != nil {
			r.missGroups(names, err)
		}
		names = nil
		for _, answer := range fetched {
			pending, err := recordCommits(groups[answer.Group], answer)
			if err != nil {
				r.miss(ops.PartGroups, answer.Group, err)
			} else if pending {
				names = append(names, answer.Group)
			}
		}
	}
}

func recordCommits(group *ops.Group, answer kmsg.OffsetFetchResponseGroup) (pending bool, err error) {
	for _, topic := range answer.Topics {
		for _, partition := range topic.Partitions {
			key := ops.TopicPartition{Topic: topic.Topic, Partition: partition.Partition}
			switch {
			case partition.ErrorCode == kerr.UnstableOffsetCommit.Code:
				group.Offsets[key], pending = ops.Commit{Offset: -1, Pending: true}, true
			case partition.ErrorCode != 0:
				return false, brokerError(partition.ErrorCode, nil)
			case partition.Offset >= 0:
				group.Offsets[key] = ops.Commit{Offset: partition.Offset, Metadata: valueOf(partition.Metadata), Pending: group.Offsets[key].Pending}
			}
		}
	}
	return pending, brokerError(answer.ErrorCode, nil)
}

// fetchOffsets reads all of the groups' offsets in one request, or before Kafka 3.0 in one for each.
func (c *Cluster) fetchOffsets(ctx context.Context, address string, names []string, stable bool) ([]kmsg.OffsetFetchResponseGroup, error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.RequireStable = stable
	for _, name := range names {
		group := kmsg.NewOffsetFetchRequestGroup()
		group.Group = name
		request.Groups = append(request.Groups, group)
	}
	// Version 10 names topics by id.
	response, err := send[*kmsg.OffsetFetchResponse](ctx, c, address, request, versions{8, 9})
	if err == nil {
		return response.Groups, nil
	}
	if !errors.Is(err, errUnsupported) {
		return nil, err
	}
	fetched := make([]kmsg.OffsetFetchResponseGroup, len(names))
	for i, name := range names {
		single := kmsg.NewPtrOffsetFetchRequest()
		single.Group, single.RequireStable = name, stable
		if response, err = send[*kmsg.OffsetFetchResponse](ctx, c, address, single, versions{7, 7}); err != nil {
			return nil, err
		}
		fetched[i] = kmsg.OffsetFetchResponseGroup{Group: name, ErrorCode: response.ErrorCode}
		for _, topic := range response.Topics {
			converted := kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic}
			for _, partition := range topic.Partitions {
				converted.Partitions = append(converted.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition(partition))
			}
			fetched[i].Topics = append(fetched[i].Topics, converted)
		}
	}
	return fetched, nil
}

// findCoordinator returns the address of a group's coordinator. On a cluster
// that has never had a group, asking makes Kafka create its offsets topic.
func (c *Cluster) findCoordinator(ctx context.Context, group string) (string, error) {
	// Version 4 changes shape.
	response, err := askAny[*kmsg.FindCoordinatorResponse](ctx, c, func() kmsg.Request {
		request := kmsg.NewPtrFindCoordinatorRequest()
		request.CoordinatorKey = group
		return request
	}, versions{1, 3})
	if err != nil {
		return "", err
	}
	return joinAddress(response.Host, response.Port), brokerError(response.ErrorCode, response.ErrorMessage)
}
