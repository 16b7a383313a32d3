package kafkalab

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func spawnSleeper(t *testing.T, lifeline string) process {
	t.Helper()
	p := process(filepath.Join(t.TempDir(), "pid"))
	log, err := os.Create(string(p) + ".log")
	must(t, err)
	must(t, p.spawn(t.Context(), []string{"sleep", "120"}, log, lifeline))
	must(t, log.Close())
	return p
}

func running(t *testing.T, p process) bool {
	t.Helper()
	pid, err := p.pid()
	must(t, err)
	return pid != 0
}

func TestEndReturnsOnceTheProcessIsGone(t *testing.T) {
	lifeline := filepath.Join(t.TempDir(), lifelineFile)
	holder, err := holdLifeline(lifeline)
	must(t, err)
	defer func() { must(t, holder.Close()) }()

	for name, path := range map[string]string{"detached": "", "tethered": lifeline} {
		p := spawnSleeper(t, path)
		if !running(t, p) {
			t.Fatalf("%s process is not running after spawn", name)
		}
		must(t, p.end(t.Context(), syscall.SIGTERM))
		if running(t, p) {
			t.Errorf("%s process is running after end", name)
		}
	}
}

func TestReusedPidIsNotSignalled(t *testing.T) {
	bystander := spawnSleeper(t, "")
	pid, err := bystander.pid()
	must(t, err)
	stale := filepath.Join(t.TempDir(), "pid")
	must(t, os.WriteFile(stale, []byte(strconv.Itoa(pid)), 0o644))

	must(t, process(stale).end(t.Context(), syscall.SIGKILL))

	if running(t, process(stale)) || !running(t, bystander) {
		t.Error("a stale pid file was taken for the process that now has its pid")
	}
	must(t, bystander.end(t.Context(), syscall.SIGKILL))
}

func TestTetheredProcessDiesWithItsLifeline(t *testing.T) {
	lifeline := filepath.Join(t.TempDir(), lifelineFile)
	holder, err := holdLifeline(lifeline)
	must(t, err)
	early := spawnSleeper(t, lifeline)
	must(t, holder.Close())
	late := spawnSleeper(t, lifeline)

	eventually(t, "both are gone", func() bool { return !running(t, early) && !running(t, late) })
}
