package main

import (
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
)

// runMode says whether a command goes past its dry run unless it is told not to.
type runMode int

const (
	dryRunFirst runMode = iota
	executesAtOnce
	// executesWindow is executesAtOnce without --waive, since a waiver belongs to one step.
	executesWindow
)

// runOptions are the flags of a command that can start a run.
type runOptions struct {
	mode                 runMode
	execute, dryRun, yes *cmdline.Value[bool]
	confirm              *cmdline.Value[[]string]
	stallTimeout         *cmdline.Value[time.Duration]
	until                *cmdline.Value[time.Time]
	gate, notify         hookOption
	// These are nil for a command that does not have them.
	waive   *cmdline.Value[[]engine.Waiver]
	out     *cmdline.Value[string]
	hookRan *cmdline.Value[bool]
}

func declareRunOptions(flags *cmdline.Set, mode runMode) *runOptions {
	flags.Under(changeHeading)
	o := &runOptions{
		mode:    mode,
		execute: flags.Switch("execute", "go on from the dry run, and make the change", cmdline.HiddenIf(mode != dryRunFirst)),
		dryRun:  flags.Switch("dry-run", "show what would happen, and stop", cmdline.HiddenIf(mode == dryRunFirst)),
		yes:     flags.Switch("yes", "do not ask; this never overrides a guard", cmdline.Alias("y")),
		confirm: cmdline.ParsedList(flags, "confirm", parseConfirmed, "consent to the irreversible change to `NAME`"),
	}
	if mode != executesWindow {
		o.waive = cmdline.ParsedList(flags, "waive", parseWaivers, "set a finding aside, given as `CODE[:SUBJECT]`", cmdline.Completes(waivableCodes))
	}
	o.stallTimeout = flags.Duration("stall-timeout", "stop, resumable, after `TIME` without progress", cmdline.Default("15m"))
	o.until = cmdline.Parsed(flags, "until", parseDeadline, "start nothing new after `TIME`, such as 2027-01-10T02:00Z or 4h",
		cmdline.Is(cmdline.ForWholeWindow))
	o.gate = declareHook(flags, ops.HookGate, "start nothing new while this `COMMAND` fails")
	o.notify = declareHook(flags, ops.HookNotify, "give this `COMMAND` each start, pause, failure and finish as JSON", cmdline.Is(cmdline.ForWholeWindow))
	return o
}

func declareHookRan(flags *cmdline.Set) *cmdline.Value[bool] {
	parse := func(text string) (bool, error) {
		answer := strings.ToLower(text)
		return answer == "yes", cmdline.Rule(answer != "yes" && answer != "no", "it takes yes or no, not %q", text)
	}
	return cmdline.Parsed(flags, "hook-ran", parse, "`ANSWER` yes or no, where the cluster cannot show whether a hook did its work",
		cmdline.OneOf("yes", "no"))
}

// isDryRun also holds for --execute=false, which must hold back a command that would otherwise imply it.
func (o *runOptions) isDryRun() bool { return o.dryRun.Get() || o.execute.IsTurnedOff() }

// executes reports whether the command goes past its dry run. A window's step does unless it says otherwise.
func (s *session) executes() bool {
	o := s.command.run
	return o != nil && !o.isDryRun() && (o.mode != dryRunFirst || o.execute.Get() || s.step != nil)
}

// consentsAhead reports whether the command is to go ahead without asking. A window's step was approved with the window.
func (s *session) consentsAhead() bool {
	return s.step != nil || (s.command.run != nil && s.command.run.yes.Get())
}

// options returns what the flags say about a run. In a step, the window supplies whatever the step does not give itself.
func (s *session) options() runbooks.Options {
	o := s.command.run
	if o == nil {
		return runbooks.Options{}
	}
	options := runbooks.Options{Execute: s.executes(), Until: o.until.Get()}
	if o.waive != nil {
		options.Waivers = o.waive.Get()
	}
	if o.stallTimeout.IsSet() {
		options.StallTimeout = o.stallTimeout.Get()
	}
	if s.step == nil || o.gate.IsSet() {
		options.Gate = s.shortHook(o.gate)
	}
	return options
}

// parseConfirmed takes each text both whole and split at commas, since a name may hold one.
func parseConfirmed(texts []string) ([]string, error) {
	return slices.Concat(texts, plans.SplitList(texts...)), nil
}

func parseWaivers(lists []string) ([]engine.Waiver, error) {
	var waivers []engine.Waiver
	for _, list := range lists {
		// A subject may itself hold a comma, so only a list of bare codes is split.
		texts := []string{list}
		if !strings.Contains(list, ":") {
			texts = plans.SplitList(list)
		}
		for _, text := range texts {
			waiver, err := engine.ParseWaiver(text)
			if err != nil {
				return nil, err
			}
			waivers = append(waivers, waiver)
		}
	}
	return waivers, nil
}

func waivableCodes() []string {
	var codes []string
	for _, code := range ops.Codes() {
		if rule, _ := code.Rule(); !rule.Unwaivable {
			codes = append(codes, string(code))
		}
	}
	return codes
}

// parseDeadline takes a time, or a length of time from now.
func parseDeadline(text string) (time.Time, error) {
	if length, err := plans.ParseDuration(text); err == nil {
		return time.Now().Add(length).UTC().Round(time.Second), nil
	}
	deadline, err := plans.ParseTime(text)
	if err == nil && deadline.Before(time.Now()) {
		err = plans.Invalid("%s has already passed", deadline.Format(time.RFC3339))
	}
	return deadline, err
}
