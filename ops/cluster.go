package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Cluster is a Kafka cluster, real or simulated.
type Cluster interface {
	// Observe reads the cluster afresh. It fails only when it cannot read the
	// metadata; anything else that it cannot see becomes a Gap.
	Observe(ctx context.Context, scope Scope) (*Snapshot, error)
	// Apply attempts the actions and returns one result for each, in order.
	Apply(ctx context.Context, actions []Action) []Result
	// Lock takes the operator lock. It returns a *LockedError if another holds it, and creates nothing: see ErrNoOffsetsTopic.
	Lock(ctx context.Context, holder LockHolder) (Lease, error)
	// CreateOffsetsTopic creates OffsetsTopic on these brokers, or with nil wherever the controller chooses.
	CreateOffsetsTopic(ctx context.Context, brokers []Broker) error
	// Live returns nil for a cluster that has no brokers to ask and no records.
	Live() Live
	// Now and Wait are the cluster's clock. A simulated one may wait longer
	// than asked, to reach its next event.
	Now() time.Time
	Wait(ctx context.Context, atLeast time.Duration) error
}

// Simulation is a cluster in memory, on which runs are rehearsed. Its hooks only pretend.
type Simulation interface {
	HookRunner
	// GiveLockTo and EmptyGroup stand for what other people do before a later step of a window.
	GiveLockTo(*LockHolder)
	EmptyGroup(name string)
	// IsAtRest reports whether waiting would change nothing more.
	IsAtRest() bool
}

// Part is a set of the things that Observe can read beyond the metadata.
type Part uint16

// The parts of a cluster.
const (
	// PartMoves marks the partitions that are being reassigned.
	PartMoves Part = 1 << iota
	// PartDisks reads log directories, partition sizes and hidden topics.
	PartDisks
	// PartWriteRates watches the logs grow for a moment. It needs PartDisks.
	PartWriteRates
	PartTopicConfigs
	// PartBrokerConfigs reads each live broker's configs and the cluster-wide defaults.
	PartBrokerConfigs
	// PartQuorum reads the controller quorum and the feature levels.
	PartQuorum
	// PartOffsets reads each partition's start and end offset.
	PartOffsets
	// PartGroups reads groups with their members and commits.
	PartGroups
	PartLock
	// PartControllers asks dedicated controllers for their release, where they can be reached, and
	// whether they still write to ZooKeeper. It needs PartQuorum.
	PartControllers
	// PartCommitLogs adds each group's CommitLog to PartGroups. It reads records, so it is for watching and not for listing.
	PartCommitLogs
	// PartLiveness checks what the cluster is slow to notice. It watches the voters of PartQuorum advance,
	// which takes up to half a second, and probes the brokers that are down or do not answer.
	PartLiveness
	// PartRecovery reads the Recovery of the partitions that are offline, and with PartTopicConfigs of those below min ISR.
	PartRecovery

	// PartHealth is what it takes to judge a cluster's health.
	PartHealth = PartMoves | PartDisks | PartTopicConfigs | PartBrokerConfigs | PartQuorum | PartLiveness | PartRecovery
)

var partNames = []string{
	"moves", "disks", "write-rates", "topic-configs", "broker-configs", "quorum", "offsets", "groups", "lock", "controllers", "commit-logs",
	"liveness", "recovery",
}

func (p Part) String() string {
	var names []string
	for bit, name := range partNames {
		if p&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, "+")
}

// Scope says how much of a cluster to read, which keeps polling cheap.
type Scope struct {
	Parts Part
	// Topics narrows the read to these topics, and to any that has a moving,
	// offline or under-replicated partition. Nil means all topics.
	Topics []string
	// Groups narrows PartGroups to these groups. Nil means all groups.
	Groups []string
	// AllSettings reads every setting with its chain. Otherwise Settings and
	// Configs hold only the keys that placement and health guards read.
	AllSettings bool
	// Probe lists nodes whose own addresses are to be tried, whatever the cluster says of them.
	Probe []Node
	Reach Reach
}

// Reach says which of the topics that the principal may not see make a gap in what is read.
type Reach int

// The reaches, from the narrowest to the widest.
const (
	// VisibleTopics makes no gap, so that other people's topics cannot hold up a rescue.
	VisibleTopics Reach = iota - 1
	// EveryMove makes a gap of a hidden topic that is moving. It is the default.
	EveryMove
	// EveryTopic is for a caller that speaks for all topics. Any hidden one is a gap in the moves and the groups.
	EveryTopic
)

// Everything is the scope of a whole cluster.
var Everything = Scope{Parts: ^Part(0), AllSettings: true}

// Reaching returns the scope with another reach.
func (s Scope) Reaching(reach Reach) Scope {
	s.Reach = reach
	return s
}

// Union returns a scope that covers both.
func (s Scope) Union(other Scope) Scope {
	merge := func(a, b []string) []string {
		if a == nil || b == nil {
			return nil
		}
		return append(slices.Clip(a), b...)
	}
	union := Scope{Parts: s.Parts | other.Parts, Topics: merge(s.Topics, other.Topics), AllSettings: s.AllSettings || other.AllSettings}
	union.Probe, union.Reach = slices.Concat(s.Probe, other.Probe), max(s.Reach, other.Reach)
	switch {
	case s.Parts&PartGroups == 0:
		union.Groups = other.Groups
	case other.Parts&PartGroups == 0:
		union.Groups = s.Groups
	default:
		union.Groups = merge(s.Groups, other.Groups)
	}
	return union
}

// Outcome is what is known of an attempted action.
type Outcome string

// The outcomes of an action.
const (
	Applied Outcome = "applied"
	// Rejected means that the cluster refused, and would refuse again.
	Rejected Outcome = "rejected"
	// Deferred means that nothing changed, and that a later attempt may succeed.
	Deferred Outcome = "deferred"
	// Unknown means that only a look at the cluster can tell.
	Unknown Outcome = "unknown"
)

// Result is the outcome of one action, with the reason unless it was applied.
type Result struct {
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
}

// OffsetsTopic holds the state of every group, and so the operator lock.
const OffsetsTopic = "__consumer_offsets"

// Why the operator lock is not held.
var (
	// ErrNoOffsetsTopic means that the cluster has never had a group.
	ErrNoOffsetsTopic = errors.New(OffsetsTopic + " does not exist")
	// ErrLockLapsed means that the session ran out while kops was not running, so another operator may have the lock.
	ErrLockLapsed = errors.New("the lock was not renewed in time")
)

// LockHolder says who holds the operator lock.
type LockHolder struct {
	// RunID is the id of the run that the lock is held for. A process that
	// asks with the same id takes the lock over.
	RunID    string    `json:"seat"`
	Operator string    `json:"operator"`
	Title    string    `json:"title"`
	Since    time.Time `json:"since"`
}

// Lease is a hold on the operator lock.
type Lease interface {
	// Err is nil while the lock is known to be held.
	Err() error
	Release(ctx context.Context)
}

// LockedError reports that another operator holds the lock.
type LockedError struct{ Holder LockHolder }

func (e *LockedError) Error() string {
	if e.Holder.RunID == "" {
		return "another operator is taking the lock"
	}
	return fmt.Sprintf("%s has held the lock since %s, for run %s (%s)",
		e.Holder.Operator, e.Holder.Since.UTC().Format(time.RFC3339), e.Holder.RunID, e.Holder.Title)
}
