// Package plans holds kops's file formats, and the pure planners that turn a
// request and a snapshot into actions.
package plans

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on input.
const (
	MaxPartitions = 2_000_000
	MaxBrokers    = 5_000
	// MaxDataBytes bounds a plan or a snapshot.
	MaxDataBytes = 512 << 20
	// MaxTextBytes bounds a file that people write, such as YAML or properties.
	MaxTextBytes = 1 << 20
)

// InputError reports a mistake in what the operator gave. Nothing was changed.
type InputError struct{ error }

// Unwrap returns the cause.
func (e InputError) Unwrap() error { return e.error }

// Invalid returns an InputError, formatted as by fmt.Errorf.
func Invalid(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// ReadText reads a text file of at most limit bytes as UTF-8. It honours a byte-order mark.
func ReadText(path string, limit int64) ([]byte, error) {
	tooLarge := Invalid("%s is larger than the limit of %d MiB", path, limit>>20)
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError("read", path, err)
	}
	defer file.Close()
	var text bytes.Buffer
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	} else if err == nil {
		text.Grow(int(info.Size()) + bytes.MinRead)
	}
	// A pipe has no size, so the limit is kept while reading too.
	limited := &io.LimitedReader{R: file, N: limit + 1}
	if _, err := text.ReadFrom(transform.NewReader(limited, unicode.BOMOverride(transform.Nop))); err != nil {
		return nil, fileError("read", path, err)
	}
	if limited.N == 0 {
		return nil, tooLarge
	}
	return text.Bytes(), nil
}

// WriteFile replaces a file atomically.
func WriteFile(path string, data []byte) error {
	// Renaming over a device or a pipe, such as /dev/stdout, would destroy it.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return Invalid("cannot write %s: it is not a regular file", path)
	}
	if err := renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return fileError("write", path, err)
	}
	return nil
}

func fileError(verb, path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return Invalid("cannot %s %s: %w", verb, path, err)
}

// ExplainJSON words an error from decoding text for the operator, with its file, line and column.
func ExplainJSON(name string, text []byte, err error) error {
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		problem := syntax.Err.Error()
		if errors.Is(err, io.ErrUnexpectedEOF) {
			problem = "the file ends in the middle of a value"
		}
		return Invalid("%s: not valid JSON: %s", place(name, text, syntax.ByteOffset), problem)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return Invalid("%s: %s", place(name, text, semantic.ByteOffset), explain(semantic))
	}
	return Invalid("%s: %w", name, err)
}

// DecodeVersioned reads one JSON document strictly. A wrong version is reported
// first: a later one may well have keys that this one does not know.
func DecodeVersioned[T any](name string, text []byte, into *T, version func(*T) int) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return Invalid("%s is empty", name)
	}
	if err := screenJSON(name, text); err != nil {
		return err
	}
	err := ExplainJSON(name, text, json.Unmarshal(text, into, json.RejectUnknownMembers(true)))
	found := version(into)
	if err != nil {
		head := struct {
			Version int `json:"version"`
		}{Version: 1}
		if json.Unmarshal(text, &head) != nil || head.Version == 1 {
			return err
		}
		found = head.Version
	}
	switch found {
	case 1:
		return nil
	case 0:
		return Invalid(`%s has no version; it needs "version": 1`, name)
	}
	return Invalid("%s has version %d, and this kops reads version 1", name, found)
}

func place(name string, text []byte, offset int64) string {
	before := text[:min(max(0, offset), int64(len(text)))]
	column := len(before) - bytes.LastIndexByte(before, '\n')
	return fmt.Sprintf("%s:%d:%d", name, bytes.Count(before, []byte("\n"))+1, column)
}

func explain(problem *json.SemanticError) string {
	where := strings.TrimPrefix(string(problem.JSONPointer), "/")
	if where == "" {
		where = "the document"
	}
	if errors.Is(problem.Err, json.ErrUnknownName) {
		return fmt.Sprintf("unknown key %q", problem.JSONPointer.LastToken())
	}
	if input, ok := errors.AsType[InputError](problem.Err); ok {
		return where + ": " + input.Error()
	}
	if problem.GoType == reflect.TypeFor[time.Time]() {
		return where + " must be a time such as 2027-01-02T15:04:05Z"
	}
	if problem.GoType == nil || (problem.JSONKind != '0' && problem.Err != nil) {
		return fmt.Sprintf("%s: %v", where, problem.Err)
	}
	return where + " must be " + cmp.Or(kindWordings[problem.GoType.Kind()], "a whole number in range, with no quotes, point or exponent")
}

var kindWordings = map[reflect.Kind]string{
	reflect.String: "a string in quotes", reflect.Float64: "a number", reflect.Bool: "true or false",
	reflect.Slice: "a list", reflect.Struct: "an object", reflect.Map: "an object",
}

// encodeLines writes a JSON object whose last member is a list, with one
// element a line, so that large files can be read, searched and compared.
func encodeLines[Head, Element any](head Head, listKey string, elements []Element) ([]byte, error) {
	opening, err := json.Marshal(head, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	text := bytes.NewBuffer(fmt.Appendf(opening[:len(opening)-1], ",%q:[", listKey))
	for i := range elements {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteByte('\n')
		if err := json.MarshalWrite(text, &elements[i], json.Deterministic(true)); err != nil {
			return nil, err
		}
	}
	text.WriteString("\n]}\n")
	return text.Bytes(), nil
}
