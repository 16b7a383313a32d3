package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// decodeOldFormat reads a message that was written before Kafka 0.11, which has no headers or transactions.
// One that is compressed holds a set of others, and has the offset of the last.
func (r *batchReader) decodeOldFormat(raw []byte) (records []ops.Record, end int64, err error) {
	outer, err := readOldMessage(raw)
	if err != nil {
		return nil, 0, err
	}
	messages := []kmsg.MessageV1{outer}
	if outer.Attributes&codecBits != 0 {
		if messages, err = unwrapOldMessage(outer); err != nil {
			return nil, 0, err
		}
	}
	for _, message := range messages {
		if outer.Attributes&appendTimeBit != 0 {
			message.Timestamp = outer.Timestamp
		}
		// Format 1 counts the inner offsets from zero, and format 0 gives them whole. This is right for both.
		offset := outer.Offset - (messages[len(messages)-1].Offset - message.Offset)
		records = append(records, ops.Record{
			TopicPartition: r.key, Offset: offset, Time: time.UnixMilli(message.Timestamp).UTC(), Key: message.Key, Value: message.Value,
		})
	}
	return records, outer.Offset + 1, nil
}

// readOldMessage returns a message of format 0 as one of format 1 with no timestamp.
func readOldMessage(raw []byte) (message kmsg.MessageV1, err error) {
	if len(raw) <= magicAt || binary.BigEndian.Uint32(raw[bodyAt:]) != crc32.ChecksumIEEE(raw[magicAt:]) {
		return message, errDamaged
	}
	if raw[magicAt] == 1 {
		err = message.ReadFrom(raw)
		return message, err
	}
	var oldest kmsg.MessageV0
	err = oldest.ReadFrom(raw)
	return kmsg.MessageV1{Offset: oldest.Offset, Attributes: oldest.Attributes, Timestamp: -1, Key: oldest.Key, Value: oldest.Value}, err
}

func unwrapOldMessage(outer kmsg.MessageV1) ([]kmsg.MessageV1, error) {
	rest, err := decompress(outer.Value, int16(outer.Attributes))
	if err != nil {
		return nil, err
	}
	var messages []kmsg.MessageV1
	for len(rest) > 0 {
		if len(rest) < bodyAt {
			return nil, errDamaged
		}
		size := bodyAt + int(binary.BigEndian.Uint32(rest[lengthAt:]))
		message, err := readOldMessage(rest[:min(size, len(rest))])
		if err != nil || size > len(rest) {
			return nil, errDamaged
		}
		messages, rest = append(messages, message), rest[size:]
	}
	return messages, nil
}
