// Package journal keeps runs on disk, as lines of JSON with checksums, in a state directory.
package journal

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

	"kops/runbooks/engine"
)

const journalVersion = 1

// journalLine is an event as stored, one to a line. Seq and Sum show a line that was lost or changed.
type journalLine struct {
	Version int `json:"version,omitzero"`
	Seq     int `json:"seq"`
	engine.Event
	Sum string `json:"sum,omitempty"`
}

const sumLength = len(`,"sum":"01234567"}`)

func encodeLine(text *bytes.Buffer, seq int, event engine.Event) error {
	line := journalLine{Seq: seq, Event: event}
	if seq == 1 {
		line.Version = journalVersion
	}
	start := text.Len()
	if err := json.MarshalWrite(text, &line, engine.JSONOptions); err != nil {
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
	text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
	body := text[:max(0, len(text)-sumLength)]
	if !bytes.Equal(text[len(body):], sumOf(body)) {
		return line, errors.New("its checksum does not match")
	}
	if err := json.Unmarshal(text, &line, json.RejectUnknownMembers(true)); err != nil {
		return line, err
	}
	switch whole, known := line.isWhole(); {
	case !known:
		return line, fmt.Errorf("this kops has no event called %q", line.Type)
	case !whole:
		return line, fmt.Errorf("its %s event is incomplete", line.Type)
	}
	return line, nil
}

// isWhole reports whether a line has what its type of event needs.
func (l journalLine) isWhole() (whole, known bool) {
	switch l.Type {
	case engine.EventStarted:
		return l.Header != nil, true
	case engine.EventApproved:
		return l.Approval != nil, true
	case engine.EventStep:
		return l.Stage != nil, true
	case engine.EventHookEnded:
		return l.Hook != nil, true
	case engine.EventEnded:
		return l.Ending != nil, true
	case engine.EventPlan, engine.EventNotes, engine.EventIntent, engine.EventResult,
		engine.EventWarning, engine.EventPaused, engine.EventContinued, engine.EventStepDone:
		return true, true
	}
	return false, false
}

// checkTorn refuses text after the last line break, unless it is the beginning
// of one line. After a power cut, a file system may fill the rest with zeros.
func checkTorn(tail []byte) error {
	tail = bytes.TrimRight(tail, "\x00")
	decoder := jsontext.NewDecoder(bytes.NewBuffer(tail), engine.JSONOptions)
	err := decoder.SkipValue()
	if len(tail) == 0 || (tail[0] == '{' && (errors.Is(err, io.ErrUnexpectedEOF) || (err == nil && decoder.InputOffset() == int64(len(tail))))) {
		return nil
	}
	return errors.New("it has no end, and is not what an interrupted write leaves")
}

// decodeHeader reads a journal's first line. The version comes first, since another may be laid out differently.
func decodeHeader(text []byte) (journalLine, error) {
	var head struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(text, &head) == nil && head.Version != 0 && head.Version != journalVersion {
		return journalLine{}, fmt.Errorf("it has version %d, and this kops reads version %d", head.Version, journalVersion)
	}
	line, err := decodeLine(text)
	if err == nil && (line.Type != engine.EventStarted || line.Version == 0) {
		err = errors.New("it does not begin a run")
	}
	return line, err
}

// readJournal returns a journal's events, and the length of the whole lines. A
// torn last line is what a crash leaves, and is passed over.
func readJournal(source io.Reader) (events []engine.Event, wholeBytes int64, err error) {
	reader := bufio.NewReaderSize(source, 1<<20)
	for decode := decodeHeader; ; decode = decodeLine {
		text, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			if err := checkTorn(text); err != nil {
				return nil, 0, fmt.Errorf("line %d: %w", len(events)+1, err)
			}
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
	// failure ends all writing. A write that failed may have left half a line, which only the last may be.
	failure error
}

func (j *fileJournal) Append(events ...engine.Event) error {
	if j.failure == nil {
		j.failure = j.write(events)
	}
	return j.failure
}

func (j *fileJournal) write(events []engine.Event) error {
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
