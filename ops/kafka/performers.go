package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// performers holds, for each kind of action that is a request to Kafka, how it is sent and the ACLs that it needs.
var performers = byKind(
	perform((*Cluster).move, altersCluster),
	perform((*Cluster).cancelMoves, altersCluster),
	perform((*Cluster).moveLogs, altersCluster),
	perform((*Cluster).cancelLogMoves, altersCluster),
	perform((*Cluster).elect, altersCluster),
	perform((*Cluster).electUnclean, altersCluster),
	perform((*Cluster).finalize, altersCluster),
	performEach((*Cluster).unregister, altersCluster),
	performEach((*Cluster).unregisterController, altersCluster),
	performEach((*Cluster).removeVoter, altersCluster),
	perform((*Cluster).setConfigs, permissionsToSetConfig),
	perform((*Cluster).commitOffsets, permissionsToCommit),
	performEach((*Cluster).copyRecords, permissionsToCopy),
	performEach(
		func(c *Cluster, ctx context.Context, create ops.CreateTopic) error {
			return c.createTopic(ctx, create, false)
		},
		// The request to validate it checks Create. This is for reading it back.
		func(create ops.CreateTopic) []acl {
			return []acl{onTopic(kmsg.ACLOperationDescribeConfigs, create.Topic)}
		},
	),
	performEach(
		func(c *Cluster, ctx context.Context, add ops.AddPartitions) error {
			return c.addPartitions(ctx, add, false)
		},
		func(add ops.AddPartitions) []acl { return []acl{onTopic(kmsg.ACLOperationAlter, add.Topic)} },
	),
)

type performer struct {
	kind ops.Kind
	// send returns one error, or nil, for each action of a batch.
	send        func(*Cluster, context.Context, []ops.Action) []error
	permissions func(ops.Action) []acl
}

func byKind(list ...performer) map[ops.Kind]performer {
	table := map[ops.Kind]performer{}
	for _, entry := range list {
		table[entry.kind] = entry
	}
	return table
}

// perform is for actions that share a request.
func perform[A ops.Action](send func(*Cluster, context.Context, []A) []error, permissions func(A) []acl) performer {
	var zero A
	return performer{
		kind: zero.Kind(),
		send: func(c *Cluster, ctx context.Context, actions []ops.Action) []error {
			return send(c, ctx, ops.Only[A](actions))
		},
		permissions: func(action ops.Action) []acl { return permissions(action.(A)) },
	}
}

// performEach is for actions that take a request each.
func performEach[A ops.Action](send func(*Cluster, context.Context, A) error, permissions func(A) []acl) performer {
	sendAll := func(c *Cluster, ctx context.Context, actions []A) []error {
		errs := make([]error, len(actions))
		for i, action := range actions {
			errs[i] = send(c, ctx, action)
		}
		return errs
	}
	return perform(sendAll, permissions)
}

func altersCluster[A ops.Action](A) []acl { return []acl{onCluster(kmsg.ACLOperationAlter)} }

func permissionsToSetConfig(change ops.SetConfig) []acl {
	if change.Resource.Type == ops.TopicResource {
		return []acl{onTopic(kmsg.ACLOperationAlterConfigs, change.Resource.Name)}
	}
	return []acl{onCluster(kmsg.ACLOperationAlterConfigs)}
}

func permissionsToCommit(commit ops.CommitOffset) []acl {
	operation := kmsg.ACLOperationRead
	if commit.To == nil {
		operation = kmsg.ACLOperationDelete
	}
	return []acl{onGroup(operation, commit.Group), onTopic(kmsg.ACLOperationRead, commit.Topic)}
}

func permissionsToCopy(batch ops.CopyRecords) []acl {
	needed := []acl{onTopic(kmsg.ACLOperationRead, batch.Topic)}
	for _, target := range batch.Targets {
		needed = append(needed, onTopic(kmsg.ACLOperationWrite, target))
	}
	return needed
}
