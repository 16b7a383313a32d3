package cmdline

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"kops/plans"
)

// Command describes one thing that the program does, or a group of such.
type Command struct {
	// Path is the words that name it, such as "reassign generate". That of the program itself is empty.
	Path    string
	Summary string
	// About, if set, is the paragraph that its help adds to the summary.
	About string
	// Example leaves out the program's name. A group has that of its first command.
	Example string
	// Argument names its positional argument, in brackets if optional, and ending in "..." if it repeats.
	Argument string
	// Choices are what completion offers for the argument.
	Choices []string
	// Flags are filled in by Program.Bind. A group has flags only if it is also a walk-through.
	Flags *Set
	// Ignored holds flags that it accepts and has no use for, so that one shell alias works for every command.
	Ignored *Set
}

// Program is a table of commands, in the order of their help.
type Program struct {
	Name     string
	Commands []*Command
	Out, Err io.Writer
}

// Find returns the command with this path, or nil.
func (p Program) Find(path string) *Command {
	for _, c := range p.Commands {
		if c.Path == path {
			return c
		}
	}
	return nil
}

// Children returns the last word of each command that is directly under a path.
func (p Program) Children(path string) []string {
	var words []string
	for _, c := range p.Commands {
		word, under := strings.CutPrefix(c.Path, path+" ")
		if (under || path == "") && word != "" && !strings.Contains(word, " ") {
			words = append(words, word)
		}
	}
	return words
}

// IsGroup reports whether a path has commands under it.
func (p Program) IsGroup(path string) bool { return len(p.Children(path)) > 0 }

// Help writes the help that a line asks for.
func (p Program) Help(ctx context.Context, line Line) error {
	if err := p.checkPath(line); err != nil {
		return err
	}
	app := p.app()
	app.Commands = p.cliCommands("")
	return app.RunContext(ctx, slices.Concat([]string{p.Name}, strings.Fields(line.Path), []string{"--help"}))
}

// Manual returns the manual page.
func (p Program) Manual() (string, error) {
	app := p.app()
	app.Commands = p.cliCommands("")
	return app.ToManWithSection(1)
}

// NeedsCommand returns the mistake in a line that names only a group.
func (p Program) NeedsCommand(line Line) error {
	missing := plans.Invalid("%s needs a command: %s; see --help", cmp.Or(line.Path, p.Name), strings.Join(p.Children(line.Path), ", "))
	return cmp.Or(p.checkPath(line), missing)
}

// Bind checks a line against its command, and fills in the command's flags.
func (p Program) Bind(ctx context.Context, line Line) error {
	c := p.Find(line.Path)
	words, err := p.inOrder(line, c)
	if err != nil {
		return err
	}
	// Only the one command is built, under a name that also serves a group.
	const name = "command"
	built := p.cliCommand(c, name)
	built.Action = func(parsed *cli.Context) error { return c.Flags.fillFrom(parsed) }
	app := p.app()
	app.Commands = []*cli.Command{built}
	return app.RunContext(ctx, slices.Concat([]string{p.Name, name}, words))
}

func (s *Set) fillFrom(parsed *cli.Context) error {
	for _, flag := range s.flags {
		switch {
		case !flag.given:
		case flag.kind == listKind:
			flag.texts = parsed.StringSlice(flag.name)
		case flag.kind == textKind:
			flag.texts = []string{parsed.String(flag.name)}
		case !parsed.Bool(flag.name):
			flag.given, flag.turnedOff = false, true
		}
		if err := flag.parse(); err != nil {
			return err
		}
	}
	return nil
}

func (p Program) app() *cli.App {
	root := p.Find("")
	return &cli.App{
		Name: p.Name, HelpName: p.Name, Usage: root.Summary, CustomAppHelpTemplate: groupHelp,
		Description:     root.About + "\n  " + p.Name + " " + root.Example,
		HideHelpCommand: true, HideVersion: true, DisableSliceFlagSeparator: true,
		Writer: p.Out, ErrWriter: p.Err,
		// The library would otherwise exit by itself, with codes of its own.
		ExitErrHandler: func(*cli.Context, error) {},
		OnUsageError:   usageError,
	}
}

func usageError(_ *cli.Context, err error, _ bool) error { return plans.Invalid("%w", err) }

// cliCommands returns the commands under a path, as urfave/cli takes them.
func (p Program) cliCommands(path string) []*cli.Command {
	var built []*cli.Command
	for _, word := range p.Children(path) {
		c := p.Find(strings.TrimSpace(path + " " + word))
		if !p.IsGroup(c.Path) {
			built = append(built, p.cliCommand(c, word))
			continue
		}
		under := p.cliCommands(c.Path)
		group := &cli.Command{Name: word, Usage: c.Summary, HideHelpCommand: true, Subcommands: under, CustomHelpTemplate: groupHelp}
		if len(c.Flags.flags) > 0 {
			group.Description = "By itself on a terminal, it walks you through.\n\n"
		}
		group.Description += p.exampleOf(p.Find(c.Path + " " + under[0].Name))
		built = append(built, group)
	}
	return built
}

func (p Program) exampleOf(c *Command) string {
	return "Example:\n  " + p.Name + " " + wrapExample(c.Example)
}

func (p Program) cliCommand(c *Command, name string) *cli.Command {
	built := &cli.Command{
		Name: name, Usage: c.Summary, ArgsUsage: c.Argument, Args: c.Argument != "", HideHelpCommand: true, OnUsageError: usageError,
		Description:        strings.TrimSpace(Wrap(c.About, HelpWidth-3) + "\n\n" + p.exampleOf(c)),
		CustomHelpTemplate: commandHelp(c),
	}
	for _, flag := range c.Flags.flags {
		built.Flags = append(built.Flags, flag.cliFlag())
	}
	return built
}

func (f *Flag) cliFlag() cli.Flag {
	switch f.kind {
	case switchKind:
		return &cli.BoolFlag{Name: f.name, Aliases: f.aliases, Usage: f.usage, Category: f.category, Hidden: f.hidden, DisableDefaultText: true}
	case listKind:
		return &cli.StringSliceFlag{Name: f.name, Aliases: f.aliases, Usage: f.usage, Category: f.category, Hidden: f.hidden, KeepSpace: true}
	}
	return &cli.StringFlag{Name: f.name, Aliases: f.aliases, Usage: f.usage, Category: f.category, Hidden: f.hidden, DefaultText: f.fallback}
}
