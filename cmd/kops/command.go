package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"kops/ops"
	"kops/runbooks/engine"
)

// command is one thing that kops does. It has either run or plan.
type command struct {
	// path is the words that name it, such as "reassign generate".
	path    string
	summary string
	// about, if set, is the paragraph that its help adds to the summary.
	about string
	// example leaves out the program's name.
	example string
	// argument names its positional argument, in brackets if optional, and ending in "..." if it repeats.
	argument string
	flags    []flagSpec

	// run is for a command that only reads, or that drives runs by itself.
	run func(*session) error
	// plan is for a command that changes the cluster. The dry run, the consent and the run follow from what it proposes.
	plan func(*session) (*proposal, error)
	// executes means that it goes past the dry run unless told not to.
	executes bool
	// formats lists what --output takes besides text and json.
	formats []string
	// offline commands need no cluster.
	offline bool
}

// proposal is a planned change, ready for its dry run.
type proposal struct {
	procedure engine.Procedure
	// snapshot, if it covers the procedure's scope, saves reading the cluster again.
	snapshot *ops.Snapshot
	// clusterID is the cluster that a plan from a file was made for.
	clusterID string
	// preview, if set, shows the plan. It, details and after are best set through describe.
	preview func()
	// notes are the planner's remarks, which follow the preview.
	notes []string
	// details, if set, returns what JSON output shows beside the plan.
	details func() document
	// before, if set, comes between the consent and the run.
	before func(*engine.Run, engine.Approval) error
	// after, if set, shows the outcome once the run has ended, however it ended.
	after func(*engine.Run, engine.Ending) error
	// waivers and confirmed come from a saved plan.
	waivers   []engine.Waiver
	confirmed []string
}

// previews holds how each kind of procedure is shown, whether it comes from a command, a saved plan or a journal.
var previews = map[engine.Kind]func(*session, *proposal){}

// describe declares how to dress a proposal of one kind. The proposal has its snapshot by then.
func describe[P engine.Procedure](dress func(*session, P, *proposal)) {
	var zero P
	previews[zero.Kind()] = func(s *session, p *proposal) { dress(s, p.procedure.(P), p) }
}

func (s *session) dress(p *proposal) {
	if dress := previews[p.procedure.Kind()]; dress != nil {
		dress(s, p)
	}
}

// groupSummaries holds the summary of each command that has others under it.
var groupSummaries = map[string]string{
	"reassign":  "Move partitions between brokers, under a throttle",
	"upgrade":   "Upgrade Kafka in two phases",
	"retention": "Show or change how long topics keep their data",
	"config":    "Show or change the settings of topics and brokers",
	"topic":     "Size, create, describe and grow topics",
	"dlq":       "Inspect and replay dead letters",
	"window":    "Check and run scripted maintenance windows",
	"runs":      "List, show, resume, abort and undo runs",
}

// helpOrder is the order of the commands in help.
var helpOrder = []string{
	"demo", "check", "snapshot", "lag", "reassign", "decommission", "elect-leaders", "restart", "upgrade",
	"reset-offsets", "retention", "config", "topic", "dlq", "window", "apply", "runs", "contexts", "completion", "man",
}

var commands []command

// register adds commands. Those under one group keep the order that they are given in.
func register(more ...command) { commands = append(commands, more...) }

func findCommand(path string) *command {
	if i := slices.IndexFunc(commands, func(c command) bool { return c.path == path }); i >= 0 {
		return &commands[i]
	}
	return nil
}

// children returns the next word of each command under a path, or under "" of all.
func children(path string) []string {
	var words []string
	for _, c := range commands {
		if rest, under := strings.CutPrefix(c.path, path+" "); under || path == "" {
			if word, _, _ := strings.Cut(rest, " "); word != "" && !slices.Contains(words, word) {
				words = append(words, word)
			}
		}
	}
	if path == "" {
		place := func(word string) uint { return uint(slices.Index(helpOrder, word)) } // the unlisted go last
		slices.SortStableFunc(words, func(a, b string) int { return cmp.Compare(place(a), place(b)) })
	}
	return words
}

// allFlags returns the command's own flags, and those that it shares with its kind.
func (c *command) allFlags() []flagSpec {
	flags := slices.Clone(c.flags)
	if c.plan != nil {
		flags = append(flags, inCategory(changeCategory, append(runFlags(c.executes), outFlag)...)...)
	}
	if !c.offline {
		flags = append(flags, inCategory(targetCategory, targetFlags...)...)
	}
	return append(flags, inCategory(outputCategory, outputFlags...)...)
}

// cliCommands returns the commands under a path, as urfave/cli takes them.
func cliCommands(path, program string, act func(*command, *cli.Context) error) []*cli.Command {
	var built []*cli.Command
	for _, word := range children(path) {
		full := strings.TrimSpace(path + " " + word)
		if c := findCommand(full); c != nil {
			built = append(built, c.build(word, program, act))
			continue
		}
		under := cliCommands(full, program, act)
		group := &cli.Command{Name: word, Usage: groupSummaries[full], HideHelpCommand: true, Subcommands: under, CustomHelpTemplate: groupHelp}
		if _, guided := guides[full]; guided {
			group.Description = "By itself on a terminal, it walks you through.\n\n"
		}
		group.Description += "Example:\n  " + program + " " + wrapExample(findCommand(full+" "+under[0].Name).example)
		built = append(built, group)
	}
	return built
}

func (c *command) build(name, program string, act func(*command, *cli.Context) error) *cli.Command {
	built := &cli.Command{
		Name: name, Usage: c.summary, ArgsUsage: c.argument, Args: c.argument != "", HideHelpCommand: true, OnUsageError: usageError,
		Description:        strings.TrimSpace(wrap(c.about, helpWidth-3) + "\n\nExample:\n  " + program + " " + wrapExample(c.example)),
		Action:             func(parsed *cli.Context) error { return act(c, parsed) },
		CustomHelpTemplate: commandHelp(c),
	}
	for _, flag := range c.allFlags() {
		built.Flags = append(built.Flags, flag.build())
	}
	return built
}
