package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// readMembers describes the active groups, each type by its own request: to
// the classic one, a live group of any other type looks dead.
func (r *reading) readMembers(ctx context.Context, address string, groups groupSet) {
	active := map[string][]string{}
	for name, group := range groups {
		if group.IsActive() {
			active[group.Type] = append(active[group.Type], name)
		}
	}
	describers := map[string]func(context.Context, string, []string) ([]describedGroup, error){
		"classic": r.describeClassic, "consumer": r.describeConsumer, "share": r.describeShare, "streams": r.describeStreams,
	}
	for groupType, names := range active {
		describe, known := describers[groupType]
		if !known {
			continue // its state already says that it is active
		}
		described, err := describe(ctx, address, names)
		if err != nil {
			r.missGroups(names, err)
		}
		for _, one := range described {
			if one.err != nil {
				r.miss(ops.PartGroups, one.name, one.err)
			} else if group := groups[one.name]; group != nil {
				group.Members = one.members
			}
		}
	}
}

func (r *reading) missGroups(names []string, err error) {
	for _, name := range names {
		r.miss(ops.PartGroups, name, err)
	}
}

type describedGroup struct {
	name    string
	members []ops.Member
	err     error
}

func (c *Cluster) describeClassicGroups(ctx context.Context, address string, names []string) ([]kmsg.DescribeGroupsResponseGroup, error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = names
	response, err := send[*kmsg.DescribeGroupsResponse](ctx, c, address, request, versions{0, 5})
	if err != nil {
		return nil, err
	}
	return response.Groups, nil
}

func (c *Cluster) describeClassic(ctx context.Context, address string, names []string) ([]describedGroup, error) {
	groups, err := c.describeClassicGroups(ctx, address, names)
	described := make([]describedGroup, len(groups))
	for i, group := range groups {
		described[i] = describedGroup{name: group.Group, err: brokerError(group.ErrorCode, group.ErrorMessage)}
		for _, listed := range group.Members {
			member := ops.Member{ClientID: listed.ClientID, Host: listed.ClientHost}
			// A member counts even when its assignment is another protocol's, or is not made yet.
			var assignment kmsg.ConsumerMemberAssignment
			if group.ProtocolType == "consumer" && assignment.ReadFrom(listed.MemberAssignment) == nil {
				for _, topic := range assignment.Topics {
					member.Assigned = appendKeys(member.Assigned, topic.Topic, topic.Partitions)
				}
			}
			described[i].members = append(described[i].members, member)
		}
	}
	return described, err
}

func (c *Cluster) describeConsumer(ctx context.Context, address string, names []string) ([]describedGroup, error) {
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = names
	response, err := send[*kmsg.ConsumerGroupDescribeResponse](ctx, c, address, request, versions{0, 1})
	if err != nil {
		return nil, err
	}
	described := make([]describedGroup, len(response.Groups))
	for i, group := range response.Groups {
		described[i] = describedGroup{name: group.Group, err: brokerError(group.ErrorCode, group.ErrorMessage)}
		for _, listed := range group.Members {
			member := ops.Member{ClientID: listed.ClientID, Host: listed.ClientHost}
			for _, topic := range listed.Assignment.TopicPartitions {
				member.Assigned = appendKeys(member.Assigned, topic.Topic, topic.Partitions)
			}
			described[i].members = append(described[i].members, member)
		}
	}
	return described, nil
}

func (c *Cluster) describeShare(ctx context.Context, address string, names []string) ([]describedGroup, error) {
	request := kmsg.NewPtrShareGroupDescribeRequest()
	request.GroupIDs = names
	response, err := send[*kmsg.ShareGroupDescribeResponse](ctx, c, address, request, versions{1, 1})
	if err != nil {
		return nil, err
	}
	described := make([]describedGroup, len(response.Groups))
	for i, group := range response.Groups {
		described[i] = describedGroup{name: group.GroupID, err: brokerError(group.ErrorCode, group.ErrorMessage)}
		for _, listed := range group.Members {
			described[i].members = append(described[i].members, ops.Member{ClientID: listed.ClientID, Host: listed.ClientHost})
		}
	}
	return described, nil
}

func (c *Cluster) describeStreams(ctx context.Context, address string, names []string) ([]describedGroup, error) {
	request := kmsg.NewPtrStreamsGroupDescribeRequest()
	request.Groups = names
	response, err := send[*kmsg.StreamsGroupDescribeResponse](ctx, c, address, request, versions{0, 0})
	if err != nil {
		return nil, err
	}
	described := make([]describedGroup, len(response.Groups))
	for i, group := range response.Groups {
		described[i] = describedGroup{name: group.Group, err: brokerError(group.ErrorCode, group.ErrorMessage)}
		for _, listed := range group.Members {
			described[i].members = append(described[i].members, ops.Member{ClientID: listed.ClientID, Host: listed.ClientHost})
		}
	}
	return described, nil
}

func appendKeys(keys []ops.TopicPartition, topic string, partitions []int32) []ops.TopicPartition {
	for _, partition := range partitions {
		keys = append(keys, ops.TopicPartition{Topic: topic, Partition: partition})
	}
	return keys
}
