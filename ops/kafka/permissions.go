package kafka

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// acl is one operation on one resource, as Kafka's authorizer knows it.
type acl struct {
	operation kmsg.ACLOperation
	resource  kmsg.ACLResourceType
	name      string
}

func onCluster(operation kmsg.ACLOperation) acl {
	return acl{operation, kmsg.ACLResourceTypeCluster, ""}
}

func onTopic(operation kmsg.ACLOperation, name string) acl {
	return acl{operation, kmsg.ACLResourceTypeTopic, name}
}

func onGroup(operation kmsg.ACLOperation, name string) acl {
	return acl{operation, kmsg.ACLResourceTypeGroup, name}
}

// operationName spells the operation as kafka-acls does, such as AlterConfigs.
func (p acl) operationName() string {
	name := ""
	for word := range strings.SplitSeq(p.operation.String(), "_") {
		name += word[:1] + strings.ToLower(word[1:])
	}
	return name
}

func (p acl) resourceName() string { return strings.ToLower(p.resource.String()) }

func (p acl) String() string {
	if p.resource == kmsg.ACLResourceTypeCluster {
		return p.operationName() + " on the cluster"
	}
	return fmt.Sprintf("%s on %s %s", p.operationName(), p.resourceName(), p.name)
}

// Subject names the permission in a waiver, such as Alter/cluster or Read/group/billing.
func (p acl) Subject() string {
	return strings.TrimSuffix(p.operationName()+"/"+p.resourceName()+"/"+p.name, "/")
}

// Flags returns the flags of kafka-acls that grant it, safe to paste into a shell.
func (p acl) Flags() string {
	words := []string{"--operation", p.operationName(), "--" + p.resourceName()}
	if p.resource != kmsg.ACLResourceTypeCluster {
		words = append(words, p.name)
	}
	return shellquote.Join(words...)
}

var lockPermission = onGroup(kmsg.ACLOperationRead, lockGroup)

func (p acl) described() ops.Permission {
	return ops.Permission{Name: p.String(), Subject: p.Subject(), Flags: p.Flags(), ForLock: p == lockPermission}
}

// permissionsFor lists each permission once. It leaves out what reading takes, since a read that is denied names its own.
func permissionsFor(work ops.AccessRequest) []acl {
	var needed []acl
	for _, action := range work.Actions {
		// A hook is no request to Kafka.
		if performer, isRequest := performers[action.Kind()]; isRequest {
			needed = append(needed, performer.permissions(action)...)
		}
	}
	if work.Lock {
		needed = append(needed, lockPermission)
	}
	for _, topic := range work.Topics {
		needed = append(needed, onTopic(kmsg.ACLOperationDescribe, topic))
	}
	seen := map[acl]bool{}
	return slices.DeleteFunc(needed, func(wanted acl) bool {
		repeated := seen[wanted]
		seen[wanted] = true
		return repeated
	})
}
