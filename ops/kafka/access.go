package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// operations is Kafka's set of authorised operations, a bit for each.
type operations int32

const operationsUntold operations = math.MinInt32

// CheckAccess implements ops.Live.
func (c *Cluster) CheckAccess(ctx context.Context, work ops.AccessRequest) (ops.Access, error) {
	wanted := permissionsFor(work)
	names := map[kmsg.ACLResourceType][]string{}
	for _, permission := range wanted {
		names[permission.resource] = append(names[permission.resource], permission.name)
	}
	cluster, clusterErr := c.clusterOperations(ctx)
	topics, topicsErr := c.topicOperations(ctx, names[kmsg.ACLResourceTypeTopic])
	groups, groupsErr := c.groupOperations(ctx, wanted)
	for _, permission := range wanted {
		if _, exists := topics[permission.name]; !exists && topicsErr == nil && permission == onTopic(kmsg.ACLOperationDescribeConfigs, permission.name) {
			topics[permission.name], topicsErr = c.newTopicOperations(ctx, permission.name)
		}
	}
	if err := cmp.Or(clusterErr, topicsErr, groupsErr); err != nil {
		return ops.Access{}, fmt.Errorf("cannot check this principal's permissions: %w", err)
	}
	held := map[kmsg.ACLResourceType]map[string]operations{
		kmsg.ACLResourceTypeCluster: {"": cluster}, kmsg.ACLResourceTypeTopic: topics, kmsg.ACLResourceTypeGroup: groups,
	}
	var access ops.Access
	for _, permission := range wanted {
		switch allowed, exists := held[permission.resource][permission.name]; {
		case !exists: // a topic that is not there is another guard's finding
		case allowed&(1<<permission.operation) != 0:
		case allowed&operationsUntold != 0:
			access.Untold = append(access.Untold, permission.described())
		default:
			access.Denied = append(access.Denied, permission.described())
		}
	}
	return access, nil
}

func (c *Cluster) clusterOperations(ctx context.Context) (operations, error) {
	response, err := askAny[*kmsg.DescribeClusterResponse](ctx, c, func() kmsg.Request {
		request := kmsg.NewPtrDescribeClusterRequest()
		request.IncludeClusterAuthorizedOperations = true
		return request
	}, versions{0, 2})
	if err == nil {
		err = brokerError(response.ErrorCode, response.ErrorMessage)
	}
	switch {
	case errors.Is(err, errUnsupported):
		return operationsUntold, nil
	case err != nil:
		return 0, err
	}
	return operations(response.ClusterAuthorizedOperations), nil
}

func (c *Cluster) topicOperations(ctx context.Context, names []string) (map[string]operations, error) {
	held := map[string]operations{}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) == 0 {
		return held, nil
	}
	// Below version 8 the reply has no operations, which reads as untold.
	response, err := askAny[*kmsg.MetadataResponse](ctx, c, func() kmsg.Request {
		request := metadataRequest(names)
		request.IncludeTopicAuthorizedOperations = true
		return request
	}, metadataVersions)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		switch topic.ErrorCode {
		case kerr.UnknownTopicOrPartition.Code, kerr.InvalidTopicException.Code:
		case kerr.TopicAuthorizationFailed.Code:
			held[valueOf(topic.Topic)] = 0
		default:
			held[valueOf(topic.Topic)] = operations(topic.AuthorizedOperations)
		}
	}
	return held, nil
}

// newTopicOperations asks for the configs of a topic that is yet to be made. Kafka looks at the ACL before it looks for the topic.
func (c *Cluster) newTopicOperations(ctx context.Context, name string) (operations, error) {
	response, err := askAny[*kmsg.DescribeConfigsResponse](ctx, c, func() kmsg.Request {
		return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name}}}
	}, configVersions)
	if err != nil || len(response.Resources) == 0 || response.Resources[0].ErrorCode == kerr.TopicAuthorizationFailed.Code {
		return 0, err
	}
	return 1 << kmsg.ACLOperationDescribeConfigs, nil
}

// groupOperations goes by refusals, which any broker gives. Only a group's
// coordinator lists its operations, and looking for one can create the offsets topic.
func (c *Cluster) groupOperations(ctx context.Context, wanted []acl) (held map[string]operations, err error) {
	onGroups := map[acl]bool{}
	for _, permission := range wanted {
		if permission.resource == kmsg.ACLResourceTypeGroup {
			onGroups[permission] = true
		}
	}
	held = map[string]operations{}
	var mutex sync.Mutex
	inParallel(onGroups, func(permission acl, _ bool) {
		code, failure := c.tryOnGroup(ctx, permission)
		mutex.Lock()
		defer mutex.Unlock()
		allowed := operations(1 << permission.operation)
		if errors.Is(failure, errUnsupported) {
			allowed, failure = operationsUntold, nil
		} else if code == kerr.GroupAuthorizationFailed.Code {
			allowed = 0
		}
		held[permission.name] |= allowed
		err = cmp.Or(err, failure)
	})
	return held, err
}

// tryOnGroup sends a request that needs Delete or Read, and does nothing: it
// deletes the offsets of no topic, or is the heartbeat of no member.
func (c *Cluster) tryOnGroup(ctx context.Context, permission acl) (code int16, err error) {
	if permission.operation == kmsg.ACLOperationDelete {
		response, err := askAny[*kmsg.OffsetDeleteResponse](ctx, c,
			func() kmsg.Request { return &kmsg.OffsetDeleteRequest{Group: permission.name} }, versions{0, 0})
		if err != nil {
			return 0, err
		}
		return response.ErrorCode, nil
	}
	response, err := askAny[*kmsg.HeartbeatResponse](ctx, c, func() kmsg.Request {
		return &kmsg.HeartbeatRequest{Group: permission.name, Generation: -1, MemberID: "kops-permission-check"}
	}, versions{0, 4})
	if err != nil {
		return 0, err
	}
	return response.ErrorCode, nil
}
