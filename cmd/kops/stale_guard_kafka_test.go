//go:build kafka

package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kops/scripts/lab/kafkalab"
)

// fillPipe leaves no room in a named pipe that has a reader.
func fillPipe(t *testing.T, path string) {
	t.Helper()
	pipe, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Close(pipe) }()
	for err == nil {
		_, err = syscall.Write(pipe, []byte("."))
	}
	if !errors.Is(err, syscall.EAGAIN) {
		t.Fatal(err)
	}
}

func TestStaleGuardsOnKafka(t *testing.T) {
	shared := newLab(t, kafkalab.Options{Brokers: 3})
	shared.createTopic("orders", 3, 3, 1, "min.insync.replicas=2")
	verifyWrites := shared.underLoad()
	restart := slices.Concat([]string{"restart", "--brokers", "1", "--stop-cmd", countedStop, "--start-cmd", "labnode start"}, goAhead)

	t.Run("a full output pipe holds nothing up", func(t *testing.T) {
		l := shared.in(t)
		l.must(syscall.Mkfifo(l.path("output"), 0o600))
		output, err := os.OpenFile(l.path("output"), os.O_RDWR, 0)
		l.must(err)
		defer output.Close()
		waitsForTest := `until [ -e filled ]; do sleep 0.05; done; date +%s`
		run := exec.CommandContext(t.Context(), programUnderTest, append(slices.Clone(restart), "--state-dir", "piped", "--boot-id-cmd", waitsForTest)...)
		run.Dir, run.Env, run.Stdout, run.Stderr = l.dir, append(os.Environ(), l.env...), output, output
		l.must(run.Start())
		l.eventually("the first hook", func() bool { return strings.Contains(l.journalIn("piped"), `{"run-hook":`) })
		fillPipe(t, l.path("output"))
		l.write("filled", "")

		l.eventually("the run to end unread", func() bool { return strings.Contains(l.journalIn("piped"), `"state":"done"`) })
		l.awaitTopic("orders", `(Isr: \d,\d,\d[^$]*){3}`)
		go func() { _, _ = io.Copy(io.Discard, output) }()
		l.must(run.Wait())
		if stops := l.stops(); !slices.Equal(stops, []string{"1"}) {
			t.Errorf("stopped %v", stops)
		}
	})

	t.Run("a stop is guarded again after a delay", func(t *testing.T) {
		l := shared.in(t)
		// A gate that is waived is the one delay between the read and the stop that a test can place exactly.
		stopsAnother := `if rm armed; then KOPS_NODE_ID=2 labnode stop; sleep 4; fi; exit 1`
		run := l.begin(append(slices.Clone(restart), "--boot-id-cmd",
			"sleep 4; touch armed; date +%s", "--gate-cmd", stopsAnother, "--waive", "gate-closed")...)
		run.prints(`Paused(.|\n)*missing: 2|stop broker 1`)
		if _, err := os.Stat(l.path("stops")); err == nil || strings.Contains(run.text(), "stop broker 1") {
			t.Fatalf("broker 1 was stopped beside broker 2:\n%s", run.text())
		}
		l.must(l.Start(t.Context(), 2))
		run.exits(0)
	})
	verifyWrites()
}
