package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/AlecAivazis/survey/v2"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
)

// guide walks an operator through a command. It only fills in flags: from there it is the same code as the command line.
type guide struct {
	isNeeded func(*session) bool
	walk     func(*walk) error
}

func always(*session) bool { return true }

// unlessScripted never puts questions to a script that happens to have a terminal.
func unlessScripted(isIncomplete func() bool) func(*session) bool {
	return func(s *session) bool { return !s.consentsAhead() && !s.wantsJSON() && isIncomplete() }
}

// walkingThrough finishes the declaration of a group that is also a walk-through. It has the flags of the commands that it leads to.
func (c *command) walkingThrough(walk func(*walk) error) *command {
	return c.changing(nil, dryRunFirst).guidedBy(always, walk)
}

// walk is a walk-through in progress. Its answers go into the session's flags.
// It keeps the first error, after which it asks nothing more.
type walk struct {
	*session
	err error
}

// look reads the cluster for a pick-list. After an error it returns an empty one.
func (w *walk) look(scope ops.Scope) *ops.Snapshot {
	if w.err == nil {
		var snapshot *ops.Snapshot
		snapshot, w.err = w.observe(scope)
		if w.err == nil {
			return snapshot
		}
	}
	return &ops.Snapshot{}
}

// choice is an entry of a pick-list.
type choice struct{ value, label string }

func labelsOf(choices []choice) []string {
	labels := make([]string, len(choices))
	for i, c := range choices {
		labels[i] = screen.Escape(c.label)
	}
	return labels
}

const pageSize = 12

// pick returns the value of one choice.
func (w *walk) pick(question string, choices ...choice) string {
	if w.err != nil {
		return ""
	}
	var at int
	at, w.err = ask[int](w.session, &survey.Select{Message: question, Options: labelsOf(choices), PageSize: pageSize})
	return choices[at].value
}

// pickSome sets a flag to one or more of the choices.
func (w *walk) pickSome(flag *cmdline.Flag, question string, choices []choice) {
	if w.err == nil && len(choices) == 0 {
		w.err = plans.Invalid("the cluster has nothing to choose for --%s", flag.Name())
	}
	if w.err != nil {
		return
	}
	var picked []int
	required := survey.WithValidator(func(answer any) error {
		if survey.Required(answer) != nil {
			return errors.New("choose at least one, with the space bar")
		}
		return nil
	})
	picked, w.err = ask[[]int](w.session, &survey.MultiSelect{Message: question, Options: labelsOf(choices), PageSize: pageSize}, required)
	var values []string
	for _, at := range picked {
		values = append(values, choices[at].value)
	}
	w.set(flag, values...)
}

// set gives a flag, as the command line would.
func (w *walk) set(flag *cmdline.Flag, texts ...string) {
	if w.err == nil {
		w.err = flag.Set(texts...)
	}
}

// typeIn asks until the answer passes the check. An empty one takes the fallback.
func (w *walk) typeIn(question, fallback string, check func(string) error) string {
	if w.err != nil {
		return ""
	}
	valid := survey.WithValidator(func(answer any) error { return check(strings.TrimSpace(answer.(string))) })
	var answer string
	answer, w.err = ask[string](w.session, &survey.Input{Message: question, Default: fallback}, valid)
	return strings.TrimSpace(answer)
}

// fill asks for a flag's value, unless it is given. The answer must pass the flag's own parser, and any further checks.
func fill[T any](w *walk, flag *cmdline.Value[T], question, fallback string, checks ...func(string) error) {
	if flag.IsSet() {
		return
	}
	answer := w.typeIn(question, fallback, func(text string) error {
		err := flag.Check(text)
		for _, check := range checks {
			err = cmp.Or(err, check(text))
		}
		return err
	})
	if answer != "" {
		w.set(flag.Flag, answer)
	}
}

// fillHook asks for a hook's command, unless a flag, the environment or the context gives one.
func (w *walk) fillHook(hook hookOption, question string, checks ...func(string) error) {
	if w.commandOf(hook) == "" {
		fill(w, hook.Value, question, "", checks...)
	}
}

func notEmpty(text string) error { return cmdline.Rule(text == "", "this needs an answer") }

// line returns a command with those of the gathered flags that it takes, but for the cluster's.
func (w *walk) line(path string, without ...*cmdline.Flag) []string {
	skip := func(flag *cmdline.Flag) bool { return flag.Has(cmdline.NamesCluster) || slices.Contains(without, flag) }
	return append(strings.Fields(path), w.command.Flags.Words(w.newTable().Find(path), skip)...)
}

// finish runs a command with what has been gathered, and then shows the line that does the same.
func (w *walk) finish(path string) error {
	if w.err != nil {
		return w.err
	}
	words := w.line(path)
	equivalent := words
	changes := w.newTable().byPath[path].plan != nil
	if run := w.command.run; changes && (run == nil || (!run.execute.Get() && !run.isDryRun())) {
		equivalent = append(slices.Clone(words), "--execute")
	}
	shown := w.suggest(equivalent...)
	err := w.run(words)
	w.showEquivalent(shown)
	return err
}

// run dispatches a command line on the walk-through's cluster.
func (w *walk) run(words []string) error {
	w.words = slices.Concat(words, w.command.target.Words())
	w.log.Blank()
	return w.dispatch(w.words, w.runCommand)
}

func (w *walk) showEquivalent(lines ...string) {
	w.log.Blank()
	w.log.Linef("%s", screen.Dim.Of("Next time, without the questions:"))
	for _, line := range lines {
		w.log.Linef("  %s", line)
	}
}

// offer follows a guided dry run, and reports whether to go on to the consent.
func (s *session) offer(change *runbooks.Change) (execute bool, err error) {
	w := &walk{session: s}
	s.log.Blank()
	choices := []choice{{"quit", "Quit"}, {"execute", "Execute"}, {"save", "Save the plan, to apply later"}}
	switch w.pick("Nothing has changed yet. What now?", choices...) {
	case "execute":
		return w.err == nil, w.err
	case "save":
		if path := w.typeIn("File:", "plan.json", checkIsNewFile); w.err == nil {
			return false, s.savePlan(path, change)
		}
	}
	return false, w.err
}

func checkIsNewFile(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return plans.Invalid("%s exists; choose another name", path)
	}
	_, err := os.Stat(filepath.Dir(path))
	return err
}
