package plans

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kops/ops"
)

// Verdict says how a cluster stands against a reassignment plan.
type Verdict string

// The verdicts.
const (
	Complete   Verdict = "complete"
	InProgress Verdict = "in-progress"
	// NotCleanedUp means that every partition is in place, and the plan's throttles are still set.
	NotCleanedUp Verdict = "not-cleaned-up"
	Differs      Verdict = "differs"
	// Unknown means that nothing is seen to be amiss, and that not everything could be read.
	Unknown Verdict = "unknown"
)

// VerifyScope is what Verify reads.
var VerifyScope = ops.Scope{Parts: ops.PartMoves | ops.PartDisks | ops.PartTopicConfigs | ops.PartBrokerConfigs | ops.PartLock}

// Verification compares a cluster with a plan.
type Verification struct {
	Verdict  Verdict `json:"verdict"`
	Complete int     `json:"complete"`
	Moving   int     `json:"moving"`
	// Waiting counts the partitions whose turn has not come yet.
	Waiting     int          `json:"waiting"`
	Differences []Difference `json:"differences"`
	// Findings holds the throttles that are set, and what could not be read.
	Findings []ops.Finding `json:"findings"`
	// MayBeStale means that a partition has its new replicas and its old. So does one
	// whose move has just ended, until the broker's metadata catches up with the controller.
	MayBeStale bool `json:"-"`
}

// Difference is a partition that is neither where the plan wants it nor on its way there.
type Difference struct {
	ops.TopicPartition
	Detail string `json:"detail"`
}

// Verify compares the cluster with the plan. It needs no journal, so it works from any machine.
func (r Reassignment) Verify(s *ops.Snapshot) Verification {
	var v Verification
	var unstarted []Difference
	lists := throttleLists{}
	throttled := false
	for _, move := range r.Moves {
		partition := move.Lookup(s)
		if partition == nil {
			v.Differences = append(v.Differences, Difference{move.TopicPartition, "does not exist, or its topic was created again"})
			continue
		}
		throttled = throttled || lists.show(s.Topic(move.Topic), move)
		differs := func(format string, args ...any) Difference {
			return Difference{move.TopicPartition, fmt.Sprintf(format, args...) + ", not " + ops.JoinBrokers(move.To)}
		}
		enlarged := len(partition.Replicas) > len(move.To) && len(ops.Without(move.To, partition.Replicas)) == 0
		v.MayBeStale = v.MayBeStale || (enlarged && !partition.IsMoving())
		switch {
		case move.IsComplete(s):
			v.Complete++
		case partition.IsMoving() && !slices.Equal(partition.Target(), move.To):
			v.Differences = append(v.Differences, differs("is moving to %s", ops.JoinBrokers(partition.Target())))
		case partition.IsInFlight():
			v.Moving++
		case move.Holds(s) && len(move.UnseenDirs(s, partition)) > 0:
			v.Findings = append(v.Findings, ops.CodeUnchecked.OnPartition(move.TopicPartition, "%s", move.Shortfall(s)))
		case move.Holds(s):
			unstarted = append(unstarted, Difference{move.TopicPartition, move.Shortfall(s)})
		case move.From == nil || ops.SameBrokers(partition.Replicas, move.From):
			unstarted = append(unstarted, differs("is on %s", ops.JoinBrokers(partition.Replicas)))
		default:
			v.Differences = append(v.Differences, differs("is on %s", ops.JoinBrokers(partition.Replicas)))
		}
	}
	// kops starts a few moves at a time, so an unstarted one differs only if no run is at work.
	if v.Moving > 0 || throttled || s.Lock != nil {
		v.Waiting = len(unstarted)
	} else {
		v.Differences = append(v.Differences, unstarted...)
	}
	v.Findings = append(v.Findings, ops.Unchecked(s, VerifyScope.Parts&^ops.PartLock)...)
	switch {
	case len(v.Differences) > 0:
		v.Verdict = Differs
	case v.Moving+v.Waiting > 0:
		v.Verdict = InProgress
	case len(v.Findings) > 0:
		v.Verdict = Unknown
	case throttled:
		v.Verdict = NotCleanedUp
	default:
		v.Verdict = Complete
	}
	if len(ops.MovesInProgress(s)) == 0 && v.Waiting == 0 && v.Verdict != Unknown {
		v.Findings = append(v.Findings, ops.LeftoverThrottles(ops.Throttles(s))...)
	}
	return v
}

// throttleLists holds each topic's throttled replicas, parsed once.
type throttleLists map[string]topicLists

type topicLists struct {
	leaders, followers ops.ReplicaList
	leaderPartitions   map[string]bool
}

// show reports whether the topic's lists bear the mark of this move: a new
// replica listed as a follower, and only other brokers as its leaders. That
// tells the plan's throttle from one that was there before.
func (t throttleLists) show(topic *ops.Topic, move ops.Move) bool {
	if topic.Configs[ops.FollowerReplicasKey] == "" {
		return false
	}
	lists, parsed := t[topic.Name]
	if !parsed {
		lists = topicLists{
			leaders:          ops.ParseReplicaList(topic.Configs.Value(ops.LeaderReplicasKey)),
			followers:        ops.ParseReplicaList(topic.Configs.Value(ops.FollowerReplicasKey)),
			leaderPartitions: map[string]bool{},
		}
		for entry := range lists.leaders {
			partition, _, _ := strings.Cut(entry, ":")
			lists.leaderPartitions[partition] = true
		}
		t[topic.Name] = lists
	}
	hasLeaders := lists.leaders["*"] || lists.leaderPartitions[strconv.Itoa(int(move.Partition))]
	return hasLeaders && slices.ContainsFunc(move.Added(), func(id ops.BrokerID) bool {
		entry := ops.ReplicaEntry(move.Partition, id)
		return lists.followers[entry] && !lists.leaders[entry]
	})
}
