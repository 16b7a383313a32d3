package main

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"kops/ops"
	"kops/plans"
)

type flagKind int

const (
	// textFlag values are parsed by kops: the library would read 010 as 8, and refuse 7d.
	textFlag flagKind = iota
	switchFlag
	// listFlag may be given more than once.
	listFlag
)

// flagSpec describes a flag. A word in backquotes in its usage names its value.
type flagSpec struct {
	name    string
	aliases []string
	kind    flagKind
	usage   string
	// fallback is the value when nothing gives one.
	fallback string
	env      string
	category string
	hidden   bool
}

const (
	changeCategory = "Dry run and consent:"
	targetCategory = "Cluster:"
	outputCategory = "Output:"
)

var (
	outputFlags = []flagSpec{
		{name: "output", aliases: []string{"o"}, usage: "write `FORMAT`: text or json", fallback: "text", env: "KOPS_OUTPUT"},
		{name: "verbose", kind: switchFlag, usage: "show long lists whole"},
	}
	outFlag = flagSpec{name: "out", usage: "save the plan to `FILE`, for apply"}
)

// runFlags returns the flags of a command that can start a run.
func runFlags(executes bool) []flagSpec {
	return []flagSpec{
		{name: "execute", kind: switchFlag, usage: "go on from the dry run, and make the change", hidden: executes},
		{name: "dry-run", kind: switchFlag, usage: "show what would happen, and stop", hidden: !executes},
		{name: "yes", aliases: []string{"y"}, kind: switchFlag, usage: "do not ask; this never overrides a guard"},
		{name: "confirm", kind: listFlag, usage: "consent to the irreversible change to `NAME`"},
		{name: "waive", kind: listFlag, usage: "set a finding aside, given as `CODE[:SUBJECT]`"},
		{name: "stall-timeout", usage: "stop, resumable, after `TIME` without progress", fallback: "15m"},
		{name: "until", usage: "start nothing new after `TIME`, such as 2027-01-10T02:00Z or 4h"},
		{name: "gate-cmd", usage: "start nothing new while this `COMMAND` fails", env: "KOPS_GATE_CMD"},
		{name: "notify-cmd", usage: "give this `COMMAND` each start, pause, failure and finish as JSON", env: "KOPS_NOTIFY_CMD"},
	}
}

func inCategory(category string, flags ...flagSpec) []flagSpec {
	flags = slices.Clone(flags)
	for i := range flags {
		flags[i].category = category
	}
	return flags
}

func (f flagSpec) isCalled(name string) bool {
	return f.name == name || slices.Contains(f.aliases, name)
}

func (f flagSpec) build() cli.Flag {
	var env []string
	if f.env != "" {
		env = []string{f.env}
	}
	switch f.kind {
	case switchFlag:
		return &cli.BoolFlag{Name: f.name, Aliases: f.aliases, Usage: f.usage, Category: f.category, Hidden: f.hidden, DisableDefaultText: true}
	case listFlag:
		return &cli.StringSliceFlag{Name: f.name, Aliases: f.aliases, Usage: f.usage, Category: f.category, Hidden: f.hidden, KeepSpace: true}
	}
	return &cli.StringFlag{Name: f.name, Aliases: f.aliases, Usage: f.usage, Category: f.category, Hidden: f.hidden, EnvVars: env, DefaultText: f.fallback}
}

// options holds a command's flags by their main names. Its readers keep the
// first mistake, so that a command reads all that it needs and checks once.
type options struct {
	specs []flagSpec
	// given holds what the command line said, and inherited what the environment or a context did.
	given     map[string][]string
	inherited map[string]string
	arguments []string
	mistake   error
}

func optionsOf(c *command, parsed *cli.Context, onLine map[string]bool) options {
	o := options{specs: c.allFlags(), given: map[string][]string{}, inherited: map[string]string{}, arguments: parsed.Args().Slice()}
	for _, flag := range o.specs {
		switch {
		case !onLine[flag.name]:
			if flag.env != "" && parsed.String(flag.name) != "" {
				o.inherited[flag.name] = parsed.String(flag.name)
			}
		case flag.kind == listFlag:
			o.given[flag.name] = parsed.StringSlice(flag.name)
		case flag.kind == textFlag:
			o.given[flag.name] = []string{parsed.String(flag.name)}
		case parsed.Bool(flag.name):
			o.given[flag.name] = nil
		case flag.name == "execute": // --execute=false must hold back a command that would otherwise imply it
			o.given["dry-run"] = nil
		}
	}
	return o
}

// has reports whether a flag is on the command line.
func (o *options) has(name string) bool {
	_, given := o.given[name]
	return given
}

// text returns a flag's value, or "" if it has none.
func (o *options) text(name string) string {
	if values := o.given[name]; len(values) > 0 {
		return values[0]
	}
	if value, found := o.inherited[name]; found {
		return value
	}
	if i := slices.IndexFunc(o.specs, func(f flagSpec) bool { return f.name == name }); i >= 0 {
		return o.specs[i].fallback
	}
	return ""
}

// names returns a list flag's values, split at commas.
func (o *options) names(name string) []string {
	names := plans.SplitList(o.given[name]...)
	if o.has(name) && len(names) == 0 {
		o.failf("--%s names nothing", name)
	}
	return names
}

func (o *options) failf(format string, args ...any) {
	if o.mistake == nil {
		o.mistake = plans.Invalid(format, args...)
	}
}

// parsed returns a flag's value through a parser, or the zero value if it has none.
func parsed[T any](o *options, name string, parse func(string) (T, error)) (value T) {
	text := o.text(name)
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil {
		o.failf("--%s: %w", name, err)
	}
	return value
}

func (o *options) duration(name string) time.Duration { return parsed(o, name, plans.ParseDuration) }

// count returns a whole number of 1 or more.
func (o *options) count(name string) int { return parsed(o, name, parseCount) }

func parseCount(text string) (int, error) {
	count, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil || count < 1 {
		return 0, plans.Invalid("%q is not a whole number of 1 or more", text)
	}
	return int(count), nil
}

func (o *options) brokers(name string) []ops.BrokerID {
	ids, err := plans.ParseBrokers(o.names(name)...)
	if err != nil {
		o.failf("--%s: %w", name, err)
	}
	return ids
}

// require notes a mistake unless at least one of the flags has a value.
func (o *options) require(names ...string) {
	if !slices.ContainsFunc(names, func(name string) bool { return o.has(name) || o.text(name) != "" }) {
		o.failf("this command needs --%s", strings.Join(names, " or --"))
	}
}

// exclusive notes a mistake if more than one of the flags is given.
func (o *options) exclusive(names ...string) {
	if given := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !o.has(name) }); len(given) > 1 {
		o.failf("--%s and --%s cannot be used together", given[0], given[1])
	}
}
