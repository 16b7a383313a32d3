// Package deadletter reads a dead-letter topic, to report on it or to cut it into the batches of a replay.
package deadletter

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"kops/ops"
	"kops/plans"
)

// Selection chooses the dead letters to read.
type Selection struct {
	ops.Letters
	// MostRecords, unless 0, ends the read once this many have been chosen.
	MostRecords int
}

// Ranges returns the offsets that the partitions hold from first to last, both included. No partitions means all.
func Ranges(topic *ops.Topic, partitions []ops.TopicPartition, first, last int64) []ops.OffsetRange {
	var ranges []ops.OffsetRange
	for i := range topic.Partitions {
		partition := &topic.Partitions[i]
		held := ops.OffsetRange{TopicPartition: topic.Key(partition), From: max(first, partition.StartOffset), To: min(last, partition.EndOffset-1) + 1}
		if held.From < held.To && (len(partitions) == 0 || slices.Contains(partitions, held.TopicPartition)) {
			ranges = append(ranges, held)
		}
	}
	return ranges
}

// Offsets counts the offsets in ranges. Markers and aborted records take offsets too.
func Offsets(ranges []ops.OffsetRange) (count int64) {
	for _, held := range ranges {
		count += held.To - held.From
	}
	return count
}

// Coverage says how much of a selection was read.
type Coverage struct {
	// Records counts those that were chosen, and Filtered those that the filter left out.
	Records  int `json:"records"`
	Filtered int `json:"filtered_out"`
	// CutShort means that there are more beyond Selection.MostRecords.
	CutShort bool              `json:"cut_short"`
	Unread   []ops.UnreadRange `json:"unread,omitempty"`
}

var errEnough = errors.New("enough records")

// read hands take the records that match, unless skip claims them.
func (s Selection) read(ctx context.Context, reader ops.RecordReader, skip func(ops.Record) bool, take func(ops.Record) error) (Coverage, error) {
	var coverage Coverage
	unread, err := reader.ReadRecords(ctx, s.Ranges, func(record ops.Record) error {
		switch {
		case !s.Filter.Matches(record):
			coverage.Filtered++
		case skip != nil && skip(record):
		case s.MostRecords > 0 && coverage.Records == s.MostRecords:
			return errEnough
		default:
			coverage.Records++
			return take(record)
		}
		return nil
	})
	coverage.Unread, coverage.CutShort = unread, errors.Is(err, errEnough)
	if coverage.CutShort {
		err = nil
	}
	return coverage, err
}

// Report describes dead letters.
type Report struct {
	Coverage
	Oldest  time.Time `json:"oldest,omitzero"`
	Newest  time.Time `json:"newest,omitzero"`
	Errors  []Tally   `json:"errors"`
	Sources []Tally   `json:"sources"`
	// Samples holds the first record of each error, and then others if there is room.
	Samples []ops.Record `json:"-"`
}

// Tally counts the records that share a header's value. Name is empty for those without the header.
type Tally struct {
	Name    string `json:"name"`
	Records int    `json:"records"`
}

// A header such as an error's message may differ in every record, and memory must stay bounded.
const (
	mostNames   = 1000
	longestName = 300
	otherNames  = "(others)"
)

type tallies map[string]int

// add reports whether the name is new.
func (t tallies) add(name string) bool {
	name = name[:min(len(name), longestName)]
	if t[name] == 0 && len(t) >= mostNames {
		name = otherNames
	}
	t[strings.Clone(name)]++
	return t[name] == 1
}

func (t tallies) ranked() []Tally {
	ranked := make([]Tally, 0, len(t))
	for name, records := range t {
		ranked = append(ranked, Tally{name, records})
	}
	slices.SortFunc(ranked, func(a, b Tally) int { return cmp.Or(b.Records-a.Records, cmp.Compare(a.Name, b.Name)) })
	return ranked
}

// Inspect reads a selection, and keeps at most this many samples.
func Inspect(ctx context.Context, reader ops.RecordReader, selection Selection, samples int) (report Report, err error) {
	const mostSamples = 100
	if samples > mostSamples {
		return report, plans.Invalid("at most %d samples can be shown, not %d", mostSamples, samples)
	}
	byError, bySource := tallies{}, tallies{}
	var repeats []ops.Record
	report.Coverage, err = selection.read(ctx, reader, nil, func(record ops.Record) error {
		bySource.add(selection.Filter.SourceOf(record))
		if isNew := byError.add(selection.Filter.ErrorOf(record)); isNew && len(report.Samples) < samples {
			report.Samples = append(report.Samples, record.Clone())
		} else if len(repeats) < samples {
			repeats = append(repeats, record.Clone())
		}
		report.noteTime(record.Time)
		return nil
	})
	report.Samples = append(report.Samples, repeats[:min(len(repeats), samples-len(report.Samples))]...)
	report.Errors, report.Sources = byError.ranked(), bySource.ranked()
	return report, err
}

// noteTime passes over a record with no timestamp, and one whose producer used the wrong unit.
func (r *Report) noteTime(at time.Time) {
	const lastYear = 9999
	if at.UnixMilli() < 0 || at.Year() > lastYear {
		return
	}
	if r.Oldest.IsZero() || at.Before(r.Oldest) {
		r.Oldest = at
	}
	if at.After(r.Newest) {
		r.Newest = at
	}
}

// Readable returns a header's value, with the numbers that Spring Kafka writes as big-endian bytes spelled out.
func Readable(header ops.Header) []byte {
	switch name := strings.Replace(header.Key, "kafka_dlt-", "kafka_", 1); {
	case name == "kafka_original-partition" && len(header.Value) == 4:
		return strconv.AppendInt(nil, int64(int32(binary.BigEndian.Uint32(header.Value))), 10)
	case (name == "kafka_original-offset" || name == "kafka_original-timestamp") && len(header.Value) == 8:
		return strconv.AppendInt(nil, int64(binary.BigEndian.Uint64(header.Value)), 10)
	}
	return header.Value
}
