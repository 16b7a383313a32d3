// Package view draws results for people, and holds the shapes that they have in JSON.
// It is given a printer and a value. It reads no cluster and no file, and changes nothing.
package view

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
)

// Page is a printer, with what every view must know of the command that it is for.
type Page struct {
	*screen.Printer
	// Cluster names the cluster, and Simulated says whether it is only a file.
	Cluster   string
	Simulated bool
	// Suggest returns a command line for the same cluster, safe to paste into a shell.
	Suggest func(words ...string) string
}

// How much of a long list is shown without --verbose.
const (
	rowsShown      = 15
	brokersShown   = 30
	positionsShown = 50
	groupsShown    = 10
)

var jsonOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// JSON writes a value on one line. It panics only on a type that has no JSON form, which is a mistake in kops.
func JSON[T any](value T) jsontext.Value {
	raw, err := json.Marshal(value, jsonOptions)
	if err != nil {
		panic(err)
	}
	return raw
}

// OrDash stands in for an empty cell.
func OrDash(text string) string { return cmp.Or(text, "-") }

// showMoment writes a time to the second, in its own zone.
func showMoment(at time.Time) string { return plans.ShowTime(at.Truncate(time.Second)) }

func ifRead(figure *int64, format func(int64) string) string {
	if figure == nil {
		return "?"
	}
	return format(*figure)
}
func (p Page) showActions(actions []ops.Action) {
	for action := range screen.First(p.Printer, rowsShown, "  ", actions) {
		p.Wrapf("  %s", action)
	}
}
func (p Page) showNotes(notes []string) {
	for _, note := range notes {
		p.Wrapf("  Note: %s", note)
	}
}
