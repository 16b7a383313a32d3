package ops

import (
	"context"
	"errors"
	"time"
)

// Live is what only a real cluster can do. None of it changes anything. A dry
// run cannot repeat these reads, so what a plan needs of them is stored in it.
type Live interface {
	RecordReader
	// OffsetsAt returns each partition's first record at or after its time.
	OffsetsAt(ctx context.Context, times map[TopicPartition]time.Time) (map[TopicPartition]TimedOffset, error)
	// LatestTimes returns each partition's record with the largest timestamp.
	LatestTimes(ctx context.Context, partitions []TopicPartition) (map[TopicPartition]TimedOffset, error)
	// PartitionOf returns where the Java client puts a key, among this many partitions.
	PartitionOf(key []byte, count int) int32

	// ValidateConfigs asks the brokers whether they would accept the changes. It returns one result for each.
	ValidateConfigs(ctx context.Context, changes []SetConfig) []Result
	// ValidateTopic asks the controller whether it would accept a CreateTopic or an AddPartitions.
	ValidateTopic(ctx context.Context, action Action) Result
	// ValidateFeatures asks the controller whether it would raise the features.
	ValidateFeatures(ctx context.Context, finalizations []Finalize) error
	// CheckAccess asks which of the permissions for some work the principal lacks.
	CheckAccess(ctx context.Context, work AccessRequest) (Access, error)
}

// ErrTooEarly means that the real cluster cannot judge a change yet, because it depends on others that have only been rehearsed.
var ErrTooEarly = errors.New("it depends on earlier steps")

// AccessRequest is work that needs permissions.
type AccessRequest struct {
	Actions []Action
	// Lock means that the operator lock is to be held.
	Lock bool
	// Topics are to be seen, whether or not they exist.
	Topics []string
}

// Access is what a cluster says of the permissions that some work needs. Those in neither list are held.
type Access struct {
	Denied []Permission
	// Untold holds those about which this Kafka does not say.
	Untold []Permission
}

// Permission is one operation on one resource, as an ACL grants it.
type Permission struct {
	// Name is for people, such as "Read on group billing", and Subject for waivers, such as "Read/group/billing".
	Name, Subject string
	// Flags are those of kafka-acls.sh that grant it, safe to paste into a shell.
	Flags string
	// ForLock marks the permission to hold the operator lock.
	ForLock bool
}
