package plans

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"kops/ops"
)

// SelectTopics returns the sorted topics that match any of the names or globs,
// less the excluded ones. No patterns means all. A pattern that matches
// nothing is taken for a typo.
func SelectTopics(s *ops.Snapshot, include, exclude []string) ([]string, error) {
	selected := s.TopicNames()
	if len(include) > 0 {
		matched, err := matchTopics(s, include)
		if err != nil {
			return nil, err
		}
		selected = slices.DeleteFunc(selected, func(name string) bool { return !matched[name] })
	}
	excluded, err := matchTopics(s, exclude)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(selected, func(name string) bool { return excluded[name] }), nil
}

// IsGlob reports whether a pattern can match more than one name.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

func matchTopics(s *ops.Snapshot, patterns []string) (map[string]bool, error) {
	matched := map[string]bool{}
	for _, pattern := range patterns {
		if !IsGlob(pattern) {
			if s.Topic(pattern) == nil {
				return nil, UnknownTopic(s, pattern)
			}
			matched[pattern] = true
			continue
		}
		found := false
		for _, topic := range s.Topics {
			matches, err := path.Match(pattern, topic.Name)
			if err != nil {
				return nil, Invalid("%q is not a valid glob", pattern)
			}
			if matches {
				matched[topic.Name], found = true, true
			}
		}
		if !found {
			return nil, Invalid("no topic matches %q", pattern)
		}
	}
	return matched, nil
}

// UnknownTopic returns the error for a topic name that the cluster does not have.
func UnknownTopic(s *ops.Snapshot, name string) error {
	return Invalid("topic %q does not exist, or this principal cannot see it%s", name, ops.DidYouMean(name, s.TopicNames()))
}

// ReadTopicsToMove reads the file of Kafka's --topics-to-move-json-file.
func ReadTopicsToMove(path string) ([]string, error) {
	text, err := ReadText(path, MaxDataBytes)
	if err != nil {
		return nil, err
	}
	return parseTopicsToMove(path, text)
}

func parseTopicsToMove(path string, text []byte) ([]string, error) {
	type topicsFile struct {
		Version int `json:"version"`
		Topics  []struct {
			Topic string `json:"topic"`
		} `json:"topics"`
	}
	file := topicsFile{Version: 1}
	if err := DecodeVersioned(path, text, &file, func(f *topicsFile) int { return f.Version }); err != nil {
		return nil, err
	}
	if len(file.Topics) == 0 {
		return nil, Invalid(`%s lists no topics; it needs "topics": [{"topic": "NAME"}]`, path)
	}
	names := make([]string, len(file.Topics))
	for i, entry := range file.Topics {
		names[i] = entry.Topic
		if entry.Topic == "" {
			return nil, Invalid(`%s: entry %d of topics has no "topic"`, path, i+1)
		}
	}
	return names, nil
}

// CheckBrokers returns an error for the first broker that the cluster does not have.
func CheckBrokers(s *ops.Snapshot, ids []ops.BrokerID) error {
	for _, id := range ids {
		if s.Broker(id) == nil {
			known := make([]string, len(s.Brokers))
			for i, broker := range s.Brokers {
				known[i] = broker.ID.String()
			}
			return Invalid("there is no broker %d; the cluster has %s", id, ops.Some(known))
		}
	}
	return nil
}

// ParsePartitions reads partitions such as orders-3 or orders:3, which must exist.
// A bare number needs exactly one topic to belong to.
func ParsePartitions(s *ops.Snapshot, names, topics []string) ([]ops.TopicPartition, error) {
	var keys []ops.TopicPartition
	for _, name := range names {
		cut := strings.LastIndexAny(name, "-:")
		number, err := strconv.ParseInt(name[cut+1:], 10, 32)
		key := ops.TopicPartition{Topic: name[:max(0, cut)], Partition: int32(number)}
		if cut < 0 && len(topics) == 1 {
			key.Topic = topics[0]
		}
		topic, partition := s.Partition(key)
		switch {
		case err != nil || key.Topic == "":
			return nil, Invalid("%q is not a partition; write it like orders-3", name)
		case topic == nil:
			return nil, UnknownTopic(s, key.Topic)
		case partition == nil:
			return nil, Invalid("%s does not exist: the topic has %s", key, ops.Count(len(topic.Partitions), "partition"))
		}
		keys = append(keys, key)
	}
	slices.SortFunc(keys, ops.TopicPartition.Compare)
	return slices.Compact(keys), nil
}
