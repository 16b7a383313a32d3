package main

import (
	"cmp"
	"os"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/target"
	"kops/ops"
	"kops/runbooks/engine"
)

// shortHookTimeout bounds a gate or a notification.
const shortHookTimeout = 30 * time.Second

// hookOption is the flag of one hook.
type hookOption struct {
	*cmdline.Value[string]
	hook ops.HookName
}

// declareHook takes a usage that names the value as `COMMAND`.
func declareHook(flags *cmdline.Set, name ops.HookName, usage string, options ...cmdline.Option) hookOption {
	flag := target.HookFlag(name)
	return hookOption{flags.Text(flag, usage, append(options, cmdline.Env(target.Variable(flag)))...), name}
}

func declareHookTimeout(flags *cmdline.Set) *cmdline.Value[time.Duration] {
	return flags.Duration("hook-timeout", "end a hook that runs for longer than `TIME`", cmdline.Default("10m"))
}

// commandOf returns a hook's command from its flag, the environment or the context, or "".
func (s *session) commandOf(option hookOption) string {
	return cmp.Or(option.Get(), s.target.Hooks[option.hook])
}

// hooks returns those of these hooks that have a command. They run in today's working directory, even after a resume.
func (s *session) hooks(timeout time.Duration, options ...hookOption) engine.Hooks {
	hooks := engine.Hooks{Commands: map[ops.HookName]string{}, TimeoutSeconds: int64(max(time.Second, timeout).Seconds())}
	for _, option := range options {
		if command := s.commandOf(option); command != "" {
			hooks.Commands[option.hook] = command
			hooks.Dir, _ = os.Getwd() // with none, a hook runs where kops does
		}
	}
	return hooks
}

// shortHook returns a gate or a notification, or nil if it has no command.
func (s *session) shortHook(option hookOption) *ops.Hook {
	hooks := s.hooks(shortHookTimeout, option)
	if !hooks.Has(option.hook) {
		return nil
	}
	return &ops.Hook{Name: option.hook, Command: hooks.Commands[option.hook], Dir: hooks.Dir, TimeoutSeconds: hooks.TimeoutSeconds}
}

func hookEnvironment(run engine.Header) []string {
	return []string{"KOPS_RUN_ID=" + run.ID, "KOPS_CLUSTER_ID=" + run.ClusterID}
}
