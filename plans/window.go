package plans

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v3"
)

// MaxWindowSteps is the most steps that a window may have.
const MaxWindowSteps = 1000

// Window is a scripted maintenance window.
type Window struct {
	Name string `json:"name"`
	// File is absolute. Paths in the steps are relative to its folder.
	File      string    `json:"file"`
	ClusterID string    `json:"cluster_id,omitempty"`
	Start     time.Time `json:"start,omitzero"`
	End       time.Time `json:"end,omitzero"`
	// LengthSeconds is for a window that has no Start, and so ends this long after it is run.
	LengthSeconds int64        `json:"length_seconds,omitzero"`
	Steps         []WindowStep `json:"steps"`
}

// WindowStep has either Run or Exec.
type WindowStep struct {
	Name string `json:"name,omitempty"`
	// Run is a kops command line, split into words.
	Run []string `json:"run,omitempty"`
	// Exec is the operator's own command.
	Exec           string `json:"exec,omitempty"`
	TimeoutSeconds int64  `json:"timeout_seconds,omitzero"`
	Line           int    `json:"line"`
}

// Command returns what the step does, in a form that spacing and quoting do not change.
func (s WindowStep) Command() string {
	if s.Exec != "" {
		return "exec " + s.Exec
	}
	return shellquote.Join(s.Run...)
}

// Title returns the step's name, or else its command.
func (s WindowStep) Title() string { return cmp.Or(s.Name, s.Command()) }

// Dir returns the folder that the steps run in.
func (w Window) Dir() string { return filepath.Dir(w.File) }

// Key tells a window from the others on its cluster, whatever its steps are.
func (w Window) Key() string {
	if w.Start.IsZero() {
		return w.Name
	}
	return w.Name + " @ " + w.Start.UTC().Format(time.RFC3339)
}

// Closes returns the end of the window if it opens now, or the zero time if there is none.
func (w Window) Closes(now time.Time) time.Time {
	if w.LengthSeconds > 0 {
		return now.Add(time.Duration(w.LengthSeconds) * time.Second).UTC().Round(time.Second)
	}
	return w.End
}

// Nodes keep their lines, and their text as it was typed.
type windowFile struct {
	Version   string            `yaml:"version"`
	Name      string            `yaml:"name"`
	ClusterID string            `yaml:"cluster_id"`
	Start     yaml.Node         `yaml:"start"`
	End       yaml.Node         `yaml:"end"`
	Duration  yaml.Node         `yaml:"duration"`
	Steps     []*windowFileStep `yaml:"steps"`
}

type windowFileStep struct {
	Name    yaml.Node `yaml:"name"`
	Run     yaml.Node `yaml:"run"`
	Exec    yaml.Node `yaml:"exec"`
	Timeout yaml.Node `yaml:"timeout"`
}

// windowReader keeps the first mistake in a file.
type windowReader struct {
	path    string
	mistake error
}

func (r *windowReader) failf(line int, format string, args ...any) {
	r.mistake = cmp.Or(r.mistake, Invalid("%s:%d: %s", r.path, line, fmt.Sprintf(format, args...)))
}

func readNode[T any](r *windowReader, key string, node yaml.Node, parse func(string) (T, error)) (value T) {
	if node.IsZero() {
		return value
	}
	var text string
	if err := node.Decode(&text); err != nil || strings.TrimSpace(text) == "" {
		r.failf(node.Line, "%s must be text; put it in quotes if it has a bracket, or a colon and a space", key)
		return value
	}
	value, err := parse(strings.TrimSpace(text))
	if err != nil {
		r.failf(node.Line, "%s: %v", key, err)
	}
	return value
}

func asText(text string) (string, error) { return text, nil }

// ReadWindow reads a window file. It does not look into the steps' command lines, beyond splitting them.
func ReadWindow(path string) (Window, error) {
	var file windowFile
	if err := ReadYAML(path, &file); err != nil {
		return Window{}, err
	}
	absolute, err := filepath.Abs(path)
	switch {
	case err != nil:
		return Window{}, err
	case strings.TrimSpace(file.Name) == "":
		return Window{}, Invalid("%s has no name, which is how kops knows what it has already run", path)
	case len(file.Steps) == 0 || len(file.Steps) > MaxWindowSteps:
		return Window{}, Invalid("%s has %d steps, and needs from 1 to %d", path, len(file.Steps), MaxWindowSteps)
	}
	r := &windowReader{path: path}
	window := Window{Name: strings.TrimSpace(file.Name), File: absolute, ClusterID: file.ClusterID}
	r.readTimes(&window, file)
	for i, step := range file.Steps {
		if step == nil || (step.Name.IsZero() && step.Run.IsZero() && step.Exec.IsZero()) {
			return window, Invalid("%s: step %d is empty", path, i+1)
		}
		window.Steps = append(window.Steps, r.readStep(*step))
	}
	return window, r.mistake
}

func (r *windowReader) readTimes(window *Window, file windowFile) {
	window.Start, window.End = readNode(r, "start", file.Start, ParseTime), readNode(r, "end", file.End, ParseTime)
	length := readNode(r, "duration", file.Duration, ParseDuration)
	switch {
	case file.Duration.IsZero():
	case !file.End.IsZero():
		r.failf(file.Duration.Line, "there is an end and a duration; keep one")
	case length < time.Second:
		r.failf(file.Duration.Line, "the duration must be a second or more")
	case window.Start.IsZero():
		window.LengthSeconds = int64(length.Seconds())
	default:
		window.End = window.Start.Add(length)
	}
	if !file.End.IsZero() && !window.End.After(window.Start) {
		r.failf(file.End.Line, "the end, %s, is not after the start, %s", window.End.Format(time.RFC3339), window.Start.Format(time.RFC3339))
	}
}

func (r *windowReader) readStep(entry windowFileStep) WindowStep {
	step := WindowStep{
		Name: readNode(r, "name", entry.Name, asText), Run: readNode(r, "run", entry.Run, shellquote.Split), Exec: readNode(r, "exec", entry.Exec, asText),
		TimeoutSeconds: int64(readNode(r, "timeout", entry.Timeout, ParseDuration).Seconds()), Line: cmp.Or(entry.Run.Line, entry.Exec.Line, entry.Name.Line),
	}
	if len(step.Run) > 1 && step.Run[0] == "kops" {
		step.Run = step.Run[1:]
	}
	switch {
	case entry.Run.IsZero() == entry.Exec.IsZero():
		r.failf(step.Line, "a step needs either run or exec")
	case !entry.Timeout.IsZero() && (step.Exec == "" || step.TimeoutSeconds == 0):
		r.failf(entry.Timeout.Line, "timeout is for an exec step, and must be a second or more")
	}
	return step
}
