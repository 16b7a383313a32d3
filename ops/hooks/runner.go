// Package hooks runs the operator's commands. What comes from the cluster
// reaches them in the environment, and never in a command line.
package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"kops/ops"
)

// The wrapper outlives kops, and leaves in files what a resumed run must know.
// Its pid is the record that the command began, so that must survive a power cut.
// It holds the lock on descriptor 3 for as long as the command runs. The
// command does not inherit that, since it may leave a daemon behind.
const (
	wrapperStart = `echo $$ >"$2.pid" || exit; sync "$2.pid" "${2%/*}" 2>/dev/null; `
	runCommand   = `sh -c "$1" 3>&-; echo $? >"$2.exit"`
	wrapperEnd   = `; printf '\n%s\n' '` + endMark + `'`

	wrapper = wrapperStart + runCommand + wrapperEnd
	// bootIDWrapper sets standard output apart from the log, since a warning on standard error is no part of the id.
	bootIDWrapper = wrapperStart + `{ ` + runCommand + `; } | tail -c 2000 >"$2.out"` + wrapperEnd
)

// killDelay is how long a command that is past its deadline has to end on SIGTERM.
const killDelay = 5 * time.Second

// Runner is a cluster that also runs hooks, and keeps their output in a run's folder.
type Runner struct {
	ops.Cluster
	// Dir is made when it is first needed.
	Dir string
	// Env holds the variables that describe the run.
	Env []string

	// keepers holds a channel for each call of this process, closed when its output is complete.
	keepers map[string]chan struct{}
}

// Apply implements ops.Cluster. It launches hooks without waiting for them, and passes other actions on.
func (r *Runner) Apply(ctx context.Context, actions []ops.Action) []ops.Result {
	results := make([]ops.Result, len(actions))
	var others []ops.Action
	var places []int
	for i, action := range actions {
		hooked, isHook := action.(ops.HookAction)
		if !isHook {
			others, places = append(others, action), append(places, i)
		} else if err := r.launch(ctx, hooked.Call()); err != nil {
			results[i] = ops.Result{Outcome: ops.Rejected, Reason: err.Error()}
		} else {
			results[i] = ops.Result{Outcome: ops.Applied}
		}
	}
	if len(others) > 0 {
		for i, result := range r.Cluster.Apply(ctx, others) {
			results[places[i]] = result
		}
	}
	return results
}

func (r *Runner) base(hook ops.Hook) string {
	absolute, _ := filepath.Abs(filepath.Join(r.Dir, filepath.Base(hook.Key()))) // the hook has its own working directory
	return absolute
}

func (r *Runner) launch(ctx context.Context, hook ops.Hook) error {
	if hook.IsManual() {
		return nil
	}
	base := r.base(hook)
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return err
	}
	lock, free, err := tryLock(base + ".lock")
	if err != nil || !free {
		return cmp.Or(err, errors.New("it is already running"))
	}
	defer lock.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	defer writer.Close()
	ctx = context.WithoutCancel(ctx)
	keep := detached(exec.CommandContext(ctx, "sh", "-c", keeper, "kops-hook-output", base+".log"))
	keep.Stdin = reader
	kept, err := start(keep)
	if err != nil {
		return err
	}
	if r.keepers == nil {
		r.keepers = map[string]chan struct{}{}
	}
	r.keepers[hook.Key()] = kept

	script := wrapper
	if hook.ReadsBootID() {
		script = bootIDWrapper
	}
	command := detached(exec.CommandContext(ctx, "sh", "-c", script, "kops-hook", hook.Command, base))
	command.Dir, command.Env = hook.Dir, Environment(hook, r.Env)
	command.Stdout, command.Stderr, command.ExtraFiles = writer, writer, []*os.File{lock}
	_, err = start(command)
	return err
}

// detached gives a command a session of its own, so that Ctrl-C does not cut it short and it cannot read the terminal.
func detached(command *exec.Cmd) *exec.Cmd {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return command
}

