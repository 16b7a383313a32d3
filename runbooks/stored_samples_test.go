package runbooks

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"kops/ops"
	"kops/plans"
	"kops/plans/deadletter"
	"kops/plans/offsets"
)

var addSamples = flag.Bool("add-samples", false, "write the sample in testdata/v1 of each kind of procedure that has none")

// recipe makes the sample of a kind of procedure.
type recipe struct {
	seed *ops.Snapshot
	plan func(*bench) Procedure
}

func recipes(t *testing.T) map[Kind]recipe {
	four, five, racks := parseCluster(t, fourBrokers), parseCluster(t, fiveBrokers), parseCluster(t, threeRacks)
	moving := func(b *bench) []ops.Move {
		run := b.newRun(expansion())
		b.drive(b.interruptAfter(10*time.Second), run, Interrupted)
		return AttemptedMoves(run.History())
	}
	return map[Kind]recipe{
		KindReassign: {four, func(*bench) Procedure { return expansion() }},
		KindCancel: {four, func(b *bench) Procedure {
			known := moving(b)
			return PlanCancel(b.look(), ops.MovesInProgress(b.look()), known)
		}},
		KindThrottle: {four, func(b *bench) Procedure { return PlanClear(b.look(), nil, nil) }},
		KindUndo: {five, func(b *bench) Procedure {
			return b.undo(b.run(b.planDecommission("4", Decommission{DrainOnly: true}))).Procedure
		}},
		KindDecommission: {five, func(b *bench) Procedure { return b.planDecommission("4", Decommission{Hooks: stopHook}) }},
		KindElectLeaders: {five, func(b *bench) Procedure {
			plan, _ := PlanElections(b.look(), func(ops.TopicPartition) bool { return true }, ids("4,5"))
			return plan
		}},
		KindRestart: {racks, func(b *bench) Procedure {
			plan := b.planRestart(upgradeHooks, "1,2", false)
			plan.Upgrade = &Upgrade{Version: "4.3"}
			return plan
		}},
		KindFinalize: {racks, func(b *bench) Procedure {
			b.run(b.planRoll(Upgrade{Version: "4.3"}, upgradeHooks, nil))
			plan, _ := PlanFinalize(b.look(), ops.Release{Major: 4, Minor: 3}, map[string]int16{"group.version": 1})
			return plan
		}},
		KindConfigure: {parseCluster(t, weekOfOrders), func(b *bench) Procedure {
			return withRecords(b).plan(48*time.Hour, ordersTopic, "retention.ms=2d", "segment.ms=1h")
		}},
		KindResetOffsets: {withBilling(t), func(b *bench) Procedure { return b.planReset(offsets.ShiftBy, -100) }},
		KindNewTopic:     {four, func(*bench) Procedure { return newTopic("payments", 2, 3, ops.Configs{ops.MinISRKey: "2"}) }},
		KindGrowTopic:    {four, func(*bench) Procedure { return growOrders(4, unkeyed) }},
		KindReplay: {four, func(b *bench) Procedure {
			_, office := newPostOffice(b.t)
			return office.plan(b, deadletter.Request{Rate: 200})
		}},
		KindExec: {four, func(*bench) Procedure { return Exec{Hooks: hooksNamed(ops.HookExec)} }},
		KindWindow: {four, func(*bench) Procedure {
			steps := []plans.WindowStep{{Name: "Pause billing", Exec: "./pause", TimeoutSeconds: 60, Line: 5}, {Exec: "./resume", Line: 8}}
			return Window{Window: plans.Window{Name: "Nightly", File: "/srv/kafka/nightly.yaml", LengthSeconds: 3600, Steps: steps}}
		}},
	}
}

// TestAddSamples never replaces a sample, since each stands for files that operators have.
func TestAddSamples(t *testing.T) {
	if !*addSamples {
		t.Skip("runs with -add-samples")
	}
	for kind, r := range recipes(t) {
		if _, err := os.Stat(samplePath(kind)); err != nil {
			t.Run(string(kind), func(t *testing.T) {
				r.seed.Time = sampleTime
				must(t, os.WriteFile(samplePath(kind), txtar.Format(r.record(t)), 0o644))
			})
		}
	}
}

func (r recipe) record(t *testing.T) *txtar.Archive {
	planning := newBench(t, r.seed)
	procedure := r.plan(planning)
	planned := planning.state()

	// The crash comes just over halfway, so a first pass counts the points.
	const plenty = 1 << 20
	play := func(f *fuse) (*bench, *Run) {
		b := sampleBench(t, procedure.Kind(), planned)
		run := b.newRun(procedure)
		b.engine.Cluster = crashingCluster{b.engine.Cluster, f, func(ops.Action) {}}
		crashes(func() { b.finish(run, func(run *Run) { run.journal = crashingJournal{run.journal, f} }) })
		return b, run
	}
	counting := &fuse{left: plenty}
	play(counting)
	b, run := play(&fuse{left: (plenty-counting.left)/2 + 1})

	archive := &txtar.Archive{Comment: []byte("Version 1 of a saved plan, of a run that crashed, and of its journal after a resume. Never edit this.\n")}
	add := func(name string, data []byte, err error) {
		must(t, err)
		archive.Files = append(archive.Files, txtar.File{Name: name, Data: data})
	}
	add("before.json", []byte(planned), nil)
	fresh := sampleBench(t, procedure.Kind(), planned)
	plan, err := EncodePlan(run, fresh.review(fresh.newRun(procedure)))
	add("plan.json", plan, err)
	add("crashed.json", []byte(b.state()), nil)
	runs, err := b.store.List()
	must(t, err)
	for _, summary := range runs {
		text, err := os.ReadFile(b.store.journalPath(summary.ID))
		add(filepath.Join("runs", summary.ID, journalName), text, err)
	}
	b.finish(b.reopen(run), func(*Run) {})
	text, err := os.ReadFile(b.store.journalPath(run.Header.ID))
	add("finished.jsonl", text, err)
	return archive
}
