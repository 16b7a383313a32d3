package runbooks

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const journalVersion = 1

// A hook or a broker may say anything, and that must not stop the journal being written.
var journalOptions = jsontext.AllowInvalidUTF8(true)

// journal is where a run's events are kept.
type journal interface {
	// append returns once the events would survive a crash.
	append(events ...Event) error
}

// journalLine is an event as stored, one to a line. Seq and Sum show a line that was lost or changed.
type journalLine struct {
	Version int `json:"version,omitzero"`
	Seq     int `json:"seq"`
	Event
	Sum string `json:"sum,omitempty"`
}

const sumLength = len(`,"sum":"01234567"}`)

func encodeLine(text *bytes.Buffer, seq int, event Event) error {
	line := journalLine{Seq: seq, Event: event}
	if seq == 1 {
		line.Version = journalVersion
	}
	start := text.Len()
	if err := json.MarshalWrite(text, &line, journalOptions); err != nil {
		return err
	}
	text.Truncate(text.Len() - len("}"))
	text.Write(sumOf(text.Bytes()[start:]))
	return text.WriteByte('\n')
}

func sumOf(body []byte) []byte {
	return fmt.Appendf(nil, `,"sum":"%08x"}`, crc32.ChecksumIEEE(body))
}

func decodeLine(text []byte) (journalLine, error) {
	var line journalLine
	text = bytes.TrimRight(text, "\r\n")
	body := text[:max(0, len(text)-sumLength)]
	if !bytes.Equal(text[len(body):], sumOf(body)) {
		return line, errors.New("its checksum does not match")
	}
	if err := json.Unmarshal(text, &line, json.RejectUnknownMembers(true)); err != nil {
		return line, err
	}
	incomplete := map[EventType]bool{
		EventStarted: line.Header == nil, EventApproved: line.Approval == nil, EventEnded: line.Ending == nil, EventStep: line.Stage == nil,
		EventHookEnded: line.Hook == nil,
	}
	if incomplete[line.Type] {
		return line, fmt.Errorf("its %s event is incomplete", line.Type)
	}
	return line, nil
}

// decodeHeader reads a journal's first line. The version comes first, since another may be laid out differently.
func decodeHeader(text []byte) (journalLine, error) {
	var head struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(text, &head) == nil && head.Version != journalVersion {
		return journalLine{}, fmt.Errorf("it has version %d, and this kops reads version %d", head.Version, journalVersion)
	}
	line, err := decodeLine(text)
	if err == nil && line.Type != EventStarted {
		err = errors.New("it does not begin a run")
	}
	return line, err
}

// readJournal returns a journal's events, and the length of the whole lines. A
// torn last line is what a crash leaves, and is passed over.
func readJournal(source io.Reader) (events []Event, wholeBytes int64, err error) {
	reader := bufio.NewReaderSize(source, 1<<20)
	for decode := decodeHeader; ; decode = decodeLine {
		text, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return events, wholeBytes, nil
		}
		if err != nil {
			return nil, 0, err
		}
		line, err := decode(text)
		if err == nil && line.Seq != len(events)+1 {
			err = fmt.Errorf("it is numbered %d, so lines are missing or out of order", line.Seq)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("line %d: %w", len(events)+1, err)
		}
		events, wholeBytes = append(events, line.Event), wholeBytes+int64(len(text))
	}
}

type fileJournal struct {
	file  *os.File
	lines int
	// durable is off for a simulated cluster, which is itself saved only at the end.
	durable bool
	buffer  bytes.Buffer
}

func (j *fileJournal) append(events ...Event) error {
	j.buffer.Reset()
	for i, event := range events {
		if err := encodeLine(&j.buffer, j.lines+i+1, event); err != nil {
			return err
		}
	}
	j.lines += len(events)
	if _, err := j.file.Write(j.buffer.Bytes()); err != nil || !j.durable {
		return err
	}
	return j.file.Sync()
}
