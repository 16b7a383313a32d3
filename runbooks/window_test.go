package runbooks

import (
	"testing"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

// runWindow has each step run a command that shows by its count how often it ran.
func (b *bench) runWindow(run *engine.Run, wrap func(*engine.Run)) {
	window := WindowOf(run)
	runs, _ := b.store.List()
	states, err := WindowStates(run, window.Window, runs, func(string) bool { return true })
	if err != nil {
		b.t.Fatal(err)
	}
	wrap(run)
	ending, err := b.engine.ExecuteSequence(b.t.Context(), run, engine.Approval{}, window.SequenceOf(states, func(state StepState) engine.Ending {
		step := b.newRun(Exec{Hooks: engine.Hooks{Commands: map[ops.HookName]string{ops.HookExec: state.Exec}}})
		step.Header.Step = &engine.StepOf{Window: run.Header.ID, Number: state.Number, Command: state.Command()}
		if state.RunID != "" {
			step = b.reopen(&engine.Run{Header: engine.Header{ID: state.RunID}, Close: func() {}})
		}
		defer func() { step.Close() }()
		wrap(step)
		return b.drive(b.t.Context(), step, engine.Done)
	}))
	if err != nil || ending.State != engine.Done {
		b.t.Fatalf("the window ended %+v (%v)", ending, err)
	}
}

func TestAWindowSurvivesACrashAnywhere(t *testing.T) {
	window := Window{Window: plans.Window{Name: "w", Steps: []plans.WindowStep{{Exec: "first"}, {Exec: "second"}}}}
	for point, crashed := 1, true; crashed; point++ {
		b, fuse, ran := newBench(t, parseCluster(t, fourBrokers)), &fuse{left: point}, ""
		b.engine.Cluster = crashingCluster{b.Cluster, fuse, func(action ops.Action) { ran += action.(ops.RunHook).Command + " " }}
		wrap := func(run *engine.Run) { run.Journal = crashingJournal{run.Journal, fuse} }
		run := b.newRun(window)
		if crashed = crashes(func() { b.runWindow(run, wrap) }); crashed {
			if runs, _ := b.store.List(); hasRun(runs, run.Header.ID) {
				run = b.reopen(run)
			} else {
				run = b.newRun(window)
			}
			b.runWindow(run, wrap)
		}
		if ran != "first second " {
			t.Fatalf("with a crash at point %d, it ran: %s", point, ran)
		}
	}
}
