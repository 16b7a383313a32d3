package main

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

func TestTheHelpOfEveryGroupListsItsCommands(t *testing.T) {
	for _, path := range append(slices.Collect(maps.Keys(groupSummaries)), "") {
		var out bytes.Buffer
		if code := runProgram(t.Context(), strings.Fields("kops "+path+" --help"), streams{out: &out, err: &out}); code != exitOK {
			t.Fatalf("%s --help: %s", path, &out)
		}
		_, listed, _ := strings.Cut(out.String(), "\nCommands:")
		for _, word := range children(path) {
			if !strings.Contains(listed, "\n  "+word+" ") {
				t.Errorf("%s --help does not list %s:\n%s", path, word, &out)
			}
		}
	}
}

func TestEveryHelpFitsTheScreenAndHasAnExampleThatParses(t *testing.T) {
	for _, c := range commands {
		var out bytes.Buffer
		if code := runProgram(t.Context(), append([]string{"kops"}, strings.Fields(c.path+" --help")...), streams{out: &out, err: &out}); code != exitOK {
			t.Fatalf("%s --help: %s", c.path, &out)
		}
		for line := range strings.Lines(out.String()) {
			if len([]rune(line)) > helpWidth+1 {
				t.Errorf("%s --help has a long line: %s", c.path, line)
			}
		}
		if path, err := parseExample(c.example); err != nil || path != c.path || !strings.Contains(out.String(), "Example:") {
			t.Errorf("the example of %s is %q: %v", c.path, c.example, err)
		}
	}
}

// parseExample checks a command line up to any comment, pipe or redirection, and returns its command's path.
func parseExample(example string) (string, error) {
	words, err := shellquote.Split(regexp.MustCompile(`(^| )[#|>] .*`).ReplaceAllString(example, ""))
	if err != nil {
		return "", err
	}
	line, err := splitCommandLine(words)
	if err != nil {
		return "", err
	}
	c := findCommand(line.path)
	if guided := guides[line.path]; c == nil && guided != nil {
		c = guided.command(line.path)
	}
	_, _, err = line.ordered("kops", c)
	return line.path, err
}
