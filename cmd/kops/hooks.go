package main

import (
	"os"
	"strings"
	"time"

	"kops/ops"
	"kops/runbooks/engine"
)

// shortHookTimeout bounds a gate or a notification.
const shortHookTimeout = 30 * time.Second

var hookTimeoutFlag = flagSpec{name: "hook-timeout", usage: "end a hook that runs for longer than `TIME`", fallback: "10m"}

// hookFlag returns the flag of a hook. Its usage names its value as `COMMAND`.
func hookFlag(name ops.HookName, usage string) flagSpec {
	flag := string(name) + "-cmd"
	return flagSpec{name: flag, usage: usage, env: "KOPS_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

// hooks reads the flags of these hooks. They run in today's working directory, even after a resume.
func (s *session) hooks(names ...ops.HookName) engine.Hooks {
	hooks := engine.Hooks{Commands: map[ops.HookName]string{}, TimeoutSeconds: int64(max(time.Second, s.duration("hook-timeout")).Seconds())}
	for _, name := range names {
		if command := s.text(string(name) + "-cmd"); command != "" {
			hooks.Commands[name] = command
			hooks.Dir, _ = os.Getwd() // with none, a hook runs where kops does
		}
	}
	return hooks
}

// shortHook returns a gate or a notification, or nil if its flag has no value.
func (s *session) shortHook(name ops.HookName) *ops.Hook {
	if s.step != nil && name == ops.HookGate && !s.has("gate-cmd") {
		return s.step.gate
	}
	hooks := s.hooks(name)
	if !hooks.Has(name) {
		return nil
	}
	return &ops.Hook{Name: name, Command: hooks.Commands[name], Dir: hooks.Dir, TimeoutSeconds: int64(shortHookTimeout.Seconds())}
}
