package cmdline

import (
	"errors"
	"slices"
	"strings"
	"time"

	"kops/ops"
	"kops/plans"
)

// Set holds the flags of one command, in the order of its help.
type Set struct {
	flags []*Flag
	// values holds each flag's *Value, by name.
	values   map[string]Any
	category string
}

// Under puts the flags that are declared from now on under a heading of the help.
func (s *Set) Under(heading string) { s.category = heading }

// All returns the flags.
func (s *Set) All() []*Flag { return s.flags }

func (s *Set) find(name string) *Flag {
	if s == nil {
		return nil
	}
	for _, flag := range s.flags {
		if flag.isCalled(name) {
			return flag
		}
	}
	return nil
}

// declare returns the flag that is already there if its name is taken, since a walk-through has the flags of several commands.
func declare[T any](s *Set, flag *Flag, convert func([]string) (T, error), options []Option) *Value[T] {
	if existing, declared := s.values[flag.name]; declared {
		return existing.(*Value[T])
	}
	value := &Value[T]{Flag: flag, convert: convert}
	flag.category, flag.parse = s.category, value.fill
	for _, option := range options {
		option(flag)
	}
	if s.values == nil {
		s.values = map[string]Any{}
	}
	s.flags, s.values[flag.name] = append(s.flags, flag), value
	return value
}

// Parsed declares a flag that takes one value.
func Parsed[T any](s *Set, name string, parse func(string) (T, error), usage string, options ...Option) *Value[T] {
	return declare(s, &Flag{name: name, usage: usage}, func(texts []string) (T, error) { return parse(texts[0]) }, options)
}

// ParsedList declares a flag that may be given more than once.
func ParsedList[T any](s *Set, name string, parse func([]string) (T, error), usage string, options ...Option) *Value[T] {
	return declare(s, &Flag{name: name, kind: listKind, usage: usage}, parse, options)
}

var errNamesNothing = errors.New("it names nothing")

// ParsedNames is ParsedList for a flag whose values may also be separated by commas.
func ParsedNames[T any](s *Set, name string, parse func([]string) (T, error), usage string, options ...Option) *Value[T] {
	convert := func(texts []string) (none T, err error) {
		names := plans.SplitList(texts...)
		if len(names) == 0 {
			return none, errNamesNothing
		}
		return parse(names)
	}
	return declare(s, &Flag{name: name, kind: listKind, usage: usage, commaSeparated: true}, convert, options)
}

func unchanged[T any](value T) (T, error) { return value, nil }

// Switch declares a flag that takes no value.
func (s *Set) Switch(name, usage string, options ...Option) *Value[bool] {
	return declare(s, &Flag{name: name, kind: switchKind, usage: usage}, func([]string) (bool, error) { return true, nil }, options)
}

// Text declares a flag that takes any text.
func (s *Set) Text(name, usage string, options ...Option) *Value[string] {
	return Parsed(s, name, unchanged[string], usage, options...)
}

// Repeated declares a flag that takes one text each time that it is given, commas included.
func (s *Set) Repeated(name, usage string, options ...Option) *Value[[]string] {
	return ParsedList(s, name, unchanged[[]string], usage, options...)
}

// Names declares a list of names.
func (s *Set) Names(name, usage string, options ...Option) *Value[[]string] {
	return ParsedNames(s, name, unchanged[[]string], usage, options...)
}

// Brokers declares a list of broker ids.
func (s *Set) Brokers(name, usage string, options ...Option) *Value[[]ops.BrokerID] {
	parse := func(names []string) ([]ops.BrokerID, error) { return plans.ParseBrokers(names...) }
	return ParsedNames(s, name, parse, usage, options...)
}

// Duration declares a length of time.
func (s *Set) Duration(name, usage string, options ...Option) *Value[time.Duration] {
	return Parsed(s, name, plans.ParseDuration, usage, options...)
}

// Count declares a whole number of 1 or more.
func (s *Set) Count(name, usage string, options ...Option) *Value[int] {
	return Parsed(s, name, plans.ParseCount, usage, options...)
}

// Words returns the given flags that a command also has, as its command line would give them. It leaves out those that skip accepts.
func (s *Set) Words(of *Command, skip func(*Flag) bool) []string {
	var words []string
	for _, theirs := range of.Flags.flags {
		if ours := s.find(theirs.name); ours != nil && !skip(ours) {
			words = append(words, ours.words()...)
		}
	}
	return words
}

// AnySet reports whether any of the flags is given.
func AnySet(flags ...Any) bool { return slices.ContainsFunc(flags, Any.IsSet) }

// Require returns an error unless at least one of the flags is given.
func Require(flags ...Any) error {
	if AnySet(flags...) {
		return nil
	}
	names := make([]string, len(flags))
	for i, flag := range flags {
		names[i] = flag.Name()
	}
	return plans.Invalid("this command needs --%s", strings.Join(names, " or --"))
}

// Exclusive returns an error if more than one of the flags is given.
func Exclusive(flags ...Any) error {
	given := slices.DeleteFunc(slices.Clone(flags), func(flag Any) bool { return !flag.IsSet() })
	if len(given) > 1 {
		return plans.Invalid("--%s and --%s cannot be used together", given[0].Name(), given[1].Name())
	}
	return nil
}

// Rule returns an error, formatted as by fmt.Errorf, if a rule about flags is broken.
func Rule(broken bool, format string, args ...any) error {
	if broken {
		return plans.Invalid(format, args...)
	}
	return nil
}
