package kafkalab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is the path of a pid file that its process keeps locked for life, through an
// inherited descriptor. The kernel drops the lock on exit, so neither a zombie nor a
// stranger with a reused pid is ever taken for a node, whichever process asks.
type process string

// launcher records its pid and becomes the command. Given a lifeline on descriptor 4, it
// first leaves a watcher that kills its own process group once the lifeline has no writer.
const launcher = `echo $$ >&3
if [ "$0" = tethered ]; then (read -r _ <&4; kill -s KILL 0) 3>&- & fi
exec "$@" 4<&-`

// spawn starts a command in its own session. If the named pipe lifeline exists, the
// command lives only as long as someone holds that pipe open for writing.
func (p process) spawn(ctx context.Context, argv []string, log *os.File, lifeline string) error {
	// A new file, so that no reader can pair the new lock with the old pid.
	if err := os.Remove(string(p)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	pidFile, err := os.Create(string(p))
	if err != nil {
		return err
	}
	defer func() { _ = pidFile.Close() }()
	if err := syscall.Flock(int(pidFile.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", p, err)
	}
	mode, inherited := "detached", []*os.File{pidFile}
	if exists(lifeline) {
		reader, err := openLifeline(lifeline)
		if err != nil {
			return err
		}
		defer func() { _ = reader.Close() }()
		mode, inherited = "tethered", append(inherited, reader)
	}
	command := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", append([]string{"-c", launcher, mode}, argv...)...)
	command.Stdout, command.Stderr, command.ExtraFiles = log, log, inherited
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return err
	}
	go func() { _ = command.Wait() }() // Only reaps: the lock tells everyone of the exit.
	return nil
}

// holdLifeline makes the named pipe and opens it for writing. The operating system
// closes it however this process ends.
func holdLifeline(path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, fmt.Errorf("create %s: %w", path, err)
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// openLifeline opens the reading end without waiting for a writer, who may be dead.
func openLifeline(path string) (*os.File, error) {
	descriptor, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	if err := syscall.SetNonblock(descriptor, false); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), syscall.Close(descriptor))
	}
	return os.NewFile(uintptr(descriptor), path), nil
}

// pid returns the id of the process, or zero if it is not running.
func (p process) pid() (int, error) {
	file, err := os.Open(string(p))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	// The lock is taken a moment before the launcher writes its pid.
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return 0, err
		}
		var content [32]byte
		length, _ := file.ReadAt(content[:], 0) // Always short, so always an error.
		if pid, err := strconv.Atoi(strings.TrimSpace(string(content[:length]))); err == nil && pid > 1 {
			return pid, nil
		}
	}
	return 0, fmt.Errorf("%s is locked but holds no pid", p)
}

// end signals the process, if it runs, and waits until it is gone.
func (p process) end(ctx context.Context, signal syscall.Signal) error {
	pid, err := p.pid()
	if pid == 0 {
		return err
	}
	if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("signal process %d: %w", pid, err)
	}
	for {
		if current, err := p.pid(); current != pid {
			return err
		}
		if err := pause(ctx, pollInterval/5); err != nil {
			return fmt.Errorf("process %d is still running: %w", pid, err)
		}
	}
}
