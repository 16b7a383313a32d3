// Package offsets plans offset resets, and reads and writes the formats that positions come in.
package offsets

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"kops/ops"
	"kops/plans"
)

// Mode is a way of choosing new offsets, named as its flag is.
type Mode string

// The modes.
const (
	ToEarliest      Mode = "to-earliest"
	ToLatest        Mode = "to-latest"
	ToOffset        Mode = "to-offset"
	ShiftBy         Mode = "shift-by"
	ToDatetime      Mode = "to-datetime"
	ByDuration      Mode = "by-duration"
	ToCurrent       Mode = "to-current"
	FromFile        Mode = "from-file"
	ToGroup         Mode = "to-group"
	FromCheckpoints Mode = "from-checkpoints"
)

// IsListed reports whether the mode brings its own list of partitions.
func (m Mode) IsListed() bool { return m == FromFile || m == ToGroup || m == FromCheckpoints }

// IsTimed reports whether the mode searches records by time.
func (m Mode) IsTimed() bool { return m == ToDatetime || m == ByDuration }

// Request is a reset as the operator asks for it.
type Request struct {
	// Groups is nil for all groups.
	Groups      []string
	CreateGroup bool
	// Topics is nil for all that a group has commits in, or that the source lists.
	Topics []TopicChoice
	Mode   Mode
	// Number is the offset or the shift.
	Number int64
	// Time is the moment to go to. ByDuration gets it from Ago.
	Time time.Time
	Ago  time.Duration
	// Source is the file, the other group or the source cluster's alias.
	Source string
}

// Target says in words where the request goes.
func (r Request) Target() string {
	switch r.Mode {
	case ToOffset:
		return fmt.Sprintf("to offset %d", r.Number)
	case ShiftBy:
		return fmt.Sprintf("by %+d", r.Number)
	case ToDatetime:
		return "to " + plans.ShowTime(r.Time)
	case ByDuration:
		return fmt.Sprintf("to %s (%s ago)", plans.ShowTime(r.Time), ops.Span(r.Ago))
	case FromFile:
		return "to the offsets in " + r.Source
	case ToGroup:
		return "to the position of group " + r.Source
	case FromCheckpoints:
		return "to the checkpoints from " + r.Source
	}
	return strings.ReplaceAll(string(r.Mode), "-", " ")
}

// Scope returns what planning the request reads.
func (r Request) Scope() ops.Scope {
	scope := ops.Scope{Parts: ops.PartGroups | ops.PartOffsets, Groups: slices.Clone(r.Groups)}
	if r.Mode == ToGroup && r.Groups != nil {
		scope.Groups = append(scope.Groups, r.Source)
	}
	if r.Mode != FromCheckpoints && !slices.ContainsFunc(r.Topics, func(choice TopicChoice) bool { return plans.IsGlob(choice.Pattern) }) {
		for _, choice := range r.Topics {
			scope.Topics = append(scope.Topics, choice.Pattern)
		}
	}
	return scope
}

// TopicChoice is a topic's name or a glob, with some of its partitions or, if nil, all.
type TopicChoice struct {
	Pattern    string
	Partitions []int32
}

// ParseTopics reads values such as "orders", "orders:0,1" and "orders,clicks".
func ParseTopics(values []string) ([]TopicChoice, error) {
	var choices []TopicChoice
	for _, value := range values {
		names, list, hasList := strings.Cut(value, ":")
		patterns := plans.SplitList(names)
		var partitions []int32
		for _, word := range plans.SplitList(list) {
			id, err := strconv.ParseInt(word, 10, 32)
			if err != nil || id < 0 {
				return nil, plans.Invalid("%q in %q is not a partition number; write it like orders:0,1", word, value)
			}
			partitions = append(partitions, int32(id))
		}
		// An unset shell variable after the colon must not widen the choice to every partition.
		if len(patterns) == 0 || (hasList && (len(patterns) > 1 || partitions == nil)) {
			return nil, plans.Invalid("%q must be a topic, or one topic with its partitions, like orders:0,1", value)
		}
		for _, pattern := range patterns {
			choices = append(choices, TopicChoice{pattern, partitions})
		}
	}
	return choices, nil
}

// Chosen returns the partitions that the request names, sorted, or nil if it names no topic.
func (r Request) Chosen(s *ops.Snapshot) ([]ops.TopicPartition, error) {
	chosen := map[ops.TopicPartition]bool{}
	for _, choice := range r.Topics {
		names, err := plans.SelectTopics(s, []string{choice.Pattern}, nil)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			topic := s.Topic(name)
			for _, id := range choice.Partitions {
				if topic.Partition(id) == nil {
					return nil, noPartition(topic, id)
				}
				chosen[ops.TopicPartition{Topic: name, Partition: id}] = true
			}
			for i := 0; choice.Partitions == nil && i < len(topic.Partitions); i++ {
				chosen[topic.Key(&topic.Partitions[i])] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(chosen), ops.TopicPartition.Compare), nil
}

func noPartition(topic *ops.Topic, id int32) error {
	return plans.Invalid("topic %s has no partition %d; it has %s, numbered from 0", topic.Name, id, ops.Count(len(topic.Partitions), "partition"))
}
