package kafka

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/compress"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// Places in a batch's header, and the bits of its attributes.
const (
	lengthAt, bodyAt, magicAt, checkedFrom = 8, 12, 16, 21

	codecBits, appendTimeBit, transactionalBit, controlBit = 0x07, 0x08, 0x10, 0x20
)

var errDamaged = errors.New("the batch is damaged")

// batchReader decodes one partition's share of a fetch, a batch at a time. The
// libraries' readers will not do: they inflate a whole fetch at once, and pass
// timestamps through nanoseconds, which garbles those of a producer with the wrong unit.
type batchReader struct {
	key ops.TopicPartition
	// coming holds the aborted transactions that have not begun yet, in order, and aborting the producers of those that have.
	coming   []kmsg.FetchResponseTopicPartitionAbortedTransaction
	aborting map[int64]bool
}

// visitBatches hands on a reply's committed records that lie in the range, and returns the offset to fetch next.
func visitBatches(wanted ops.OffsetRange, answer *kmsg.FetchResponseTopicPartition, visit func(ops.Record) error) (int64, error) {
	reader := batchReader{key: wanted.TopicPartition, coming: answer.AbortedTransactions, aborting: map[int64]bool{}}
	slices.SortFunc(reader.coming, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	next := wanted.From
	for rest := answer.RecordBatches; len(rest) > magicAt && next < wanted.To; {
		size := bodyAt + int(binary.BigEndian.Uint32(rest[lengthAt:]))
		if size > len(rest) {
			break // the broker cuts the last batch off at the size limit
		}
		records, end, err := reader.decode(rest[:size])
		if err != nil {
			return 0, fmt.Errorf("cannot decode %s at offset %d: %w", wanted.TopicPartition, next, err)
		}
		for _, record := range records {
			if record.Offset < next || record.Offset >= wanted.To {
				continue
			}
			record.StoredBytes = float64(size) / float64(len(records))
			if err := visit(record); err != nil {
				return 0, err
			}
			next = record.Offset + 1 // even if its batch claims to end sooner, a record is handed on once
		}
		next, rest = max(next, end), rest[size:]
	}
	return next, nil
}

// decode returns a batch's committed records, and the offset after it, which compaction may have left far beyond the last of them.
func (r *batchReader) decode(raw []byte) (records []ops.Record, end int64, err error) {
	if len(raw) > magicAt && raw[magicAt] < 2 {
		return r.decodeOldFormat(raw)
	}
	var batch kmsg.RecordBatch
	if batch.ReadFrom(raw) != nil || batch.Magic != 2 || uint32(batch.CRC) != crc32.Checksum(raw[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)) {
		return nil, 0, errDamaged
	}
	end = batch.FirstOffset + int64(batch.LastOffsetDelta) + 1
	for len(r.coming) > 0 && r.coming[0].FirstOffset < end {
		r.aborting[r.coming[0].ProducerID], r.coming = true, r.coming[1:]
	}
	isControl := batch.Attributes&controlBit != 0
	if !isControl && batch.Attributes&transactionalBit != 0 && r.aborting[batch.ProducerID] {
		return nil, end, nil
	}
	if records, err = r.recordsOf(&batch); !isControl {
		return records, end, err
	}
	// A marker's key is a version and a type, which is 0 for an abort.
	if len(records) > 0 && len(records[0].Key) >= 4 && binary.BigEndian.Uint16(records[0].Key[2:]) == 0 {
		delete(r.aborting, batch.ProducerID)
	}
	return nil, end, err
}

func (r *batchReader) recordsOf(batch *kmsg.RecordBatch) (records []ops.Record, err error) {
	body := batch.Records
	if batch.NumRecords > 0 {
		if body, err = decompress(body, batch.Attributes); err != nil {
			return nil, err
		}
	}
	for range batch.NumRecords {
		var stored kmsg.Record
		length, width := binary.Varint(body)
		if width <= 0 || length < 0 || length > int64(len(body)-width) || stored.ReadFrom(body[:width+int(length)]) != nil {
			return nil, errDamaged
		}
		body = body[width+int(length):]
		millis := batch.FirstTimestamp + stored.TimestampDelta64
		if batch.Attributes&appendTimeBit != 0 {
			millis = batch.MaxTimestamp
		}
		record := ops.Record{
			TopicPartition: r.key, Offset: batch.FirstOffset + int64(stored.OffsetDelta),
			Time: time.UnixMilli(millis).UTC(), Key: stored.Key, Value: stored.Value,
		}
		for _, header := range stored.Headers {
			record.Headers = append(record.Headers, ops.Header{Key: header.Key, Value: header.Value})
		}
		records = append(records, record)
	}
	return records, nil
}

// decompress takes the attributes of the batch or message that holds the bytes.
func decompress(stored []byte, attributes int16) ([]byte, error) {
	if attributes&codecBits == 0 {
		return stored, nil
	}
	codec := compress.Compression(attributes & codecBits).Codec()
	if codec == nil {
		return nil, errDamaged
	}
	reader := codec.NewReader(bytes.NewReader(stored))
	var plain bytes.Buffer
	plain.Grow(4 * len(stored))
	size, err := plain.ReadFrom(io.LimitReader(reader, maxFrameBytes+1))
	if size > maxFrameBytes {
		err = errDamaged
	}
	return plain.Bytes(), errors.Join(err, reader.Close())
}
