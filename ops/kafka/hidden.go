package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// Kafka leaves a topic that the principal may not describe out of a listing,
// without a word. This file finds such topics, so that silence is not taken for absence.

// deniedTopics asks by name, which tells a topic that is denied from one being created or deleted.
func (c *Cluster) deniedTopics(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	response, err := c.fetchMetadata(ctx, names)
	if err != nil {
		return nil, err
	}
	var denied []string
	for _, topic := range response.Topics {
		if topic.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			denied = append(denied, valueOf(topic.Topic))
		}
	}
	slices.Sort(denied)
	return denied, nil
}

func errHidden(names []string) error {
	return fmt.Errorf("this principal needs Describe on topic %s", ops.Some(names))
}

// findHidden records which of the topics that are on disk and not in the metadata are denied.
func (r *reading) findHidden(ctx context.Context, unlisted map[string][]ops.BrokerID) {
	denied, err := r.deniedTopics(ctx, slices.Collect(maps.Keys(unlisted)))
	if err != nil {
		r.miss(ops.PartDisks, "", errors.Join(errors.New("some logs belong to no visible topic"), err))
	}
	if r.partsOfEveryTopic() != 0 && len(denied) > 0 {
		r.missHidden(errHidden(denied))
	}
	r.write(func(s *ops.Snapshot) {
		for _, name := range denied {
			s.Hidden = append(s.Hidden, ops.HiddenTopic{Name: name, Brokers: slices.Sorted(slices.Values(unlisted[name]))})
		}
	})
}

// checkNamedTopics fails if a topic that was asked for by name is denied. It would otherwise look deleted.
func (r *reading) checkNamedTopics(ctx context.Context) error {
	absent := slices.DeleteFunc(slices.Concat(r.scope.Topics, r.config.NamedTopics), func(name string) bool { return r.visible[name] != nil })
	denied, err := r.deniedTopics(ctx, absent)
	if len(denied) > 0 {
		return fmt.Errorf("%w; without it, Kafka does not even say whether a topic exists", errHidden(denied))
	}
	return err
}

// checkMovingTopics records a gap for moves that the controller lists and the snapshot cannot show.
func (r *reading) checkMovingTopics(ctx context.Context, listed map[ops.TopicPartition]listedMove) {
	absent := map[string]bool{}
	for key := range listed {
		if r.visible[key.Topic] == nil && r.scope.Reach != ops.VisibleTopics {
			absent[key.Topic] = true
		}
	}
	denied, err := r.deniedTopics(ctx, slices.Collect(maps.Keys(absent)))
	if len(denied) > 0 {
		err = fmt.Errorf("some are of topics that are hidden: %w", errHidden(denied))
	}
	if err != nil {
		r.miss(ops.PartMoves, "", err)
	}
}

// unusedTopic is a name that only an ACL on all topics covers.
const unusedTopic = "__kops-permission-check"

// checkDescribesAllTopics looks for an ACL on all topics. It cannot see a Deny on one of them.
func (c *Cluster) checkDescribesAllTopics(ctx context.Context) error {
	denied, err := c.deniedTopics(ctx, []string{unusedTopic})
	if len(denied) > 0 {
		return errors.New("this principal needs Describe on topic * to be sure that none is hidden")
	}
	return err
}

// checkEveryTopic records a gap for hidden topics where the scope has no disks, whose reader would do that.
func (r *reading) checkEveryTopic(ctx context.Context) {
	if r.partsOfEveryTopic() == 0 || r.scope.Parts&ops.PartDisks != 0 || r.seesAllTopics.Load() {
		return
	}
	err := r.checkNoneHidden(ctx)
	if r.seesAllTopics.Store(err == nil); err != nil {
		r.missHidden(err)
	}
}

// partsOfEveryTopic returns the parts that a hidden topic leaves incomplete.
func (r *reading) partsOfEveryTopic() ops.Part {
	if r.scope.Reach != ops.EveryTopic {
		return 0
	}
	return r.scope.Parts & (ops.PartMoves | ops.PartGroups)
}

func (r *reading) missHidden(err error) {
	r.miss(r.partsOfEveryTopic(), "", fmt.Errorf("hidden topics are left out; %w", err))
}

// checkNamedGroups names the groups in the scope that are denied. Any broker tells that, and a listing does not.
func (r *reading) checkNamedGroups(ctx context.Context) {
	if r.scope.Parts&ops.PartGroups == 0 || len(r.scope.Groups) == 0 {
		return
	}
	groups, _ := r.describeClassicGroups(ctx, r.addresses()[0], r.scope.Groups) // the read of the groups reports a failure
	for _, group := range groups {
		if group.ErrorCode == kerr.GroupAuthorizationFailed.Code {
			r.miss(ops.PartGroups, group.Group, brokerError(group.ErrorCode, nil))
		}
	}
}

// lacksAuthorizer reports that the broker whose metadata is read has said that it has none, and so hides nothing.
func (c *Cluster) lacksAuthorizer(ctx context.Context) bool {
	response, err := send[*kmsg.DescribeACLsResponse](ctx, c, c.addresses()[0], &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: new(unusedTopic), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}, versions{1, 3})
	return err == nil && response.ErrorCode == kerr.SecurityDisabled.Code
}

// checkNoneHidden goes by the brokers' disks, or by the ACL on all topics where it cannot read them.
func (r *reading) checkNoneHidden(ctx context.Context) error {
	if r.lacksAuthorizer(ctx) {
		return nil
	}
	s, err := r.Observe(ctx, ops.Scope{Parts: ops.PartDisks, Topics: []string{}})
	if err != nil {
		return err
	}
	var hidden []string
	for _, topic := range s.Hidden {
		hidden = append(hidden, topic.Name)
	}
	switch {
	case len(hidden) > 0:
		return errHidden(hidden)
	case s.Missed(ops.PartDisks):
		return r.checkDescribesAllTopics(ctx)
	}
	return nil
}
