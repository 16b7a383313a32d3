package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/AlecAivazis/survey/v2"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

// guide walks an operator through a command. It only gathers options: from there it is the same code as the flags.
type guide struct {
	// like lists the commands whose flags a guide for a group takes.
	like []string
	// missing reports whether there is anything to ask. With none, there always is.
	missing func(*session) bool
	walk    func(*walk) error
}

// guides holds the guide of each command, or group of commands, by its path.
var guides = map[string]*guide{}

func (s *session) guideFor(line commandLine) *guide {
	if line.help || s.guided || s.step != nil || !s.canAsk() {
		return nil
	}
	return guides[line.path]
}

// isNeeded never puts questions to a script that happens to have a terminal.
func (g *guide) isNeeded(s *session) bool {
	return g.like != nil || (!s.has("yes") && !s.wantsJSON() && g.missing(s))
}

// command returns a stand-in for a group, which takes the flags of the commands that it leads to.
func (g *guide) command(path string) *command {
	c := &command{path: path}
	shared := c.allFlags()
	for _, like := range g.like {
		for _, flag := range findCommand(like).allFlags() {
			if !slices.ContainsFunc(append(flag.aliases, flag.name), func(name string) bool { return findFlag(slices.Concat(shared, c.flags), name) != nil }) {
				c.flags = append(c.flags, flag)
			}
		}
	}
	return c
}

// walk is a walk-through in progress. Its answers go into the session's flags.
// It keeps the first error, after which it asks nothing more.
type walk struct {
	*session
	err error
}

func (s *session) walkThrough(g *guide) error {
	s.guided = true
	return g.walk(&walk{session: s})
}

// look reads the cluster for a pick-list. After an error it returns an empty one.
func (w *walk) look(scope ops.Scope) *ops.Snapshot {
	if w.err == nil {
		var snapshot *ops.Snapshot
		if snapshot, w.err = w.observe(scope); w.err == nil {
			return snapshot
		}
	}
	return &ops.Snapshot{}
}

func (w *walk) hasAny(flags ...string) bool { return slices.ContainsFunc(flags, w.has) }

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
func (w *walk) pickSome(flag, question string, choices []choice) {
	if w.err == nil && len(choices) == 0 {
		w.err = plans.Invalid("the cluster has nothing to choose for --%s", flag)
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
	for _, at := range picked {
		w.given[flag] = append(w.given[flag], choices[at].value)
	}
}

// typeIn asks until the answer parses. An empty one takes the fallback.
func typeIn[T any](w *walk, question, fallback string, parse func(string) (T, error)) string {
	if w.err != nil {
		return ""
	}
	valid := survey.WithValidator(func(answer any) error {
		_, err := parse(strings.TrimSpace(answer.(string)))
		return err
	})
	var answer string
	answer, w.err = ask[string](w.session, &survey.Input{Message: question, Default: fallback}, valid)
	return strings.TrimSpace(answer)
}

// fill asks for a flag's value, unless it has one already.
func fill[T any](w *walk, flag, question, fallback string, parse func(string) (T, error)) {
	if _, inherited := w.inherited[flag]; !w.has(flag) && !inherited {
		if answer := typeIn(w, question, fallback, parse); answer != "" {
			w.given[flag] = []string{answer}
		}
	}
}

func anything(text string) (string, error) { return text, nil }

func something(text string) (string, error) {
	if text == "" {
		return "", plans.Invalid("this needs an answer")
	}
	return text, nil
}

// line returns a command with those of the gathered flags that it takes, but for the cluster's.
func (w *walk) line(path string, without ...string) []string {
	words := strings.Fields(path)
	for _, flag := range findCommand(path).allFlags() {
		values, given := w.given[flag.name]
		if !given || slices.Contains(without, flag.name) || findFlag(targetFlags, flag.name) != nil {
			continue
		}
		if flag.kind == switchFlag {
			words = append(words, "--"+flag.name)
		}
		if slices.Contains([]string{"broker", "brokers", "drain", "topics"}, flag.name) {
			values = []string{strings.Join(values, ",")}
		}
		for _, value := range values {
			words = append(words, "--"+flag.name, value)
		}
	}
	return words
}

// finish runs a command with what has been gathered, and then shows the line that does the same.
func (w *walk) finish(path string, arguments ...string) error {
	if w.err != nil {
		return w.err
	}
	words := append(w.line(path), arguments...)
	equivalent := words
	if c := findCommand(path); c.plan != nil && !c.executes && !w.has("execute") && !w.has("dry-run") {
		equivalent = append(slices.Clone(words), "--execute")
	}
	shown := w.suggest(equivalent...)
	w.words = slices.Concat(words, w.targetWords())
	w.log.Blank()
	err := w.dispatch(w.words, w.runCommand)
	if path != "runs resume" { // there is no next time for a run
		w.showEquivalent(shown)
	}
	return err
}

func (w *walk) showEquivalent(lines ...string) {
	w.log.Blank()
	w.log.Linef("%s", screen.Dim.Of("Next time, without the questions:"))
	for _, line := range lines {
		w.log.Linef("  %s", line)
	}
}

// offer follows a guided dry run, and reports whether to go on to the consent.
func (s *session) offer(run *engine.Run, review engine.Review) (execute bool, err error) {
	w := &walk{session: s}
	s.log.Blank()
	switch w.pick("Nothing has changed yet. What now?", choice{"quit", "Quit"}, choice{"execute", "Execute"}, choice{"save", "Save the plan, to apply later"}) {
	case "execute":
		return w.err == nil, w.err
	case "save":
		if path := typeIn(w, "File:", "plan.json", newFile); w.err == nil {
			return false, s.savePlan(path, run, review)
		}
	}
	return false, w.err
}

func newFile(path string) (string, error) {
	if _, err := os.Lstat(path); err == nil {
		return "", plans.Invalid("%s exists; choose another name", path)
	}
	_, err := os.Stat(filepath.Dir(path))
	return path, err
}
