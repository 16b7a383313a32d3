package main

import (
	"cmp"
	"slices"
	"strings"

	"kops/ops"
	"kops/plans"
)

// commandLine is a command line taken apart. urfave/cli stops reading flags at
// the first argument, so that a late --dry-run would be ignored. kops puts the
// words in order before the library sees them.
type commandLine struct {
	path      string
	flags     []givenFlag
	arguments []string
	help      bool
	version   bool
}

type givenFlag struct {
	name, value string
	hasValue    bool
}

func splitCommandLine(words []string) (commandLine, error) {
	var line commandLine
	for i := 0; i < len(words); i++ {
		word := words[i]
		name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		switch next := strings.TrimSpace(line.path + " " + word); {
		case word == "--":
			line.arguments = append(line.arguments, words[i+1:]...)
			return line, nil
		case word == "--help" || word == "-h" || (word == "help" && findCommand(line.path+" help") == nil && len(children(line.path)) > 0):
			line.help = true
		case word == "--version" && line.path == "":
			line.version = true
		case len(word) > 1 && word[0] == '-':
			if spec := guessFlag(line.path, name); spec != nil && spec.kind != switchFlag && !hasValue {
				if i++; i == len(words) || strings.HasPrefix(words[i], "--") {
					return line, plans.Invalid("%s needs a value", word)
				}
				value, hasValue = words[i], true
			}
			line.flags = append(line.flags, givenFlag{name, value, hasValue})
		case len(line.arguments) == 0 && slices.Contains(children(line.path), word):
			line.path = next
		default:
			line.arguments = append(line.arguments, word)
		}
	}
	return line, nil
}

// guessFlag finds a flag that may come before the command is known, to tell whether it takes a value.
func guessFlag(path, name string) *flagSpec {
	for _, c := range commands {
		if strings.HasPrefix(c.path, path) {
			if spec := findFlag(c.allFlags(), name); spec != nil {
				return spec
			}
		}
	}
	return findFlag(targetFlags, name)
}

func findFlag(specs []flagSpec, name string) *flagSpec {
	if i := slices.IndexFunc(specs, func(f flagSpec) bool { return f.isCalled(name) }); i >= 0 {
		return &specs[i]
	}
	return nil
}

// ordered checks the line against its command, and returns it as the library wants it, with the flags that it sets.
func (line commandLine) ordered(program string, c *command) ([]string, map[string]bool, error) {
	words, given := strings.Fields(line.path), map[string]bool{}
	if under := children(line.path); len(under) > 0 && len(line.arguments) > 0 {
		word := withoutValue(line.arguments[0])
		return nil, nil, plans.Invalid("there is no command %q%s", strings.TrimSpace(line.path+" "+word), ops.DidYouMean(word, under))
	}
	if line.help {
		return append(words, "--help"), given, nil
	}
	if c == nil {
		return nil, nil, needsSubcommand(program, line.path)
	}
	specs := c.allFlags()
	for _, flag := range line.flags {
		spec := findFlag(specs, flag.name)
		switch {
		case spec == nil && c.offline && findFlag(targetFlags, flag.name) != nil:
			continue // so that an alias that names a cluster works for every command
		case spec == nil:
			return nil, nil, unknownFlag(line.path, flag.name, specs)
		case given[spec.name] && spec.kind != listFlag:
			return nil, nil, plans.Invalid("--%s is given twice", spec.name)
		case spec.kind != switchFlag && strings.TrimSpace(flag.value) == "":
			// An unset shell variable must not turn into the default, which is often "everything".
			return nil, nil, plans.Invalid("--%s needs a value", flag.name)
		case flag.hasValue:
			words = append(words, "--"+spec.name+"="+flag.value)
		default:
			words = append(words, "--"+spec.name)
		}
		given[spec.name] = true
	}
	return slices.Concat(words, []string{"--"}, line.arguments), given, c.checkArguments(line.arguments)
}

// withoutValue keeps a stray key=value from being echoed, since the value may be a secret.
func withoutValue(word string) string {
	if key, _, assigns := strings.Cut(word, "="); assigns {
		return key + "=..."
	}
	return word
}

func needsSubcommand(program, path string) error {
	return plans.Invalid("%s needs a command: %s; see --help", cmp.Or(path, program), strings.Join(children(path), ", "))
}

func unknownFlag(path, name string, specs []flagSpec) error {
	var known []string
	for _, spec := range specs {
		for _, called := range append([]string{spec.name}, spec.aliases...) {
			known = append(known, "--"+called)
		}
	}
	if slices.Contains(children(path), name) {
		return plans.Invalid("%s is a command here, not a flag: write %s %s", name, path, name)
	}
	return plans.Invalid("%s has no flag --%s%s", cmp.Or(path, "kops"), name, ops.DidYouMean("--"+name, known))
}

func (c *command) checkArguments(arguments []string) error {
	allowed := min(1, len(c.argument))
	switch {
	case len(arguments) == 0 && c.argument != "" && !strings.HasPrefix(c.argument, "["):
		return plans.Invalid("%s needs %s", c.path, c.argument)
	case len(arguments) > allowed && !strings.Contains(c.argument, "..."):
		return plans.Invalid("%s does not take the argument %q", c.path, withoutValue(arguments[allowed]))
	}
	return nil
}
