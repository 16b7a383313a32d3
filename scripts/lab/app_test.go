package main

import (
	"strings"
	"testing"
)

func TestFlagsMayFollowNodeIDs(t *testing.T) {
	for args, want := range map[string]string{
		"lab start 2 3 --version 4.3.1":  "lab start --version 4.3.1 2 3",
		"lab start --version 4.3.1 2":    "lab start --version 4.3.1 2",
		"lab --dir stop start 2 --dir d": "lab --dir stop start --dir d 2",
		"lab tool topics --list":         "lab tool topics --list",
		"lab --dir":                      "lab --dir",
	} {
		if got := strings.Join(flagsFirst(strings.Fields(args)), " "); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Setenv("KOPS_LAB_DIR", t.TempDir())
	for args, want := range map[string]string{
		"lab up 3":              "takes no arguments",
		"lab up --brokers 0":    "at least 1",
		"lab up --version 4.3":  "all three numbers",
		"lab up --property foo": "not KEY=VALUE",
		"lab stop 1":            "no lab cluster",
	} {
		err := newApp().RunContext(t.Context(), strings.Fields(args))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one with %q", args, err, want)
		}
	}
}
