package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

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
