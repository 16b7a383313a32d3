package ops

import (
	"context"
	"time"
)

// TimedOffset is a record's place and timestamp. A partition with no such record has no entry.
type TimedOffset struct {
	Offset int64
	Time   time.Time
}

// RecordReader is the part of Live that reads records.
type RecordReader interface {
	// ReadRecords streams the ranges' records to visit, in bounded memory, as a
	// read_committed consumer sees them: without aborted transactions or markers.
	// Each range comes in offset order, a partition's ranges in the order given,
	// and partitions interleave. Calls of visit never overlap, and an error from it
	// ends the read and is returned. It joins no group, and never waits for new records.
	//
	// The parts of the ranges that the log could not give are returned. Offsets
	// that compaction has emptied are not among them.
	ReadRecords(ctx context.Context, ranges []OffsetRange, visit func(Record) error) ([]UnreadRange, error)
}

// OffsetRange is a partition's offsets from From up to, and not including, To.
type OffsetRange struct {
	TopicPartition
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// UnreadRange is a range that the log could not give.
type UnreadRange struct {
	OffsetRange
	Cause UnreadCause `json:"cause"`
}

// UnreadCause says why a range could not be read.
type UnreadCause string

// The causes of an unread range.
const (
	UnreadDeleted     UnreadCause = "deleted from the log"
	UnreadUncommitted UnreadCause = "behind an open transaction"
	UnreadUnwritten   UnreadCause = "beyond the end of the log"
)

// Record is a record as it is stored. A nil Key or Value is null, which differs
// from empty. Its bytes stay valid, but share memory with the rest of their
// fetch, so clone those that are kept for long.
type Record struct {
	TopicPartition
	Offset int64
	// Time has the stored timestamp as its UnixMilli, which is -1 for a record with none.
	Time       time.Time
	Key, Value []byte
	// Headers keeps their order, and any repeated keys.
	Headers []Header
	// StoredBytes is an equal share of the size of its batch in the log, which may be compressed.
	StoredBytes float64
}

// Header is one header of a record. A nil Value is null.
type Header struct {
	Key   string
	Value []byte
}
