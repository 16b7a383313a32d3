package hooks

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"kops/ops"
)

func launch(t *testing.T, hook ops.Hook) (*Runner, ops.Hook) {
	t.Helper()
	runner := &Runner{Dir: t.TempDir(), Env: []string{"KOPS_RUN_ID=run"}}
	hook.Name, hook.Try, hook.Dir = ops.HookStop, 1, runner.Dir
	if result := runner.Apply(t.Context(), []ops.Action{ops.RunHook{Hook: hook}})[0]; result.Outcome != ops.Applied {
		t.Fatal(result)
	}
	return runner, hook
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

func await(t *testing.T, runner *Runner, hook ops.Hook) (end ops.HookEnd) {
	t.Helper()
	eventually(t, func() (ended bool) {
		end, ended = runner.PollHook(hook)
		return ended
	})
	return end
}

func awaitNumber(t *testing.T, path string) (number int) {
	t.Helper()
	eventually(t, func() (found bool) {
		number, found = readNumber(path)
		return found
	})
	return number
}

func TestWhatComesFromTheClusterStaysText(t *testing.T) {
	runner, hook := launch(t, ops.Hook{
		Command: `echo "$KOPS_RUN_ID $KOPS_NODE_ID $KOPS_NODE_HOST $KOPS_NODE_ROLES $KOPS_NODE_RACK"; exit 7`,
		Node:    &ops.Node{ID: 4, Address: "kafka-4:9092", Rack: "$(touch spliced); a", Broker: true, Controller: true},
	})
	end := await(t, runner, hook)
	if end.Output != "run 4 kafka-4 broker,controller $(touch spliced); a" || end.Outcome != ops.HookFailed || end.Reason != "it exited with 7" {
		t.Errorf("the hook ended %+v", end)
	}
}

func TestAnotherProcessSeesAHookToItsEnd(t *testing.T) {
	first, hook := launch(t, ops.Hook{Command: `until [ -e go ]; do sleep 0.01; done`})
	resumed := &Runner{Dir: first.Dir}
	if _, ended := resumed.PollHook(hook); ended {
		t.Fatal("a running hook was taken to have ended")
	}
	if err := os.WriteFile(filepath.Join(first.Dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if end := await(t, resumed, hook); end.Outcome != ops.HookSucceeded {
		t.Errorf("the hook ended %+v", end)
	}
	await(t, first, hook)
	if hook.Try++; await(t, resumed, hook).Outcome != ops.HookNeverRan {
		t.Error("a call that was never launched has an end")
	}
}

func TestAHookThatIsKilledIsCutShort(t *testing.T) {
	runner, hook := launch(t, ops.Hook{Command: "sleep 60"})
	if err := syscall.Kill(-awaitNumber(t, runner.base(hook)+".pid"), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if end := await(t, runner, hook); end.Outcome != ops.HookCutShort {
		t.Errorf("the hook ended %+v", end)
	}
}

func TestAHookHasADeadlineAndBoundedOutput(t *testing.T) {
	runner, hook := launch(t, ops.Hook{Command: "head -c 9000000 /dev/zero; sleep 60", TimeoutSeconds: 1})
	end := await(t, runner, hook)
	info, err := os.Stat(end.Log)
	if err != nil || info.Size() > 4<<20 || len(end.Output) > tailBytes || end.Reason != "it was ended after 1s" {
		t.Errorf("the hook ended %q, and its log is %v (%v)", end.Reason, info, err)
	}
}

func TestADaemonThatAHookStartsDoesNotHoldItUp(t *testing.T) {
	runner, hook := launch(t, ops.Hook{Command: "sleep 60 & echo $! >daemon"})
	end := await(t, runner, hook)
	if err := syscall.Kill(awaitNumber(t, filepath.Join(runner.Dir, "daemon")), syscall.SIGKILL); err != nil || end.Outcome != ops.HookSucceeded {
		t.Errorf("the hook ended %+v, and ending its daemon gave %v", end, err)
	}
}

func TestCallGivesInputAndReportsTheLastLine(t *testing.T) {
	err := Call(t.Context(), ops.Hook{Command: "echo first; cat; exit 1"}, nil, []byte("lag is high"))
	if err == nil || !strings.HasSuffix(err.Error(), "exit status 1: lag is high") {
		t.Errorf("got %v", err)
	}
	if err := Call(t.Context(), ops.Hook{Command: "sleep 60", TimeoutSeconds: 1}, nil, nil); err == nil || !strings.Contains(err.Error(), "ended after 1s") {
		t.Errorf("got %v", err)
	}
}

// chatter writes this many lines of 100 bytes, each with a write of its own.
func chatter(lines int) string {
	return fmt.Sprintf(`i=0; while [ $i -lt %d ]; do i=$((i + 1)); printf '%%099d\n' $i; done; `, lines)
}

func TestTheLogKeepsBytesAndAlwaysTheLastLines(t *testing.T) {
	for _, c := range []struct {
		name, command string
		leastBytes    int
		leftOut       bool
	}{
		{"many short writes", chatter(20_000), 2_000_000, false},
		{"just under the limit", "head -c 4100000 /dev/zero; echo; ", 4_100_000, false},
		{"over the limit", "head -c 9000000 /dev/zero; " + chatter(5000), 3_900_000, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			runner, hook := launch(t, ops.Hook{Command: "echo first; " + c.command + "echo the cause >&2; exit 1"})
			// A resumed run has only the files to go by.
			end := await(t, &Runner{Dir: runner.Dir}, hook)
			if end.LastLine() != "the cause" {
				t.Errorf("the last line is %q", end.LastLine())
			}
			<-runner.keepers[hook.Key()]
			text, err := os.ReadFile(end.Log)
			log := string(text)
			if err != nil || len(log) < c.leastBytes || len(log) > 4<<20 {
				t.Fatalf("the log has %d bytes (%v)", len(log), err)
			}
			if !strings.HasPrefix(log, "first\n") || !strings.Contains(log, "the cause\n") || strings.Contains(log, "left out") != c.leftOut {
				t.Errorf("the log begins %q and ends %q", log[:20], log[len(log)-60:])
			}
		})
	}
}

func TestTheLastLineIsReadWhileADaemonHoldsTheOutputOpen(t *testing.T) {
	runner, hook := launch(t, ops.Hook{Command: "sleep 60 & echo $! >daemon; head -c 9000000 /dev/zero; echo; echo the cause; exit 1"})
	end := await(t, runner, hook)
	if err := syscall.Kill(awaitNumber(t, filepath.Join(runner.Dir, "daemon")), syscall.SIGKILL); err != nil || end.LastLine() != "the cause" {
		t.Errorf("the last line is %q, and ending the daemon gave %v", end.LastLine(), err)
	}
	<-runner.keepers[hook.Key()]
}

func TestOnlyStandardOutputIsTheBootID(t *testing.T) {
	for command, want := range map[string]string{
		"echo warning >&2; echo 7f3a; echo another >&2": "7f3a",
		"echo warning >&2":                    "",
		"echo 7f3a; echo warning >&2; exit 1": "",
	} {
		runner := &Runner{Dir: t.TempDir()}
		hook := ops.Hook{Name: ops.HookBootIDAfter, Command: command, Try: 1}
		runner.Apply(t.Context(), []ops.Action{ops.RunHook{Hook: hook}})
		if end := await(t, runner, hook); end.BootID != want || !strings.Contains(end.Output, "warning") {
			t.Errorf("%s: the hook ended %+v", command, end)
		}
		<-runner.keepers[hook.Key()]
	}
}
