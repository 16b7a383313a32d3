package main

import (
	"context"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/screen"
	"kops/cmd/kops/internal/target"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
)

// session is one command line of kops, from its parsing to its exit code.
type session struct {
	ctx     context.Context
	program string
	// words is the command line, as it is journalled.
	words []string
	streams
	// out takes results, and log takes prompts, progress and errors.
	out, log *screen.Printer
	format   outputFormat

	command   *command
	arguments []string
	target    target.Settings
	// connection and operator are nil until the cluster is first needed.
	connection *target.Connection
	operator   *runbooks.Operator

	// step is set while the session is one step of a window.
	step *windowStep
	// notifier is that of the run that is being executed.
	notifier *notifier
	// hookAnswered means that --hook-ran has been used up.
	hookAnswered bool
	// guided means that a person is being walked through the command.
	guided bool
	// terse leaves the cluster's flags out of suggested commands.
	terse bool
	// watch, if set, sees each event of a run before it is shown.
	watch func(engine.Event)
}

func newSession(ctx context.Context, args []string, streams streams) *session {
	program := filepath.Base(args[0])
	if streams.spool == nil {
		streams.spool = &screen.Spool{}
	}
	return &session{
		ctx: ctx, program: program, words: args[1:], streams: streams,
		out: screen.New(streams.out, streams.spool, program), log: screen.New(streams.err, streams.spool, program),
	}
}

func (s *session) close() {
	if s.connection != nil {
		s.connection.Close()
	}
}

// connect returns the operator for the cluster. A command calls it once its flags are known to be good.
func (s *session) connect() (*runbooks.Operator, error) {
	if s.operator == nil {
		connection, err := s.target.Connect(s.namedTopics())
		if err != nil {
			return nil, err
		}
		// A read needs no state directory. Whatever does asks for it first, and reports what is wrong.
		store, _ := s.target.Store()
		s.connection = connection
		s.operator = &runbooks.Operator{
			Cluster: connection.Cluster, Target: connection.Target, Place: connection.Place, ReadOnly: s.target.ReadOnly,
			Store: store, Name: operatorName(), Simulate: target.Simulate,
			Hooks: func(run *engine.Run) ops.HookRunner {
				return connection.Hooks(filepath.Join(store.RunDir(run.Header.ID), "hooks"), hookEnvironment(run.Header))
			},
		}
	}
	s.operator.Command, s.operator.Follow = shellquote.Join(append([]string{s.program}, s.words...)...), s.follow
	return s.operator, nil
}

// connectForRuns is connect for a command that reads or writes journals.
func (s *session) connectForRuns() (*runbooks.Operator, error) {
	if _, err := s.target.Store(); err != nil {
		return nil, err
	}
	return s.connect()
}

// namedTopics returns the topics that the flags name outright, without globs or partitions.
func (s *session) namedTopics() []string {
	var names []string
	for _, flag := range s.command.Flags.All() {
		if !flag.Has(cmdline.NamesTopics) {
			continue
		}
		for _, given := range flag.Texts() {
			list, _, _ := strings.Cut(given, ":")
			names = append(names, plans.SplitList(list)...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.ContainsAny(name, "*?[{") })
}

func (s *session) observe(scope ops.Scope) (*ops.Snapshot, error) {
	operator, err := s.connect()
	if err != nil {
		return nil, err
	}
	return operator.Observe(s.ctx, scope)
}

// observeWith returns observe for planners that make their own reads, with a reach.
func (s *session) observeWith(reach ops.Reach) func(ops.Scope) (*ops.Snapshot, error) {
	return func(scope ops.Scope) (*ops.Snapshot, error) { return s.observe(scope.Reaching(reach)) }
}

// operatorName names the person at work, for the journal and the lock.
func operatorName() string {
	name := "unknown"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	if behind := os.Getenv("SUDO_USER"); behind != "" {
		name = behind + " as " + name
	}
	host, _ := os.Hostname() // a name without a host still says who
	return name + "@" + host
}
