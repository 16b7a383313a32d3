package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// testPrograms are put on the PATH of every test, as copies of the test binary.
var testPrograms = map[string]func(){"kops": main}

// The race detector would otherwise hold each process for a second at its exit.
const quickExit = "atexit_sleep_ms=0"

func TestMain(m *testing.M) {
	_ = os.Setenv("GORACE", quickExit)
	testscript.Main(m, testPrograms)
}

// TestScripts runs testdata/script. Each script starts with testdata/cluster.json as its
// simulated cluster, unless it brings its own, and can expect an exit code with "exits".
func TestScripts(t *testing.T) {
	cluster, err := os.ReadFile("testdata/cluster.json")
	if err != nil {
		t.Fatal(err)
	}
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", quickExit)
			env.Setenv("REPO", repo)
			env.Setenv("KOPS_SIM", "cluster.json")
			env.Setenv("KOPS_STATE_DIR", "state")
			path := filepath.Join(env.WorkDir, "cluster.json")
			if _, err := os.Stat(path); err == nil {
				return nil
			}
			return os.WriteFile(path, cluster, 0o600)
		},
	})
}

// exits CODE PROGRAM ARGS... runs a program, and expects this exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	if got := codeOf(ts.Exec(args[1], args[2:]...)); got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

func codeOf(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}
