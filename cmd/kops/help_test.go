package main

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

func TestTheHelpOfEveryGroupListsItsCommands(t *testing.T) {
	for _, path := range append(slices.Collect(maps.Keys(groups)), "") {
		var out bytes.Buffer
		runProgram(t.Context(), strings.Fields("kops "+path+" --help"), streams{out: &out, err: &out})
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
		example, _, _ := strings.Cut(c.example, " > ")
		words, _ := shellquote.Split(example)
		line, err := splitCommandLine(words)
		if err == nil {
			_, _, err = line.ordered("kops", &c)
		}
		if err != nil || line.path != c.path || !strings.Contains(out.String(), "Example:") {
			t.Errorf("the example of %s is %q: %v", c.path, c.example, err)
		}
	}
}
