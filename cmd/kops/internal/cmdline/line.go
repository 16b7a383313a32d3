package cmdline

import (
	"cmp"
	"slices"
	"strings"

	"kops/ops"
	"kops/plans"
)

// Line is a command line taken apart. urfave/cli stops reading flags at the first argument, so
// that a late --dry-run would be ignored. kops puts the words in order before the library sees them.
type Line struct {
	Path          string
	Arguments     []string
	Help, Version bool

	flags []givenFlag
}

type givenFlag struct {
	name, value string
	hasValue    bool
}

// Split takes a command line apart. Even with an error, the line holds what came before the mistake.
func (p Program) Split(words []string) (Line, error) {
	var line Line
	for i := 0; i < len(words); i++ {
		word := words[i]
		switch {
		case word == "--":
			line.Arguments = append(line.Arguments, words[i+1:]...)
			return line, nil
		case word == "--help", word == "-h", word == "help" && p.IsGroup(line.Path):
			line.Help = true
		case word == "--version" && line.Path == "":
			line.Version = true
		case len(word) > 1 && word[0] == '-':
			name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
			if flag := p.guessFlag(line.Path, name); flag != nil && flag.kind != switchKind && !hasValue {
				i++
				if i == len(words) || strings.HasPrefix(words[i], "--") {
					return line, plans.Invalid("%s needs a value", word)
				}
				value, hasValue = words[i], true
			}
			line.flags = append(line.flags, givenFlag{name, value, hasValue})
		case len(line.Arguments) == 0 && slices.Contains(p.Children(line.Path), word):
			line.Path = strings.TrimSpace(line.Path + " " + word)
		default:
			line.Arguments = append(line.Arguments, word)
		}
	}
	return line, nil
}

// guessFlag finds a flag that may come before the command is known, to tell whether it takes a value.
func (p Program) guessFlag(path, name string) *Flag {
	for _, c := range p.Commands {
		if flag := cmp.Or(c.Flags.find(name), c.Ignored.find(name)); flag != nil && strings.HasPrefix(c.Path, path) {
			return flag
		}
	}
	return nil
}

// TextOf returns what the line gives for a flag, or "". It is for what must be known even of a line that is wrong.
func (l Line) TextOf(flag *Flag) string {
	for _, given := range l.flags {
		if flag.isCalled(given.name) {
			return given.value
		}
	}
	return ""
}

func (p Program) checkPath(line Line) error {
	under := p.Children(line.Path)
	if len(under) == 0 || len(line.Arguments) == 0 {
		return nil
	}
	word := withoutValue(line.Arguments[0])
	return plans.Invalid("there is no command %q%s", strings.TrimSpace(line.Path+" "+word), ops.DidYouMean(word, under))
}

// inOrder checks a line against its command, marks the flags that it gives, and returns it as the library wants it.
func (p Program) inOrder(line Line, c *Command) ([]string, error) {
	if err := p.checkPath(line); err != nil {
		return nil, err
	}
	var words []string
	for _, given := range line.flags {
		flag := c.Flags.find(given.name)
		switch {
		case flag == nil && c.Ignored.find(given.name) != nil:
			continue
		case flag == nil:
			return nil, p.unknownFlag(c, given.name)
		case flag.given && flag.kind != listKind:
			return nil, plans.Invalid("--%s is given twice", flag.name)
		case flag.kind != switchKind && strings.TrimSpace(given.value) == "":
			// An unset shell variable must not turn into the default, which is often "everything".
			return nil, plans.Invalid("--%s needs a value", given.name)
		case given.hasValue:
			words = append(words, "--"+flag.name+"="+given.value)
		default:
			words = append(words, "--"+flag.name)
		}
		flag.given = true
	}
	return slices.Concat(words, []string{"--"}, line.Arguments), c.checkArguments(line.Arguments)
}

// withoutValue keeps a stray key=value from being echoed, since the value may be a secret.
func withoutValue(word string) string {
	if key, _, assigns := strings.Cut(word, "="); assigns {
		return key + "=..."
	}
	return word
}

func (p Program) unknownFlag(c *Command, name string) error {
	if slices.Contains(p.Children(c.Path), name) {
		return plans.Invalid("%s is a command here, not a flag: write %s %s", name, c.Path, name)
	}
	var known []string
	for _, flag := range c.Flags.flags {
		for _, called := range append([]string{flag.name}, flag.aliases...) {
			known = append(known, "--"+called)
		}
	}
	return plans.Invalid("%s has no flag --%s%s", cmp.Or(c.Path, "kops"), name, ops.DidYouMean("--"+name, known))
}

func (c *Command) checkArguments(arguments []string) error {
	allowed := min(1, len(c.Argument))
	switch {
	case len(arguments) == 0 && c.Argument != "" && !strings.HasPrefix(c.Argument, "["):
		return plans.Invalid("%s needs %s", c.Path, c.Argument)
	case len(arguments) > allowed && !strings.Contains(c.Argument, "..."):
		return plans.Invalid("%s does not take the argument %q", c.Path, withoutValue(arguments[allowed]))
	}
	return nil
}
