// Package configs works out what a change of topic or broker settings does: what
// is deleted, who has not read it, how far disks grow, and which writes fail.
package configs

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kops/ops"
	"kops/plans"
)

// Limit is a number of milliseconds or bytes, as Kafka stores it.
type Limit int64

// The limits that are not amounts.
const (
	Unlimited Limit = -1
	// AsTotal is the local limit that follows the total one.
	AsTotal Limit = -2
)

// Below reports whether a limit keeps less than another.
func (l Limit) Below(other Limit) bool { return l >= 0 && (other < 0 || l < other) }

func lower(a, b Limit) Limit {
	if b.Below(a) {
		return b
	}
	return a
}

// Time writes milliseconds exactly, such as "1d 12h".
func (l Limit) Time() string {
	if l <= 0 {
		return l.word("0s")
	}
	return ops.ExactSpan(int64(l))
}

// Roughly writes milliseconds in their two largest units.
func (l Limit) Roughly() string {
	const century = 100 * horizon // a time.Duration holds under three
	return ops.Span(time.Duration(min(l, century)) * time.Millisecond)
}

// Size writes bytes in the units that they were most likely given in.
func (l Limit) Size() string {
	switch {
	case l <= 0:
		return l.word("0 B")
	case l%1024 == 0 && l%1_000_000 != 0:
		return humanize.IBytes(uint64(l))
	}
	return ops.PreciseBytes(int64(l))
}

func (l Limit) word(zero string) string {
	if l == 0 {
		return zero
	}
	return "unlimited"
}

// Rules is the settings in force for one topic on one broker.
type Rules struct {
	Deletes   bool  `json:"deletes"`
	Compacts  bool  `json:"compacts"`
	Time      Limit `json:"retention_ms"`
	Size      Limit `json:"retention_bytes"`
	LocalTime Limit `json:"local_retention_ms"`
	LocalSize Limit `json:"local_retention_bytes"`
	Tiered    bool  `json:"tiered"`

	copyDisabled, unclean                             bool
	segmentSize, tombstoneTime, compactionLag, minISR Limit
}

func (r *Rules) number(key string) *Limit {
	switch key {
	case ops.TimeKey:
		return &r.Time
	case ops.SizeKey:
		return &r.Size
	case ops.LocalTimeKey:
		return &r.LocalTime
	case ops.LocalSizeKey:
		return &r.LocalSize
	case ops.SegmentSizeKey:
		return &r.segmentSize
	case ops.TombstoneTimeKey:
		return &r.tombstoneTime
	case ops.CompactionLagKey:
		return &r.compactionLag
	case ops.MinISRKey:
		return &r.minISR
	}
	return nil
}

func (r *Rules) toggle(key string) *bool {
	switch key {
	case ops.TieringKey:
		return &r.Tiered
	case ops.CopyDisabledKey:
		return &r.copyDisabled
	case ops.UncleanElectionKey:
		return &r.unclean
	}
	return nil
}

// set takes in one topic key. A number that cannot be read counts as 0, which keeps nothing.
func (r *Rules) set(key, value string) {
	value = strings.TrimSpace(value)
	if number := r.number(key); number != nil {
		parsed, _ := strconv.ParseInt(value, 10, 64)
		*number = Limit(parsed)
	} else if toggle := r.toggle(key); toggle != nil {
		*toggle = strings.EqualFold(value, "true")
	} else if key == ops.PolicyKey {
		words := plans.SplitList(value)
		r.Deletes, r.Compacts = slices.Contains(words, "delete"), slices.Contains(words, "compact")
	}
}

func (r Rules) with(overrides ops.Configs) Rules {
	for key, value := range overrides {
		r.set(key, value)
	}
	return r
}

// bounds is a pair of limits, of which the first to be reached deletes.
type bounds struct{ time, size Limit }

func (b bounds) exceeds(other bounds) bool {
	return other.time.Below(b.time) || other.size.Below(b.size)
}

// total returns the limits that Kafka enforces. Only the delete policy has any.
func (r Rules) total() bounds {
	if !r.Deletes {
		return bounds{Unlimited, Unlimited}
	}
	return bounds{max(Unlimited, r.Time), max(Unlimited, r.Size)}
}

// onDisk returns the limits on what the brokers' own disks hold.
func (r Rules) onDisk() bounds {
	total := r.total()
	if !r.Tiered || r.copyDisabled || !r.Deletes {
		return total
	}
	return bounds{lower(total.time, r.LocalTime), lower(total.size, r.LocalSize)}
}

// TopicKey returns the topic key that a resource's key stands for, or "" if it is not one that kops reasons about.
func TopicKey(resource ops.ResourceType, key string) string {
	for topicKey, inheritance := range ops.TopicKeys {
		if resource == ops.TopicResource && key == topicKey || resource != ops.TopicResource && slices.Contains(inheritance.BrokerKeys, key) {
			return topicKey
		}
	}
	return ""
}

// Human writes a value in people's units, or returns "" if its key has none.
func Human(key, value string) string {
	number, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	limit, limits := Limit(number), strings.Contains(key, "retention.")
	switch {
	case err != nil || (limit < 0 && !limits):
		return ""
	case limit == AsTotal && strings.Contains(key, "local.retention."):
		return "as the total"
	case strings.HasSuffix(key, ".ms") && number == 1<<63-1:
		return Unlimited.Time()
	case strings.HasSuffix(key, ".ms"):
		return limit.Time()
	case strings.HasSuffix(key, ".bytes"):
		return limit.Size()
	}
	return ""
}
