package ops

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The configs that throttle replication. A copy is limited only where a broker
// has a rate and the topic lists that replica.
const (
	LeaderRateKey       = "leader.replication.throttled.rate"
	FollowerRateKey     = "follower.replication.throttled.rate"
	LogDirRateKey       = "replica.alter.log.dirs.io.max.bytes.per.second"
	LeaderReplicasKey   = "leader.replication.throttled.replicas"
	FollowerReplicasKey = "follower.replication.throttled.replicas"
)

// The throttle keys of brokers and of topics.
var (
	RateKeys    = []string{LeaderRateKey, FollowerRateKey, LogDirRateKey}
	ReplicaKeys = []string{LeaderReplicasKey, FollowerReplicasKey}
)

// IsThrottleKey reports whether a config key belongs to a replication throttle.
func IsThrottleKey(key string) bool {
	return slices.Contains(RateKeys, key) || slices.Contains(ReplicaKeys, key)
}

// Rate is a speed in bytes a second.
type Rate int64

// Unlimited is Kafka's own value for no limit.
const Unlimited Rate = math.MaxInt64

func (r Rate) String() string {
	if r == Unlimited {
		return "unlimited"
	}
	return Bytes(int64(r)) + "/s"
}

// Value returns the rate as a broker config.
func (r Rate) Value() ConfigValue { return new(strconv.FormatInt(int64(r), 10)) }

// RateOf reads a broker config as a rate. One that is unset is Unlimited.
func RateOf(value ConfigValue) Rate {
	if value != nil {
		if rate, err := strconv.ParseInt(strings.TrimSpace(*value), 10, 64); err == nil {
			return Rate(rate)
		}
	}
	return Unlimited
}

// ReplicaList is a topic's list of throttled replicas: "partition:broker" entries, or a lone "*".
type ReplicaList map[string]bool

// ParseReplicaList reads a topic config as a list of throttled replicas.
func ParseReplicaList(value ConfigValue) ReplicaList {
	list := ReplicaList{}
	if value == nil {
		return list
	}
	for entry := range strings.SplitSeq(*value, ",") {
		entry = strings.TrimSpace(entry)
		if entry != "" {
			list[entry] = true
		}
	}
	return list
}

// ReplicaEntry returns the entry that throttles one replica.
func ReplicaEntry(partition int32, id BrokerID) string {
	return strconv.Itoa(int(partition)) + ":" + id.String()
}

// Covers reports whether the list throttles an entry.
func (l ReplicaList) Covers(entry string) bool { return l[entry] || l["*"] }

// Value returns the list as a topic config, which is unset for an empty list.
func (l ReplicaList) Value() ConfigValue {
	if len(l) == 0 {
		return nil
	}
	entries := make([]string, 0, len(l))
	for entry := range l {
		entries = append(entries, entry)
	}
	slices.Sort(entries)
	return new(strings.Join(entries, ","))
}

// ThrottleEntries returns the entries that a move needs under a replica key.
// Any of the old replicas may lead the copy; only the new ones follow.
func (m Move) ThrottleEntries(key string) []string {
	brokers := m.Added()
	if len(brokers) > 0 && key == LeaderReplicasKey {
		brokers = m.From
	}
	entries := make([]string, len(brokers))
	for i, id := range brokers {
		entries[i] = ReplicaEntry(m.Partition, id)
	}
	return entries
}

// Throttles returns the action that would remove each throttle set on a live broker or a topic.
func Throttles(s *Snapshot) []SetConfig {
	var set []SetConfig
	collect := func(resource Resource, configs Configs, keys []string) {
		for _, key := range keys {
			if configs[key] != "" {
				set = append(set, SetConfig{Resource: resource, Key: key, From: configs.Value(key)})
			}
		}
	}
	for _, broker := range s.Brokers {
		if !broker.Down {
			collect(OfBroker(broker.ID), broker.Configs, RateKeys)
		}
	}
	for _, topic := range s.Topics {
		collect(OfTopic(topic.Name), topic.Configs, ReplicaKeys)
	}
	return set
}

// ThrottleView tells which rate applies to a move. It parses each list once.
type ThrottleView struct {
	snapshot *Snapshot
	lists    map[[2]string]ReplicaList
}

// NewThrottleView returns the view of a snapshot that has topic and broker configs.
func NewThrottleView(s *Snapshot) ThrottleView { return ThrottleView{s, map[[2]string]ReplicaList{}} }

// Of returns the lowest rate that limits a move, or Unlimited.
func (v ThrottleView) Of(move Move) Rate {
	topic, partition := v.snapshot.Partition(move.TopicPartition)
	if partition == nil {
		return Unlimited
	}
	lowest := Unlimited
	for _, id := range move.Added() {
		lowest = min(lowest, v.limit(topic, partition.ID, partition.Leader, LeaderReplicasKey, LeaderRateKey))
		lowest = min(lowest, v.limit(topic, partition.ID, id, FollowerReplicasKey, FollowerRateKey))
	}
	for _, id := range move.To {
		if partition.FutureLog(id) != nil {
			lowest = min(lowest, v.rate(id, LogDirRateKey)) // it has no list of replicas
		}
	}
	return lowest
}

func (v ThrottleView) limit(topic *Topic, partition int32, id BrokerID, listKey, rateKey string) Rate {
	key := [2]string{topic.Name, listKey}
	if v.lists[key] == nil {
		v.lists[key] = ParseReplicaList(topic.Configs.Value(listKey))
	}
	if !v.lists[key].Covers(ReplicaEntry(partition, id)) {
		return Unlimited
	}
	return v.rate(id, rateKey)
}

func (v ThrottleView) rate(id BrokerID, rateKey string) Rate {
	configs, _ := v.snapshot.ConfigsOf(OfBroker(id))
	return RateOf(cmp.Or(configs.Value(rateKey), v.snapshot.BrokerDefaults.Value(rateKey)))
}
