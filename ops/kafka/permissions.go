package kafka

import (
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// Permission is one operation on one resource, as an ACL grants it.
type Permission struct {
	operation kmsg.ACLOperation
	resource  kmsg.ACLResourceType
	name      string
}

func onCluster(operation kmsg.ACLOperation) Permission {
	return Permission{operation, kmsg.ACLResourceTypeCluster, ""}
}

func onTopic(operation kmsg.ACLOperation, name string) Permission {
	return Permission{operation, kmsg.ACLResourceTypeTopic, name}
}

func onGroup(operation kmsg.ACLOperation, name string) Permission {
	return Permission{operation, kmsg.ACLResourceTypeGroup, name}
}

// LockPermission is what it takes to hold the operator lock.
func LockPermission() Permission { return onGroup(kmsg.ACLOperationRead, lockGroup) }

// TopicPermission is what it takes to see that a topic exists.
func TopicPermission(name string) Permission { return onTopic(kmsg.ACLOperationDescribe, name) }

// operationName spells the operation as kafka-acls does, such as AlterConfigs.
func (p Permission) operationName() string {
	name := ""
	for word := range strings.SplitSeq(p.operation.String(), "_") {
		name += word[:1] + strings.ToLower(word[1:])
	}
	return name
}

func (p Permission) resourceName() string { return strings.ToLower(p.resource.String()) }

func (p Permission) String() string {
	if p.resource == kmsg.ACLResourceTypeCluster {
		return p.operationName() + " on the cluster"
	}
	return fmt.Sprintf("%s on %s %s", p.operationName(), p.resourceName(), p.name)
}

// Subject names the permission in a waiver, such as Alter/cluster or Read/group/billing.
func (p Permission) Subject() string {
	return strings.TrimSuffix(p.operationName()+"/"+p.resourceName()+"/"+p.name, "/")
}

// Flags returns the flags of kafka-acls that grant it, safe to paste into a shell.
func (p Permission) Flags() string {
	words := []string{"--operation", p.operationName(), "--" + p.resourceName()}
	if p.resource != kmsg.ACLResourceTypeCluster {
		words = append(words, p.name)
	}
	return shellquote.Join(words...)
}

// PermissionsToApply returns what it takes to apply these actions.
func PermissionsToApply(actions []ops.Action) []Permission {
	var needed []Permission
	for _, action := range actions {
		needed = append(needed, permissionsOf(action)...)
	}
	return needed
}

func permissionsOf(action ops.Action) []Permission {
	switch action := action.(type) {
	case ops.SetConfig:
		if action.Resource.Type == ops.TopicResource {
			return []Permission{onTopic(kmsg.ACLOperationAlterConfigs, action.Resource.Name)}
		}
		return []Permission{onCluster(kmsg.ACLOperationAlterConfigs)}
	case ops.CommitOffset:
		if action.To == nil {
			return []Permission{onGroup(kmsg.ACLOperationDelete, action.Group), onTopic(kmsg.ACLOperationRead, action.Topic)}
		}
		return []Permission{onGroup(kmsg.ACLOperationRead, action.Group), onTopic(kmsg.ACLOperationRead, action.Topic)}
	case ops.CreateTopic:
		// The request to validate it checks Create. This is for reading it back.
		return []Permission{onTopic(kmsg.ACLOperationDescribeConfigs, action.Topic)}
	case ops.AddPartitions:
		return []Permission{onTopic(kmsg.ACLOperationAlter, action.Topic)}
	case ops.CopyRecords:
		needed := []Permission{onTopic(kmsg.ACLOperationRead, action.Topic)}
		for _, target := range action.Targets {
			needed = append(needed, onTopic(kmsg.ACLOperationWrite, target))
		}
		return needed
	}
	if _, sent := performers[action.Kind()]; !sent {
		return nil // it is no request to Kafka, as a hook is not
	}
	// Moves, elections, features and membership all need this. So a kind that is
	// not listed above asks for an administrator, and is never let through unchecked.
	return []Permission{onCluster(kmsg.ACLOperationAlter)}
}
