package hooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"kops/ops"
)

// Call runs a short command to its end, such as a gate, with input on its
// standard input. Unlike the hooks of a Runner, it leaves no record.
func Call(ctx context.Context, hook ops.Hook, env []string, input []byte) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout(hook))
	defer cancel()
	var output lastBytes
	command := detached(exec.CommandContext(ctx, "sh", "-c", hook.Command))
	command.Dir, command.Env, command.Stdin, command.Stdout, command.Stderr = hook.Dir, Environment(hook, env), bytes.NewReader(input), &output, &output
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	err := command.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = errors.New("it was ended after " + ops.Span(Timeout(hook)))
	}
	if said := (ops.HookEnd{Output: tail(output)}).LastLine(); said != "" {
		return fmt.Errorf("%w: %s", err, said)
	}
	return err
}

// lastBytes keeps only the end of what is written to it.
type lastBytes []byte

func (l *lastBytes) Write(text []byte) (int, error) {
	*l = append(*l, text...)
	*l = (*l)[max(0, len(*l)-tailBytes):]
	return len(text), nil
}

// CallGate implements ops.HookRunner.
func (r *Runner) CallGate(ctx context.Context, gate ops.Hook) error {
	return Call(ctx, gate, r.Env, nil)
}
