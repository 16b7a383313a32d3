package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"testing"

	"github.com/segmentio/kafka-go/compress"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

func decodeAll(raw []byte) (records []ops.Record, next int64, err error) {
	next, err = visitBatches(ops.OffsetRange{To: 100}, &kmsg.FetchResponseTopicPartition{RecordBatches: raw}, func(record ops.Record) error {
		records = append(records, record)
		return nil
	})
	return records, next, err
}

func sealed(raw []byte, checksumAt int, polynomial uint32) []byte {
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw)-bodyAt))
	binary.BigEndian.PutUint32(raw[checksumAt:], crc32.Checksum(raw[checksumAt+4:], crc32.MakeTable(polynomial)))
	return raw
}

func TestBatchesThatBrokersRarelyGive(t *testing.T) {
	const nanoseconds = 1_798_902_245_000_000_000
	record := kmsg.Record{Value: []byte("v")}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := sealed((&kmsg.RecordBatch{FirstOffset: 5, LastOffsetDelta: 3, Magic: 2, FirstTimestamp: nanoseconds,
		NumRecords: 1, Records: record.AppendTo(nil)}).AppendTo(nil), 17, crc32.Castagnoli)
	old := sealed((&kmsg.MessageV1{Offset: 4, Magic: 1, Timestamp: 1234, Value: []byte("old")}).AppendTo(nil), bodyAt, crc32.IEEE)

	records, next, err := decodeAll(append(append(old, batch...), batch[:30]...))
	if err != nil || next != 9 || len(records) != 2 || string(records[0].Value) != "old" ||
		records[0].Time.UnixMilli() != 1234 || records[1].Time.UnixMilli() != nanoseconds {
		t.Fatalf("got %+v, then offset %d, and error %v", records, next, err)
	}
	batch[len(batch)-2]++
	if _, _, err := decodeAll(batch); err == nil {
		t.Fatal("a damaged batch was read")
	}
}

func TestCompressedMessagesOfTheOldFormats(t *testing.T) {
	for _, compression := range []compress.Compression{compress.Gzip, compress.Snappy, compress.Lz4} {
		for magic, firstInner := range []int64{7, 0} {
			message := func(offset int64, attributes int8, value []byte) []byte {
				if magic == 0 {
					return sealed((&kmsg.MessageV0{Offset: offset, Attributes: attributes, Value: value}).AppendTo(nil), bodyAt, crc32.IEEE)
				}
				return sealed((&kmsg.MessageV1{Offset: offset, Magic: 1, Attributes: attributes, Value: value}).AppendTo(nil), bodyAt, crc32.IEEE)
			}
			var set bytes.Buffer
			writer := compression.Codec().NewWriter(&set)
			_, err := writer.Write(append(message(firstInner, 0, []byte("a")), message(firstInner+2, 0, []byte("b"))...))
			if err := errors.Join(err, writer.Close()); err != nil {
				t.Fatal(err)
			}
			records, next, err := decodeAll(message(9, int8(compression), set.Bytes()))
			if err != nil || next != 10 || len(records) != 2 || records[0].Offset != 7 || records[1].Offset != 9 || string(records[1].Value) != "b" {
				t.Errorf("%s in format %d gave %+v, %d and %v", compression, magic, records, next, err)
			}
		}
	}
}
