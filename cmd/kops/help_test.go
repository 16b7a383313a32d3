package main

import (
	"bytes"
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"kops/cmd/kops/internal/cmdline"
)

func TestTheHelpOfEveryGroupListsItsCommands(t *testing.T) {
	commands := newSession(t.Context(), []string{"kops"}, silence).newTable()
	for path := range commands.byPath {
		var out bytes.Buffer
		if code := runProgram(t.Context(), strings.Fields("kops "+path+" --help"), streams{out: &out, err: &out}); code != exitOK {
			t.Fatalf("%s --help: %s", path, &out)
		}
		_, listed, _ := strings.Cut(out.String(), "\nCommands:")
		for _, word := range commands.Children(path) {
			if !strings.Contains(listed, "\n  "+word+" ") {
				t.Errorf("%s --help does not list %s:\n%s", path, word, &out)
			}
		}
	}
}

func TestEveryHelpFitsTheScreenAndHasAnExampleThatParses(t *testing.T) {
	for _, c := range commandTable() {
		if c.Example == "" || c.Path == "" {
			continue
		}
		var out bytes.Buffer
		if code := runProgram(t.Context(), append([]string{"kops"}, strings.Fields(c.Path+" --help")...), streams{out: &out, err: &out}); code != exitOK {
			t.Fatalf("%s --help: %s", c.Path, &out)
		}
		for line := range strings.Lines(out.String()) {
			if len([]rune(line)) > cmdline.HelpWidth+1 {
				t.Errorf("%s --help has a long line: %s", c.Path, line)
			}
		}
		if path, err := parseExample(c.Example); err != nil || path != c.Path || !strings.Contains(out.String(), "Example:") {
			t.Errorf("the example of %s is %q: %v", c.Path, c.Example, err)
		}
	}
}

// parseExample checks a command line up to any comment, pipe or redirection, and returns its command's path.
func parseExample(example string) (string, error) {
	words, err := shellquote.Split(regexp.MustCompile(`(^| )[#|>] .*`).ReplaceAllString(example, ""))
	if err != nil {
		return "", err
	}
	commands := newSession(context.Background(), []string{"kops"}, silence).newTable()
	line, err := commands.Split(words)
	if err != nil || line.Help {
		return line.Path, err
	}
	return line.Path, commands.Bind(context.Background(), line)
}
