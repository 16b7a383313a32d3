package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"regexp"
	"time"

	"github.com/AlecAivazis/survey/v2"
	"github.com/AlecAivazis/survey/v2/core"
	"github.com/AlecAivazis/survey/v2/terminal"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// shortenHints is needed because survey's own hints take a question past 80 columns, and its apology pushes the reason off the line.
func shortenHints() {
	hint := regexp.MustCompile(`\[Use arrows.*\]`)
	survey.SelectQuestionTemplate = hint.ReplaceAllString(survey.SelectQuestionTemplate, "[type to filter]")
	survey.MultiSelectQuestionTemplate = hint.ReplaceAllString(survey.MultiSelectQuestionTemplate, "[Space selects, Enter accepts, type to filter]")
	survey.ErrorTemplate = `{{color .Icon.Format}}✗ {{.Error.Error}}{{color "reset"}}` + "\n"
}

// canAsk reports whether a person is there to answer. Without a terminal, survey would take piped input for answers.
func (s *session) canAsk() bool {
	screen, isFile := s.err.(*os.File)
	return s.in != nil && isFile && term.IsTerminal(int(s.in.Fd())) && term.IsTerminal(int(screen.Fd()))
}

// ask puts one question on the terminal. Ctrl-C is an interrupt, and never an answer.
func ask[T any](s *session, prompt survey.Prompt, options ...survey.AskOpt) (T, error) {
	var answer, none T
	s.spool.Flush()
	discardTypeAhead(int(s.in.Fd()))
	core.DisableColor = !s.log.HasColour()
	screen := s.err.(*os.File)
	answered := make(chan error, 1)
	go func() {
		answered <- survey.AskOne(prompt, &answer, append(options, survey.WithStdio(keyboard{s.in}, screen, screen))...)
	}()
	select {
	case <-s.ctx.Done():
		return none, s.ctx.Err()
	case err := <-answered:
		if errors.Is(err, terminal.InterruptErr) {
			return none, context.Canceled
		}
		return answer, err
	}
}

// keyboard turns Ctrl-D into Ctrl-C, since survey takes it for Enter.
type keyboard struct{ *os.File }

func (k keyboard) Read(keys []byte) (int, error) {
	count, err := k.File.Read(keys)
	copy(keys, bytes.ReplaceAll(keys[:count], []byte{terminal.KeyEndTransmission}, []byte{terminal.KeyInterrupt}))
	return count, err
}

// discardTypeAhead drops the keys that were pressed before the question was shown, even short of a whole line.
func discardTypeAhead(fd int) {
	state, err := term.MakeRaw(fd)
	if err != nil {
		return
	}
	defer func() { _ = term.Restore(fd, state) }()
	buffer := make([]byte, 4096)
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); ready < 1 {
			return
		}
		if count, _ := unix.Read(fd, buffer); count < 1 {
			return
		}
	}
}

// rememberTerminal returns a function that puts the terminal back as it is
// now, since a signal during a prompt would leave its echo off.
func rememberTerminal() func() {
	fd := int(os.Stdin.Fd())
	state, err := term.GetState(fd)
	return func() {
		// Setting it needlessly would stop a process that runs in the background.
		if now, nowErr := term.GetState(fd); err == nil && nowErr == nil && *now != *state {
			_ = term.Restore(fd, state)
			_, _ = os.Stderr.WriteString("\x1b[?25h") // survey hides the cursor
		}
	}
}
