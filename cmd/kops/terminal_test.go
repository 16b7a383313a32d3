package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// The keys that prompts take.
const (
	enter = "\r"
	down  = "\x1b[B"
	ctrlC = "\x03"
	ctrlD = "\x04"
)

// console is kops on a real pseudo-terminal of 80 columns, with testdata/cluster.json to work on.
type console struct {
	*testing.T
	*exec.Cmd
	keyboard, tty *os.File
	settings      *term.State
	cluster       []byte

	mutex  sync.Mutex
	screen []byte
	// seen is how much of the screen earlier expectations have used up.
	seen int
}

var escapes = regexp.MustCompile(`\x1b(\[[0-9;?]*[A-Za-z]|[78])|\r`)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newConsole(t *testing.T, args ...string) *console {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "cluster.json"), must(os.ReadFile("testdata/cluster.json")), 0o600); err != nil {
		t.Fatal(err)
	}
	return openConsole(t, dir, []string{"KOPS_SIM=cluster.json"}, args...)
}

func openConsole(t *testing.T, dir string, env []string, args ...string) *console {
	t.Helper()
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	c := &console{T: t, Cmd: exec.CommandContext(t.Context(), "kops", args...), keyboard: keyboard, tty: tty, settings: must(term.GetState(int(tty.Fd())))}
	c.cluster, _ = os.ReadFile(filepath.Join(dir, "cluster.json")) // a real cluster has none
	c.Dir, c.Stdin, c.Stdout, c.Stderr, c.SysProcAttr = dir, tty, tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	c.Env = append(append(os.Environ(), "TERM=xterm", "KOPS_STATE_DIR=state", "XDG_CONFIG_HOME="+dir), env...)
	t.Cleanup(func() { _, _ = tty.Close(), keyboard.Close() })
	if err := pty.Setsize(keyboard, &pty.Winsize{Rows: 40, Cols: 80}); err != nil {
		t.Fatal(err)
	}
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	go c.watch()
	return c
}

// watch keeps the screen, and answers survey's questions about the cursor, without which it hangs.
func (c *console) watch() {
	for buffer, answered := make([]byte, 4096), 0; ; {
		count, err := c.keyboard.Read(buffer)
		c.mutex.Lock()
		c.screen = append(c.screen, buffer[:count]...)
		asked := bytes.Count(c.screen, []byte("\x1b[6n"))
		c.mutex.Unlock()
		for ; answered < asked; answered++ {
			_, _ = c.keyboard.WriteString("\x1b[40;80R")
		}
		if err != nil {
			return
		}
	}
}

func (c *console) text() string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return escapes.ReplaceAllString(string(c.screen), "")
}

// sees waits for each pattern in turn.
func (c *console) sees(patterns ...string) *console {
	c.Helper()
	for _, pattern := range patterns {
		for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(5 * time.Millisecond) {
			if at := regexp.MustCompile(pattern).FindStringIndex(c.text()[c.seen:]); at != nil {
				c.seen += at[1]
				break
			}
			if time.Now().After(deadline) {
				c.Fatalf("want %q after:\n%s\nin:\n%s", pattern, c.text()[:c.seen], c.text()[c.seen:])
			}
		}
	}
	return c
}

func (c *console) types(keys string) *console {
	must(c.keyboard.WriteString(keys))
	return c
}

// answers types into a text prompt. survey drops keys until it has had its answers about the cursor.
func (c *console) answers(question, text string) *console {
	c.Helper()
	c.sees(question)
	for deadline, marker := time.Now().Add(30*time.Second), "§"; !strings.Contains(c.text()[c.seen:], marker); time.Sleep(20 * time.Millisecond) {
		if c.types(marker); time.Now().After(deadline) {
			c.Fatalf("the prompt takes no keys:\n%s", c.text())
		}
	}
	return c.types(strings.Repeat("\x7f", 200) + text)
}

// ends expects an exit code, and the terminal as it was.
func (c *console) ends(want int) *console {
	c.Helper()
	if got := codeOf(c.Wait()); got != want {
		c.Fatalf("exit code %d, want %d:\n%s", got, want, c.text())
	}
	if *must(term.GetState(int(c.tty.Fd()))) != *c.settings {
		c.Error("the terminal was not restored")
	}
	return c
}

func (c *console) changed(want bool) {
	c.Helper()
	if got := !bytes.Equal(c.cluster, must(os.ReadFile(filepath.Join(c.Dir, "cluster.json")))); got != want {
		c.Errorf("the cluster changed: %t, want %t:\n%s", got, want, c.text())
	}
}

func (c *console) executes() *console {
	c.Helper()
	return c.sees(`What now\?`, "Execute").types(down + enter)
}

func (c *console) agrees() *console {
	c.Helper()
	return c.answers(`Go ahead on cluster prod`, "y"+enter)
}
