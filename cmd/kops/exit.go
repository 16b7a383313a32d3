package main

import (
	"context"
	"errors"
	"fmt"

	"kops/ops"
	"kops/plans"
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

// refusedError is a refusal that comes before there is a plan to review.
type refusedError struct{ findings []ops.Finding }

func (e refusedError) Error() string { return e.findings[0].Detail }

func exitCodeOf(err error) exitCode {
	if code, reported := errors.AsType[exitCode](err); reported || err == nil {
		return code
	}
	_, invalid := errors.AsType[plans.InputError](err)
	_, refused := errors.AsType[refusedError](err)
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
	code := exitCodeOf(err)
	if _, reported := errors.AsType[exitCode](err); reported || err == nil {
		return code
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	refused, isRefusal := errors.AsType[refusedError](err)
	if s.wantsJSON() {
		_ = writeJSON(s, errorDocument{Type: "error", Error: err.Error(), ExitCode: code, Findings: refused.findings})
	} else if isRefusal {
		s.out.Findings(refused.findings)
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
