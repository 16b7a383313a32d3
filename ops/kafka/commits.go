package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// mostProbes bounds the search for pending first commits, which grows with groups times partitions.
const mostProbes = 500_000

// readCommits reads stable offsets. Where a transaction holds a newer one, it
// marks that and reads again for the offset that stands meanwhile.
func (r *reading) readCommits(ctx context.Context, address string, groups groupSet) {
	var queries []kmsg.OffsetFetchRequestGroup
	for name, group := range groups {
		if group.Type != "share" { // share groups keep no offsets here
			queries = append(queries, offsetsQuery(name, nil))
		}
	}
	pending := r.askCommits(ctx, address, groups, queries, true)
	r.askCommits(ctx, address, groups, pending, false)
	if r.scope.Groups != nil {
		r.askCommits(ctx, address, groups, r.probes(groups, queries), true)
	}
}

// probes names the partitions in scope that have no commit. Asked for all of a
// group's offsets, Kafka says nothing of a first commit that is still pending.
func (r *reading) probes(groups groupSet, queries []kmsg.OffsetFetchRequestGroup) []kmsg.OffsetFetchRequestGroup {
	var inScope []ops.TopicPartition
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.scope.Topics))) {
		if topic := r.visible[name]; topic != nil {
			for i := range topic.Partitions {
				inScope = append(inScope, topic.Key(&topic.Partitions[i]))
			}
		}
	}
	if len(queries) > 1 && len(queries)*len(inScope) > mostProbes {
		return nil
	}
	var probes []kmsg.OffsetFetchRequestGroup
	for _, query := range queries {
		bare := slices.DeleteFunc(slices.Clone(inScope), func(key ops.TopicPartition) bool {
			_, known := groups[query.Group].Offsets[key]
			return known
		})
		if len(bare) > 0 {
			probes = append(probes, offsetsQuery(query.Group, bare))
		}
	}
	return probes
}

// offsetsQuery asks for a group's offsets in these partitions, or with none in all.
func offsetsQuery(group string, keys []ops.TopicPartition) kmsg.OffsetFetchRequestGroup {
	query := kmsg.NewOffsetFetchRequestGroup()
	query.Group = group
	for topic, partitions := range byTopic(keys) {
		query.Topics = append(query.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: partitions})
	}
	return query
}

// askCommits records the answers, and returns a query for each group that has a commit pending.
func (r *reading) askCommits(ctx context.Context, address string, groups groupSet,
	queries []kmsg.OffsetFetchRequestGroup, stable bool) (again []kmsg.OffsetFetchRequestGroup) {
	if len(queries) == 0 {
		return nil
	}
	fetched, err := r.fetchOffsets(ctx, address, queries, stable)
	unanswered := map[string]bool{}
	for _, query := range queries {
		unanswered[query.Group] = true
	}
	for _, answer := range fetched {
		if !unanswered[answer.Group] {
			continue
		}
		delete(unanswered, answer.Group)
		if pending, err := recordCommits(groups[answer.Group], answer); err != nil {
			r.miss(ops.PartGroups, answer.Group, err)
		} else if pending {
			again = append(again, offsetsQuery(answer.Group, nil))
		}
	}
	r.missGroups(slices.Collect(maps.Keys(unanswered)), orUnanswered(err))
	return again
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
func (c *Cluster) fetchOffsets(ctx context.Context, address string, queries []kmsg.OffsetFetchRequestGroup,
	stable bool) ([]kmsg.OffsetFetchResponseGroup, error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Groups, request.RequireStable = queries, stable
	// Version 10 names topics by id.
	response, err := send[*kmsg.OffsetFetchResponse](ctx, c, address, request, versions{8, 9})
	if err == nil {
		return response.Groups, nil
	}
	if !errors.Is(err, errUnsupported) {
		return nil, err
	}
	fetched := make([]kmsg.OffsetFetchResponseGroup, len(queries))
	for i, query := range queries {
		single := kmsg.NewPtrOffsetFetchRequest()
		single.Group, single.RequireStable = query.Group, stable
		for _, topic := range query.Topics {
			single.Topics = append(single.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions})
		}
		if response, err = send[*kmsg.OffsetFetchResponse](ctx, c, address, single, versions{7, 7}); err != nil {
			return nil, err
		}
		fetched[i] = kmsg.OffsetFetchResponseGroup{Group: query.Group, ErrorCode: response.ErrorCode}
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