func start(command *exec.Cmd) (ended chan struct{}, err error) {
	if err := command.Start(); err != nil {
		return nil, err
	}
	ended = make(chan struct{})
	go func() {
		defer close(ended)
		_ = command.Wait() // how it ended is in its files
	}()
	return ended, nil
}

func tryLock(path string) (file *os.File, free bool, err error) {
	if file, err = os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600); err != nil {
		return nil, false, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return file, true, nil
	}
	_ = file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, false, nil
	}
	return nil, false, err
}

// PollHook implements ops.HookRunner. It also ends a command that is past its deadline.
func (r *Runner) PollHook(hook ops.Hook) (ops.HookEnd, bool) {
	base, end := r.base(hook), ops.HookEnd{Key: hook.Key(), Outcome: ops.HookSucceeded}
	if hook.IsManual() {
		return end, true
	}
	launched, err := os.Stat(base + ".lock")
	if errors.Is(err, os.ErrNotExist) {
		end.Outcome = ops.HookNeverRan
		return end, true
	}
	lock, free, lockErr := tryLock(base + ".lock")
	if err == nil && lockErr == nil && !free {
		enforceDeadline(base, time.Since(launched.ModTime())-Timeout(hook))
		return end, false
	}
	if free {
		_ = lock.Close()
	}
	_, began := readNumber(base + ".pid")
	code, exited := readNumber(base + ".exit")
	switch _, overdue := readNumber(base + ".overdue"); {
	case !began && r.keepers[hook.Key()] == nil:
		end.Outcome = ops.HookNeverRan
	case !began:
		end.Outcome, end.Reason = ops.HookFailed, "it could not write in "+r.Dir
	case overdue:
		end.Outcome, end.Reason = ops.HookFailed, "it was ended after "+ops.Span(Timeout(hook))
	case !exited:
		end.Outcome = ops.HookCutShort
	case code != 0:
		end.Outcome, end.Reason = ops.HookFailed, "it exited with "+strconv.Itoa(code)
	}
	end.Log = base + ".log"
	if began {
		end.Output = awaitOutput(end.Log, r.keepers[hook.Key()])
	}
	if hook.ReadsBootID() && end.Outcome == ops.HookSucceeded {
		printed, _ := os.ReadFile(base + ".out") // with no file there is no id
		end.BootID = tail(printed)
	}
	return end, true
}

// enforceDeadline signals only while the lock is held, which proves that the pid is still the wrapper's.
func enforceDeadline(base string, overdue time.Duration) {
	pid, known := readNumber(base + ".pid")
	if overdue < 0 || !known || pid < 2 {
		return
	}
	_ = os.WriteFile(base+".overdue", []byte("1"), 0o600) // without it, the call is reported as cut short
	_ = syscall.Kill(-pid, syscall.SIGTERM)
	for deadline := time.Now().Add(killDelay); syscall.Kill(-pid, 0) == nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			return
		}
	}
}

func readNumber(path string) (int, bool) {
	text, _ := os.ReadFile(path) // a missing file holds no number
	number, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return number, err == nil
}

// Timeout returns how long a hook may run.
func Timeout(hook ops.Hook) time.Duration {
	return cmp.Or(time.Duration(hook.TimeoutSeconds)*time.Second, ops.DefaultHookTimeout)
}

// Environment returns a hook's environment: that of kops, the run's variables, and the node's.
func Environment(hook ops.Hook, run []string) []string {
	env := append(append(os.Environ(), run...), "KOPS_HOOK="+string(hook.Name), "KOPS_TARGET_VERSION="+hook.Version)
	if node := hook.Node; node != nil {
		env = append(env, fmt.Sprint("KOPS_NODE_ID=", node.ID), "KOPS_NODE_HOST="+node.Host(), "KOPS_NODE_RACK="+node.Rack, "KOPS_NODE_ROLES="+node.Roles())
	}
	return env
}
