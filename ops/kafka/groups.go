package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// groupSet is the groups of one coordinator, by name.
type groupSet map[string]*ops.Group

// readGroups finds groups by listing them. Unlike a lookup by name, that gives
// their type, and never makes Kafka create its offsets topic.
func (r *reading) readGroups(ctx context.Context) {
	wanted := map[string]bool{}
	for _, name := range r.scope.Groups {
		wanted[name] = true
	}
	var unlisted []error
	found := 0
	inParallel(r.live, func(id ops.BrokerID, address string) {
		groups, err := r.listGroups(ctx, address, func(name string) bool {
			return name != ops.LockGroup && (r.scope.Groups == nil || wanted[name])
		})
		r.readMembers(ctx, address, groups)
		r.readCommits(ctx, address, groups)
		r.write(func(s *ops.Snapshot) {
			if err != nil {
				unlisted = append(unlisted, fmt.Errorf("broker %d did not list its groups: %w", id, err))
			}
			for _, group := range groups {
				s.Groups = append(s.Groups, *group)
			}
		})
	})
	// Two brokers list a group while its coordinator changes; the one that sees members, or else commits, is the safer to believe.
	r.write(func(s *ops.Snapshot) {
		slices.SortFunc(s.Groups, func(a, b ops.Group) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), len(b.Members)-len(a.Members), len(b.Offsets)-len(a.Offsets))
		})
		s.Groups = slices.CompactFunc(s.Groups, func(a, b ops.Group) bool { return a.Name == b.Name })
		found = len(s.Groups)
	})
	if r.scope.Parts&ops.PartCommitLogs != 0 {
		r.readCommitLogs(ctx)
	}
	if r.scope.Groups == nil || found < len(wanted) {
		for _, err := range append(unlisted, r.checkListing(ctx)) {
			if err != nil {
				r.miss(ops.PartGroups, "", err)
			}
		}
	}
}

// checkListing says why the brokers' lists may leave groups out without a word.
func (r *reading) checkListing(ctx context.Context) error {
	if topic := r.visible[ops.OffsetsTopic]; topic != nil {
		for i := range topic.Partitions {
			if partition := &topic.Partitions[i]; partition.IsOffline() {
				return fmt.Errorf("%s is offline, so its groups have no coordinator", topic.Key(partition))
			}
		}
	}
	response, err := askAny[*kmsg.DescribeClusterResponse](ctx, r.Cluster, func() kmsg.Request {
		request := kmsg.NewPtrDescribeClusterRequest()
		request.IncludeClusterAuthorizedOperations = true
		return request
	}, versions{0, 2})
	if err != nil {
		return err
	}
	if response.ClusterAuthorizedOperations&(1<<kmsg.ACLOperationDescribe) == 0 {
		return errors.New("without Describe on the cluster, Kafka leaves out the groups that this principal may not see")
	}
	return nil
}

func (c *Cluster) listGroups(ctx context.Context, address string, keep func(name string) bool) (groupSet, error) {
	response, err := send[*kmsg.ListGroupsResponse](ctx, c, address, kmsg.NewPtrListGroupsRequest(), versions{4, 5})
	if err != nil {
		return nil, err
	}
	groups := groupSet{}
	for _, listed := range response.Groups {
		if keep(listed.Group) {
			groups[listed.Group] = &ops.Group{
				Name: listed.Group, Type: cmp.Or(strings.ToLower(listed.GroupType), "classic"), Protocol: listed.ProtocolType,
				State: listed.GroupState, Offsets: map[ops.TopicPartition]ops.Commit{},
			}
		}
	}
	return groups, brokerError(response.ErrorCode, nil)
}
