package engine

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Note is something that a step must remember across a crash. A later note with the same key replaces it.
type Note struct {
	Key   string         `json:"key"`
	Value jsontext.Value `json:"value"`
}

// NoteKey makes and reads the notes of one key, whose values are of one type.
type NoteKey[T any] struct{ key string }

// noteCheckers holds, by name, what tells whether a stored value is of its note's type.
var noteCheckers = map[string]func(jsontext.Value) error{}

// DefineNote declares a note, so that journals which hold it can be read. The name has no space, and never changes.
func DefineNote[T any](name string) NoteKey[T] {
	noteCheckers[name] = func(raw jsontext.Value) error {
		return json.Unmarshal(raw, new(T), json.RejectUnknownMembers(true))
	}
	return NoteKey[T]{name}
}

// For returns the key of this note about one subject, such as a broker.
func (k NoteKey[T]) For(subject string) NoteKey[T] { return NoteKey[T]{k.key + " " + subject} }

// New returns a note for a Decision.
func (k NoteKey[T]) New(value T) Note {
	raw, err := json.Marshal(value, json.Deterministic(true), JSONOptions)
	if err != nil {
		panic(fmt.Sprintf("note %s is not plain data: %v", k.key, err))
	}
	return Note{k.key, raw}
}

// Exists reports whether the run has made the note.
func (k NoteKey[T]) Exists(h *History) bool { return h.notes[k.key] != nil }

// Latest returns a copy of the note's value, and whether there is one.
func (k NoteKey[T]) Latest(h *History) (value T, noted bool) {
	if !k.Exists(h) {
		return value, false
	}
	if err := json.Unmarshal(h.notes[k.key], &value); err != nil {
		// A stored note is checked when its journal is opened, and New makes only such as decode.
		panic(fmt.Sprintf("note %s: %v", k.key, err))
	}
	return value, true
}

// All returns the latest value for each subject, in the order that they were first noted.
func (k NoteKey[T]) All(h *History) []T {
	var values []T
	for _, key := range h.noteKeys {
		if strings.HasPrefix(key, k.key+" ") {
			value, _ := NoteKey[T]{key}.Latest(h)
			values = append(values, value)
		}
	}
	return values
}

// check refuses a stored note that cannot be read. Taken for absent, it could lose a throttle's earlier value or stop a node twice.
func (n Note) check() error {
	name, _, _ := strings.Cut(n.Key, " ")
	checker, known := noteCheckers[name]
	if !known {
		return fmt.Errorf("this kops has no note called %q", name)
	}
	if err := checker(n.Value); err != nil {
		return fmt.Errorf("its note %q cannot be read: %w", n.Key, err)
	}
	return nil
}
