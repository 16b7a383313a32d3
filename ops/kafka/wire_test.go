package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func frameOf(rest []byte) []byte {
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(4+len(rest))), 7), rest...)
}

func FuzzFrame(f *testing.F) {
	f.Add(frameOf([]byte("\x01\x05\x02xybody")), true)
	f.Add(frameOf([]byte("body")), false)
	f.Add([]byte("HTTP/1.1 400 Bad Request"), false)
	f.Fuzz(func(t *testing.T, raw []byte, tagged bool) {
		if len(raw) > 4 && raw[0] < maxFrameBytes>>24 {
			raw = append([]byte{0, 0}, raw[2:]...) // making room for a vast frame would slow the search
		}
		// A frame takes its own bytes from the stream and no more, and its body is their end.
		stream := bytes.NewReader(raw)
		if body, err := readFrame(stream, 7, tagged); err == nil {
			taken := raw[:len(raw)-stream.Len()]
			if !bytes.Equal(taken, frameOf(taken[8:])) || !bytes.HasSuffix(taken, body) || tagged == (len(body) == len(taken)-8) {
				t.Fatalf("it took %q, and gave %q", taken, body)
			}
		}
		frame := frameOf(slices.Concat([]byte{1, 5}, binary.AppendUvarint(nil, uint64(len(raw))), raw, raw))
		if body, err := readFrame(bytes.NewReader(frame), 7, true); err != nil || !bytes.Equal(body, raw) {
			t.Fatalf("a whole frame gave %q (%v)", body, err)
		}
		if _, err := readFrame(bytes.NewReader(frame[:len(frame)-1]), 7, true); err == nil {
			t.Fatal("a frame that was cut short was read")
		}
	})
}

// FuzzBatches also tries each input with a true length and checksum, or it would never get past them.
func FuzzBatches(f *testing.F) {
	record := kmsg.Record{Key: []byte{0, 0, 0, 0}, Value: []byte("v"), Headers: []kmsg.Header{{Key: "k", Value: []byte("h")}}}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	for _, attributes := range []int16{0, 2, controlBit | transactionalBit} {
		f.Add((&kmsg.RecordBatch{FirstOffset: 5, Magic: 2, Attributes: attributes, NumRecords: 1, Records: record.AppendTo(nil)}).AppendTo(nil))
	}
	f.Add((&kmsg.MessageV1{Offset: 4, Magic: 1, Value: []byte("old")}).AppendTo(nil))
	f.Fuzz(func(t *testing.T, raw []byte) {
		inputs := [][]byte{raw}
		if len(raw) > checkedFrom {
			inputs = append(inputs, sealed(slices.Clone(raw), checkedFrom-4, crc32.Castagnoli), sealed(slices.Clone(raw), bodyAt, crc32.IEEE))
		}
		for _, input := range inputs {
			records, next, err := decodeAll(input)
			// A record that the next fetch would bring again, or that comes twice, would be replayed twice.
			for i, record := range records {
				if record.Offset < 0 || record.Offset >= 100 || (err == nil && record.Offset >= next) || (i > 0 && record.Offset <= records[i-1].Offset) {
					t.Fatalf("%x gives %+v, then offset %d", input, records, next)
				}
			}
		}
	})
}
