package ops

import (
	"slices"
	"strings"
	"time"
)

// The headers of Spring Kafka's dead-letter publisher, of its retry topics, and of Kafka Connect.
// Spring writes the cause after the exception that wraps it, so the cause is what counts.
var (
	errorHeaders = []string{
		"kafka_dlt-exception-fqcn", "kafka_dlt-exception-cause-fqcn", "kafka_dlt-key-exception-fqcn",
		"kafka_exception-fqcn", "kafka_exception-cause-fqcn", "kafka_key-exception-fqcn",
		"__connect.errors.exception.class.name",
	}
	sourceHeaders = []string{"kafka_dlt-original-topic", "kafka_original-topic", "__connect.errors.topic"}
)

// LetterFilter says how dead letters are read, and which of them are wanted. The zero value wants all.
type LetterFilter struct {
	// ErrorHeader and SourceHeader, if set, stand in for the well-known headers.
	ErrorHeader  string `json:"error_header,omitempty"`
	SourceHeader string `json:"source_header,omitempty"`
	// Error is a part of the error. Source and Key are matched whole.
	Error  string    `json:"error,omitempty"`
	Source string    `json:"source,omitempty"`
	Key    string    `json:"key,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	Before time.Time `json:"before,omitzero"`
}

// ErrorOf returns why a record failed, or "" if it does not say.
func (f LetterFilter) ErrorOf(record Record) string {
	return lastHeader(record, f.ErrorHeader, errorHeaders)
}

// SourceOf returns the topic that a record failed in, or "" if it does not say.
func (f LetterFilter) SourceOf(record Record) string {
	return lastHeader(record, f.SourceHeader, sourceHeaders)
}

// lastHeader takes the latest failure, since a record that fails again keeps its earlier headers.
func lastHeader(record Record, chosen string, wellKnown []string) string {
	if chosen != "" {
		wellKnown = []string{chosen}
	}
	for _, header := range slices.Backward(record.Headers) {
		if slices.Contains(wellKnown, header.Key) {
			return string(header.Value)
		}
	}
	return ""
}

// Matches reports whether a record is wanted.
func (f LetterFilter) Matches(record Record) bool {
	return (f.Error == "" || strings.Contains(f.ErrorOf(record), f.Error)) &&
		(f.Source == "" || f.SourceOf(record) == f.Source) &&
		(f.Key == "" || string(record.Key) == f.Key) &&
		(f.Since.IsZero() || !record.Time.Before(f.Since)) &&
		(f.Before.IsZero() || record.Time.Before(f.Before))
}

// Letters names records without holding them: those in the ranges that match the filter.
type Letters struct {
	// Ranges is sorted, and has at most one range for each partition.
	Ranges []OffsetRange `json:"ranges"`
	Filter LetterFilter  `json:"filter,omitzero"`
}

func (l Letters) search(key TopicPartition) (int, bool) {
	return slices.BinarySearchFunc(l.Ranges, key, func(r OffsetRange, key TopicPartition) int { return r.Compare(key) })
}

// RangeIn returns the range in one partition, which is empty if there is none.
func (l Letters) RangeIn(key TopicPartition) OffsetRange {
	if i, found := l.search(key); found {
		return l.Ranges[i]
	}
	return OffsetRange{TopicPartition: key}
}

// Has reports whether a record is one of them.
func (l Letters) Has(record Record) bool {
	within := l.RangeIn(record.TopicPartition)
	return within.From <= record.Offset && record.Offset < within.To && l.Filter.Matches(record)
}

// Extend makes a partition's range reach to the end of a later one.
func (l *Letters) Extend(later OffsetRange) {
	if i, found := l.search(later.TopicPartition); found {
		l.Ranges[i].To = later.To
	} else {
		l.Ranges = slices.Insert(l.Ranges, i, later)
	}
}

// Within returns the part of them that lies in other ranges, which are sorted.
func (l Letters) Within(ranges []OffsetRange) Letters {
	part := Letters{Filter: l.Filter}
	for _, other := range ranges {
		own := l.RangeIn(other.TopicPartition)
		own.From, own.To = max(own.From, other.From), min(own.To, other.To)
		if own.From < own.To {
			part.Ranges = append(part.Ranges, own)
		}
	}
	return part
}
