package runbooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

// WindowSteps carries out the commands of a window's steps, which only the caller can parse. Each is given an
// Operator of its own, and uses it as the command would by itself: Review, or Resume if the step has a RunID.
type WindowSteps interface {
	// Rehearse takes a step as far as its review, on an Operator whose cluster is a copy. It writes no file that the step names.
	Rehearse(ctx context.Context, operator *Operator, window plans.Window, step StepState) (RehearsedStep, error)
	// Perform takes a step to its end.
	Perform(ctx context.Context, operator *Operator, window plans.Window, step StepState) engine.Ending
}

// RehearsedStep is what the rehearsal of one step's command gave.
type RehearsedStep struct {
	// Change is nil for a command that only reads, which may have Findings instead.
	Change   *Change
	Findings []ops.Finding
	// Confirms holds the irreversible changes that the command itself confirms.
	Confirms []string
}

// windowStep is what a window gives to the Operator of one of its steps. Its methods take nil for a run that is no step.
type windowStep struct {
	place engine.StepOf

	// simulation is set during the rehearsal. It is the one copy of the cluster that all the steps act on.
	simulation ops.Simulation
	// healed waives what may have cleared by the time that the step runs.
	healed []engine.Waiver

	// approved is set once the window runs. Its waivers replace the step's own, having been narrowed to their subjects.
	approved  *Options
	confirmed []string
}

func (o *Operator) forStep(window *engine.Run, state StepState) *Operator {
	operator := *o
	operator.step = &windowStep{place: engine.StepOf{Window: window.Header.ID, Number: state.Number, Command: state.Command()}}
	return &operator
}

func (w *windowStep) isRehearsal() bool { return w != nil && w.simulation != nil }

func (w *windowStep) amend(options Options) Options {
	if w == nil || w.approved == nil {
		return options
	}
	options.Waivers, options.Until = w.approved.Waivers, w.approved.Until
	options.StallTimeout = cmp.Or(options.StallTimeout, w.approved.StallTimeout)
	options.Gate = cmp.Or(options.Gate, w.approved.Gate)
	return options
}

func (w *windowStep) withHealed(waivers []engine.Waiver) []engine.Waiver {
	if w == nil {
		return waivers
	}
	return slices.Concat(waivers, w.healed)
}

// PlaceInWindow adds a step's place in the window's file to a mistake in it.
func PlaceInWindow(window plans.Window, step StepState, err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%s:%d: step %d: %w", filepath.Base(window.File), step.Line, step.Number, err)
}
