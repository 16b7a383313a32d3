package main

import (
	"io"
	"slices"

	"github.com/kballard/go-shellquote"

	"kops/cmd/kops/internal/screen"
	"kops/cmd/kops/internal/view"
)

// page returns what views draw results on, and logPage the same for prompts, progress and errors.
func (s *session) page() view.Page { return s.pageOn(s.out) }

func (s *session) logPage() view.Page { return s.pageOn(s.log) }

func (s *session) pageOn(printer *screen.Printer) view.Page {
	page := view.Page{Printer: printer, Suggest: s.suggest}
	if s.operator != nil {
		page.Cluster, page.Simulated = s.operator.ClusterName(), s.operator.IsSimulated()
	}
	return page
}

// suggest returns a command line for the same cluster and state directory, safe to paste into a shell.
func (s *session) suggest(words ...string) string {
	if !s.terse && s.command.target != nil {
		words = slices.Concat(words, s.command.target.Words())
	}
	return shellquote.Join(append([]string{s.program}, words...)...)
}

func (s *session) wantsJSON() bool { return s.format == jsonFormat }

// writeJSON writes a value to standard output, on one line.
func writeJSON[T any](s *session, value T) error {
	return s.spool.Write(s.streams.out, append(view.JSON(value), '\n'))
}

// show writes a result, as JSON or through its view.
func show[T any](s *session, value T, draw func(view.Page)) error {
	if s.wantsJSON() {
		return writeJSON(s, value)
	}
	draw(s.page())
	return nil
}

type script struct {
	Script string `json:"script"`
}

// writeText writes a file's text as it is, since it is kops's own.
func (s *session) writeText(text string) error {
	if s.wantsJSON() {
		return writeJSON(s, script{text})
	}
	_, err := io.WriteString(s.streams.out, text)
	return err
}
