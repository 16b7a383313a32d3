package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

// exitCode is also an error: the one for a command that has already said what happened.
type exitCode int

const (
	exitOK exitCode = iota
	exitFailed
	exitUsage
	exitRefused
	exitUnfinished
)

func (code exitCode) Error() string { return fmt.Sprintf("exit status %d", int(code)) }

// orNil returns the code as a command's result.
func (code exitCode) orNil() error {
	if code == exitOK {
		return nil
	}
	return code
}

func exitCodeOf(err error) exitCode {
	if code, reported := errors.AsType[exitCode](err); reported || err == nil {
		return code
	}
	_, invalid := errors.AsType[plans.InputError](err)
	_, refused := errors.AsType[runbooks.RefusedError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return exitUnfinished
	case invalid:
		return exitUsage
	case refused, errors.Is(err, journal.ErrRunning):
		return exitRefused
	}
	return exitFailed
}

func exitCodeOfState(state engine.State) exitCode {
	switch state {
	case engine.Done, engine.Aborted:
		return exitOK
	case engine.Failed:
		return exitFailed
	case engine.Refused:
		return exitRefused
	}
	return exitUnfinished
}

// report tells the operator of an error that the command has not already shown.
func (s *session) report(err error) exitCode {
	err = s.explain(err)
	code := exitCodeOf(err)
	if _, reported := errors.AsType[exitCode](err); reported || err == nil {
		return code
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	refused, isRefusal := errors.AsType[runbooks.RefusedError](err)
	if s.wantsJSON() {
		_ = writeJSON(s, errorDocument{Type: "error", Error: err.Error(), ExitCode: code, Findings: refused.Findings})
	} else if isRefusal {
		s.out.Findings(refused.Findings)
		s.out.Blank()
		s.out.Linef("Refused. Nothing was changed.")
		return code
	}
	s.log.Wrapf("%s: %s", s.program, err)
	return code
}

type errorDocument struct {
	Type     string        `json:"type"`
	Error    string        `json:"error"`
	ExitCode exitCode      `json:"exit_code"`
	Findings []ops.Finding `json:"findings,omitempty"`
}

// explain shows the operator's answers that are no failures, and adds the command to run next to others.
func (s *session) explain(err error) error {
	if nothing, is := errors.AsType[runbooks.NothingToDoError](err); is {
		shown := nothingToDo{"nothing-to-do", nothing.RunID, nothing.Reason}
		return show(s, shown, func(p view.Page) { p.Wrapf("Run %s %s. Nothing to do.", nothing.RunID, nothing.Reason) })
	}
	if ended, is := errors.AsType[runbooks.EndedError](err); is {
		return s.end(ended.Run, ended.Ending)
	}
	if unfinished, is := errors.AsType[runbooks.UnfinishedWindowError](err); is {
		return plans.Invalid("%w; pass --again for that, or carry on with: %s", err, s.suggest("runs", "resume", unfinished.RunID, "--until", "TIME"))
	}
	if window, is := errors.AsType[runbooks.WindowUndoError](err); is {
		var undos []string
		for _, id := range window.RunIDs {
			undos = append(undos, s.suggest("runs", "undo", id))
		}
		return plans.Invalid("%w: %s", err, strings.Join(undos, "; then "))
	}
	return err
}

type nothingToDo struct {
	Type   string `json:"type"`
	Run    string `json:"run"`
	Reason string `json:"reason"`
}
