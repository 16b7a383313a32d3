package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"runtime/debug"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/screen"
	"kops/cmd/kops/internal/target"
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
	if len(args) > 1 && args[1] == cmdline.CompleteWord {
		for _, candidate := range s.newTable().Complete(args[2:]) {
			s.out.Linef("%s", candidate)
		}
		return exitOK
	}
	return s.report(s.dispatch(args[1:], s.runCommand))
}

// table is the commands, for one command line.
type table struct {
	cmdline.Program
	byPath map[string]*command
}

func (s *session) newTable() table {
	t := table{cmdline.Program{Name: s.program, Out: s.streams.out, Err: s.err}, map[string]*command{}}
	for _, c := range commandTable() {
		t.Commands, t.byPath[c.Path] = append(t.Commands, &c.Command), c
	}
	return t
}

// dispatch parses a command line into a command, makes that the session's, and calls act.
func (s *session) dispatch(words []string, act func() error) error {
	commands := s.newTable()
	line, err := commands.Split(words)
	if s.step == nil {
		// This comes first so that a usage error is JSON too.
		s.format = outputFormat(cmp.Or(line.TextOf(commands.byPath[""].output.format.Flag), os.Getenv(outputVariable), string(textFormat)))
	}
	c := commands.byPath[line.Path]
	mayGuide := c.guide != nil && !s.guided && s.step == nil && s.canAsk()
	switch {
	case err != nil:
		return err
	case s.step != nil && (line.Help || line.Version):
		return plans.Invalid("a step cannot ask for help")
	case line.Version:
		s.out.Linef("kops %s", programVersion())
		return nil
	case line.Help:
		return commands.Help(s.ctx, line)
	case commands.IsGroup(line.Path) && !mayGuide:
		return commands.NeedsCommand(line)
	}
	if err := commands.Bind(s.ctx, line); err != nil {
		return err
	}
	if err := s.adopt(c, line.Arguments); err != nil {
		return err
	}
	if mayGuide && c.guide.isNeeded(s) {
		s.guided = true
		return c.guide.walk(&walk{session: s})
	}
	return act()
}

// adopt makes a command whose flags are filled in the session's, and works out which cluster it is for.
func (s *session) adopt(c *command, arguments []string) (err error) {
	s.command, s.arguments = c, arguments
	s.out.Verbose = s.out.Verbose || c.output.verbose.Get()
	s.log.Verbose = s.log.Verbose || c.output.verbose.Get()
	switch {
	case s.step != nil:
		err = checkIsStep(c)
	case c.target != nil:
		s.target, err = target.Resolve(c.target)
	}
	if err == nil && c.run != nil {
		err = cmdline.Exclusive(c.run.execute, c.run.dryRun)
	}
	return cmp.Or(err, c.checkFormat(s.format))
}

func (s *session) runCommand() error {
	if s.command.plan != nil {
		return s.propose(s.command.plan)
	}
	return s.command.act(s)
}

func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
