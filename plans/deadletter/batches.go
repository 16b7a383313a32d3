package deadletter

import (
	"context"
	"slices"
	"strings"

	"kops/ops"
	"kops/plans"
)

// The bounds of one batch, which is the most that a crash repeats. A larger record goes alone.
const (
	BatchRecords = 1000
	batchBytes   = 4 << 20
	mostBatches  = 100_000
)

// Sent is what one run has sent.
type Sent struct {
	Run string `json:"run"`
	ops.Letters
	Targets []string `json:"targets"`
	// Skipped counts the records that a later replay leaves out on this run's account.
	Skipped int `json:"skipped"`
}

// Request asks for a replay.
type Request struct {
	Selection
	// To is empty to send each record to its source topic.
	To string
	// Rate is in records a second, or 0 for no limit. A batch is at most a second's worth.
	Rate int
	// Earlier is skipped, unless Again is set.
	Earlier []Sent
	Again   bool
}

// Plan is a replay cut into batches. It holds offsets and counts, and no record.
type Plan struct {
	Coverage
	Batches []Batch  `json:"batches"`
	Targets []Target `json:"targets"`
	Earlier []Sent   `json:"earlier,omitempty"`
}

// Batch is the offsets that are copied in one go, and how many of their records are chosen.
type Batch struct {
	Ranges  []ops.OffsetRange `json:"ranges"`
	Records int               `json:"records"`
}

// Target is what one topic would be sent. Topic is empty for the records that name none.
type Target struct {
	Topic        string `json:"topic"`
	Records      int    `json:"records"`
	Keyless      int    `json:"keyless_records"`
	Bytes        int64  `json:"bytes"`
	LargestBytes int    `json:"largest_bytes"`
}

// Cut reads the selection once, and cuts what is to be sent into batches.
func Cut(ctx context.Context, reader ops.RecordReader, request Request) (Plan, error) {
	c := cutter{Plan: Plan{Earlier: slices.Clone(request.Earlier)}, mostRecords: BatchRecords}
	if request.Rate > 0 {
		c.mostRecords = min(BatchRecords, request.Rate)
	}
	wasSent := func(record ops.Record) bool {
		i := slices.IndexFunc(c.Earlier, func(sent Sent) bool { return !request.Again && sent.Has(record) })
		if i >= 0 {
			c.Earlier[i].Skipped++
		}
		return i >= 0
	}
	if request.MostRecords > 0 {
		reader = partitionByPartition{reader}
	}
	routing := ops.CopyRecords{Letters: request.Letters, To: request.To}
	coverage, err := request.read(ctx, reader, wasSent, func(record ops.Record) error { return c.add(record, routing.TargetOf(record)) })
	c.Coverage = coverage
	return c.Plan, err
}

// partitionByPartition reads in a fixed order, so that a limit chooses the same records in the dry run and in the replay.
type partitionByPartition struct{ ops.RecordReader }

func (r partitionByPartition) ReadRecords(ctx context.Context, ranges []ops.OffsetRange, visit func(ops.Record) error) ([]ops.UnreadRange, error) {
	var all []ops.UnreadRange
	for i := range ranges {
		unread, err := r.RecordReader.ReadRecords(ctx, ranges[i:i+1], visit)
		all = append(all, unread...)
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

type cutter struct {
	Plan
	mostRecords, openBytes int
}

func (c *cutter) add(record ops.Record, topic string) error {
	size := record.Size()
	if len(c.Batches) == 0 || c.Batches[len(c.Batches)-1].Records == c.mostRecords || c.openBytes+size > batchBytes {
		c.Batches, c.openBytes = append(c.Batches, Batch{}), 0
	}
	open := &c.Batches[len(c.Batches)-1]
	letters := ops.Letters{Ranges: open.Ranges}
	letters.Extend(ops.OffsetRange{TopicPartition: record.TopicPartition, From: record.Offset, To: record.Offset + 1})
	open.Ranges, open.Records, c.openBytes = letters.Ranges, open.Records+1, c.openBytes+size

	// A header that is too long for a topic's name could be anything, and must not reach the plan whole.
	topic = strings.ToValidUTF8(topic[:min(len(topic), longestName)], "?")
	i, known := slices.BinarySearchFunc(c.Targets, topic, func(t Target, topic string) int { return strings.Compare(t.Topic, topic) })
	if !known {
		c.Targets = slices.Insert(c.Targets, i, Target{Topic: topic})
	}
	target := &c.Targets[i]
	target.Records, target.Bytes, target.LargestBytes = target.Records+1, target.Bytes+int64(size), max(target.LargestBytes, size)
	if record.Key == nil {
		target.Keyless++
	}
	switch {
	case len(c.Batches) > mostBatches:
		return plans.Invalid("the replay takes over %d batches; raise --rate, or send it in parts with --max-records", mostBatches)
	case len(c.Targets) > mostNames:
		return plans.Invalid("the records name over %d source topics; choose one with --source, or check --source-header", mostNames)
	}
	return nil
}
