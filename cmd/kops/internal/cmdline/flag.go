// Package cmdline declares typed flags, parses a command line against a table of commands, and writes help and completions.
package cmdline

import (
	"errors"
	"slices"
	"strings"

	"kops/plans"
)

type kind int

const (
	// textKind values are parsed by kops: the library would read 010 as 8, and refuse 7d.
	textKind kind = iota
	switchKind
	// listKind may be given more than once.
	listKind
)

// Role marks a flag for code that handles the flags of any command.
type Role uint8

// The roles of a flag.
const (
	// NamesTopics marks a list of topics, each perhaps with partitions after a colon.
	NamesTopics Role = 1 << iota
	ReadsFile
	WritesFile
	// NeverEnds marks a switch with which a command runs until it is interrupted.
	NeverEnds
	// ForWholeWindow marks a flag that a step of a window cannot have.
	ForWholeWindow
	// NamesCluster marks a flag that says which cluster or state directory is meant.
	NamesCluster
)

// Flag is a flag's description, with what the command line gave for it.
type Flag struct {
	name    string
	aliases []string
	kind    kind
	// usage names the flag's value by a word in backquotes.
	usage string
	// fallback is the text that is parsed when the flag is not given.
	fallback      string
	env, category string
	hidden        bool
	roles         Role
	choices       func() []string
	// commaSeparated means that each text may hold several values.
	commaSeparated bool

	given, turnedOff bool
	texts            []string
	// parse fills in the typed value from the texts.
	parse func() error
}

// Option adds to a flag's description.
type Option func(*Flag)

// Alias gives a flag other names.
func Alias(names ...string) Option { return func(f *Flag) { f.aliases = names } }

// Default gives the text that stands for a flag that is not given.
func Default(text string) Option { return func(f *Flag) { f.fallback = text } }

// Env names a variable in the flag's help. Reading it is left to whoever knows what outranks it.
func Env(name string) Option { return func(f *Flag) { f.env = name } }

// Is gives a flag roles.
func Is(roles Role) Option { return func(f *Flag) { f.roles |= roles } }

// HiddenIf keeps a flag out of help and completion.
func HiddenIf(hidden bool) Option { return func(f *Flag) { f.hidden = hidden } }

// Hidden is for Kafka's names for what kops does anyway.
func Hidden() Option { return HiddenIf(true) }

// Completes gives the values that completion offers.
func Completes(choices func() []string) Option { return func(f *Flag) { f.choices = choices } }

// OneOf is Completes for a fixed list.
func OneOf(choices ...string) Option { return Completes(func() []string { return choices }) }

// Any is a flag of whichever type.
type Any interface {
	Name() string
	IsSet() bool
}

// Name returns the flag's main name, without dashes.
func (f *Flag) Name() string { return f.name }

// IsSet reports whether the flag was given. A switch that was given as false is not.
func (f *Flag) IsSet() bool { return f.given }

// IsTurnedOff reports whether a switch was given as false.
func (f *Flag) IsTurnedOff() bool { return f.turnedOff }

// Has reports whether the flag has any of these roles.
func (f *Flag) Has(roles Role) bool { return f.roles&roles != 0 }

// Texts returns what was given for the flag, as it was written.
func (f *Flag) Texts() []string { return f.texts }

// Text returns the first of the Texts, or else the default.
func (f *Flag) Text() string {
	if len(f.texts) > 0 {
		return f.texts[0]
	}
	return f.fallback
}

// Set gives the flag as a command line would. A switch takes no text.
func (f *Flag) Set(texts ...string) error {
	f.given, f.texts = true, texts
	return f.parse()
}

func (f *Flag) isCalled(name string) bool { return f.name == name || slices.Contains(f.aliases, name) }

// words returns the flag as a command line would give it.
func (f *Flag) words() []string {
	name := "--" + f.name
	switch {
	case f.turnedOff:
		return []string{name + "=false"}
	case !f.given:
		return nil
	case f.kind == switchKind:
		return []string{name}
	case f.commaSeparated:
		return []string{name, strings.Join(f.texts, ",")}
	}
	var words []string
	for _, text := range f.texts {
		words = append(words, name, text)
	}
	return words
}

// Value is a flag whose value is of one type.
type Value[T any] struct {
	*Flag
	value   T
	convert func(texts []string) (T, error)
}

// Get returns the flag's value, which is the zero value if it is not given and has no default.
func (v *Value[T]) Get() T { return v.value }

// Check says why a text would not do as the flag's value.
func (v *Value[T]) Check(text string) error {
	_, err := v.convert([]string{text})
	return err
}

// GetOr returns the flag's value if it is given, and otherwise that of a text from elsewhere, such as the environment.
func (v *Value[T]) GetOr(text string) (T, error) {
	if v.given || text == "" {
		return v.value, nil
	}
	return v.convertNamed([]string{text})
}

func (v *Value[T]) convertNamed(texts []string) (T, error) {
	value, err := v.convert(texts)
	switch {
	case errors.Is(err, errNamesNothing):
		return value, plans.Invalid("--%s names nothing", v.name)
	case err != nil:
		return value, plans.Invalid("--%s: %w", v.name, err)
	}
	return value, nil
}

func (v *Value[T]) fill() (err error) {
	switch {
	case v.given:
		v.value, err = v.convertNamed(v.texts)
	case v.fallback != "":
		v.value, err = v.convertNamed([]string{v.fallback})
	}
	return err
}
