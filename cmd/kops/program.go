package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"kops/cmd/kops/screen"
	"kops/plans"
)

// version is set by the release build.
var version = ""

type streams struct {
	in       *os.File
	out, err io.Writer
	// spool is shared with the sessions that this one starts, such as a window's steps.
	spool *screen.Spool
}

// runProgram runs one command line, the program's name first.
func runProgram(ctx context.Context, args []string, streams streams) exitCode {
	s := newSession(ctx, args, streams)
	defer s.close()
	if len(args) > 1 && args[1] == completeWord {
		s.complete(args[2:])
		return s.report(nil)
	}
	return s.report(s.dispatch(args[1:], s.runCommand))
}

// dispatch parses a command line into the session's options, and hands its command to act.
func (s *session) dispatch(words []string, act func(*command) error) error {
	line, err := splitCommandLine(words)
	format := os.Getenv(outputFlags[0].env)
	if i := slices.IndexFunc(line.flags, func(f givenFlag) bool { return outputFlags[0].isCalled(f.name) }); i >= 0 {
		format = line.flags[i].value
	}
	if format == "json" {
		s.given = map[string][]string{"output": {"json"}} // so that a usage error is JSON too
	}
	if err != nil {
		return err
	}
	if line.version {
		s.out.Linef("kops %s", programVersion())
		return nil
	}
	c, guided := findCommand(line.path), s.guideFor(line)
	if c == nil && guided != nil {
		c = guided.command(line.path)
	}
	ordered, given, err := line.ordered(s.program, c)
	if err != nil {
		return err
	}
	parse := func(c *command, parsed *cli.Context) error {
		s.options = optionsOf(c, parsed, given)
		if s.step != nil {
			s.step.adopt(s, c)
		} else if err := s.inheritDefaults(c); err != nil {
			return err
		}
		if guided != nil && guided.isNeeded(s) {
			return s.walkThrough(guided)
		}
		return act(c)
	}
	app := newApp(s.program, s.streams)
	if c != nil && !line.help {
		// Only the one command is built, which also serves the walk-throughs that are not in the tree.
		app.Commands, ordered = []*cli.Command{c.build("command", s.program, parse)}, slices.Replace(ordered, 0, len(strings.Fields(line.path)), "command")
	} else {
		app.Commands = cliCommands("", s.program, parse)
	}
	return app.RunContext(s.ctx, append([]string{s.program}, ordered...))
}

func newApp(program string, streams streams) *cli.App {
	return &cli.App{
		Name: program, HelpName: program, Usage: "Guarded procedures for Apache Kafka", CustomAppHelpTemplate: groupHelp,
		Description:     "Every change is shown first, guarded as it happens, journalled, and resumable.\nBy itself on a terminal, it shows a menu. Try it without a cluster:\n  " + program + " demo",
		HideHelpCommand: true, HideVersion: true, DisableSliceFlagSeparator: true,
		Writer: streams.out, ErrWriter: streams.err,
		// The library would otherwise exit by itself, with codes of its own.
		ExitErrHandler: func(*cli.Context, error) {},
		OnUsageError:   usageError,
	}
}

func usageError(_ *cli.Context, err error, _ bool) error { return plans.Invalid("%w", err) }

func (s *session) runCommand(c *command) error {
	s.out.Verbose, s.log.Verbose = s.has("verbose"), s.has("verbose")
	if format := s.text("output"); format != "text" && format != "json" && !slices.Contains(c.formats, format) {
		return plans.Invalid("--output takes %s, not %q", strings.Join(append([]string{"text", "json"}, c.formats...), " or "), format)
	}
	if c.plan == nil {
		return c.run(s)
	}
	return s.propose(c)
}

func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func programName(path string) string { return filepath.Base(path) }
