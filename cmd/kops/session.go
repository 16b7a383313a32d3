package main

import (
	"context"
	"os"
	"os/user"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/kballard/go-shellquote"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

// session is one invocation of kops.
type session struct {
	ctx     context.Context
	program string
	// words is the command line, as it is journalled.
	words []string
	streams
	options
	// out takes results, and log takes prompts, progress and errors.
	out, log *screen.Printer
	// connection is nil until the cluster is first needed.
	connection *connection
	// step is set while the session is one step of a window.
	step *windowStep
	// notifier is that of the run in hand.
	notifier *notifier
	// guided means that a person is being walked through the command.
	guided bool
	reach  ops.Reach
	// terse leaves the cluster's flags out of suggested commands.
	terse bool
	// watch, if set, sees each event of a run before it is shown.
	watch func(engine.Event)
}

func newSession(ctx context.Context, args []string, streams streams) *session {
	program := programName(args[0])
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
		s.connection.close()
	}
}

// observe reads the cluster, once the flags that were read so far are known to be good.
func (s *session) observe(scope ops.Scope) (*ops.Snapshot, error) {
	cluster, err := s.cluster()
	if err != nil {
		return nil, err
	}
	snapshot, err := cluster.Observe(s.ctx, scope.Reaching(s.reach))
	if err != nil {
		return nil, err
	}
	return snapshot, s.connection.identify(snapshot)
}

// startDir is where kops was started. A window's steps run in another directory.
var startDir, _ = os.Getwd()

func (s *session) store() (journal.Store, error) {
	if dir := s.text("state-dir"); filepath.IsAbs(dir) {
		return runbooks.NewStore(dir), nil
	} else if dir != "" {
		return runbooks.NewStore(filepath.Join(startDir, dir)), nil
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return runbooks.NewStore(filepath.Join(base, "kops")), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return journal.Store{}, plans.Invalid("there is no home directory to keep journals in; pass --state-dir")
	}
	return runbooks.NewStore(filepath.Join(home, ".local", "state", "kops")), nil
}

// operator names the person at work, for the journal and the lock.
func operator() string {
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

// suggest returns a command line for the same cluster and state directory, safe to paste into a shell.
func (s *session) suggest(words ...string) string {
	if !s.terse {
		words = slices.Concat(words, s.targetWords())
	}
	return shellquote.Join(append([]string{s.program}, words...)...)
}

// targetWords returns the flags on the command line that name the cluster and the state directory.
func (s *session) targetWords() []string {
	var words []string
	for _, flag := range targetFlags {
		if s.has(flag.name) {
			words = append(words, "--"+flag.name, s.text(flag.name))
		}
	}
	return words
}

func (s *session) wantsJSON() bool { return s.text("output") == "json" }

// document is a value that is ready to be written as JSON.
type document = jsontext.Value

var jsonOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// documentOf panics only on a type that has no JSON form, which is a mistake in kops.
func documentOf[T any](value T) document {
	raw, err := json.Marshal(value, jsonOptions)
	if err != nil {
		panic(err)
	}
	return raw
}

// writeJSON writes a value to standard output, on one line.
func writeJSON[T any](s *session, value T) error {
	return s.spool.Write(s.streams.out, append(documentOf(value), '\n'))
}

// show writes the result of a read, as JSON or through its text form.
func show[T any](s *session, value T, text func()) error {
	if s.wantsJSON() {
		return writeJSON(s, value)
	}
	text()
	return nil
}
