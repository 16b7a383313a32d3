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
	"kops/runbooks/engine"
	"kops/runbooks/groups"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
	"kops/runbooks/settings"
	"kops/runbooks/topics"
)

var addSamples = flag.Bool("add-samples", false, "write the sample in testdata/v1 of each kind of procedure that has none")

// recipe makes the sample of a kind of procedure.
type recipe struct {
	seed *ops.Snapshot
	plan func(*bench) engine.Procedure
}

func recipes(t *testing.T) map[engine.Kind]recipe {
	four, five, racks := parseCluster(t, fourBrokers), parseCluster(t, fiveBrokers), parseCluster(t, threeRacks)
	moving := func(b *bench) []ops.Move {
		run := b.newRun(expansion())
		b.drive(b.interruptAfter(10*time.Second), run, engine.Interrupted)
		return replicas.AttemptedMoves(run.History())
	}
	return map[engine.Kind]recipe{
		replicas.KindReassign: {four, func(*bench) engine.Procedure { return expansion() }},
		replicas.KindCancel: {four, func(b *bench) engine.Procedure {
			known := moving(b)
			return replicas.PlanCancel(b.look(), ops.MovesInProgress(b.look()), known)
		}},
		replicas.KindThrottle: {four, func(b *bench) engine.Procedure { return replicas.PlanClear(b.look(), nil, nil) }},
		KindUndo: {five, func(b *bench) engine.Procedure {
			return b.undo(b.run(b.planDecommission("4", nodes.Decommission{DrainOnly: true}))).Procedure
		}},
		nodes.KindDecommission: {five, func(b *bench) engine.Procedure { return b.planDecommission("4", nodes.Decommission{Hooks: stopHook}) }},
		replicas.KindElectLeaders: {five, func(b *bench) engine.Procedure {
			plan, _ := replicas.PlanElections(b.look(), func(ops.TopicPartition) bool { return true }, ids("4,5"))
			return plan
		}},
		nodes.KindRestart: {racks, func(b *bench) engine.Procedure {
			plan := b.planRestart(upgradeHooks, "1,2", false)
			plan.Upgrade = &nodes.Upgrade{Version: "4.3"}
			return plan
		}},
		nodes.KindFinalize: {racks, func(b *bench) engine.Procedure {
			b.run(b.planRoll(nodes.Upgrade{Version: "4.3"}, upgradeHooks, nil))
			plan, _ := nodes.PlanFinalize(b.look(), ops.Release{Major: 4, Minor: 3}, map[string]int16{"group.version": 1})
			return plan
		}},
		settings.KindConfigure: {parseCluster(t, weekOfOrders), func(b *bench) engine.Procedure {
			return withRecords(b).plan(48*time.Hour, ordersTopic, "retention.ms=2d", "segment.ms=1h")
		}},
		groups.KindResetOffsets: {withBilling(t), func(b *bench) engine.Procedure { return b.planReset(offsets.ShiftBy, -100) }},
		topics.KindNewTopic:     {four, func(*bench) engine.Procedure { return newTopic("payments", 2, 3, ops.Configs{ops.MinISRKey: "2"}) }},
		topics.KindGrowTopic:    {four, func(*bench) engine.Procedure { return growOrders(4, unkeyed) }},
		topics.KindReplay: {four, func(b *bench) engine.Procedure {
			_, office := newPostOffice(b.t)
			return office.plan(b, deadletter.Request{Rate: 200})
		}},
		KindExec: {four, func(*bench) engine.Procedure { return Exec{Hooks: hooksNamed(ops.HookExec)} }},
		KindWindow: {four, func(*bench) engine.Procedure {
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
	play := func(f *fuse) (*bench, *engine.Run) {
		b := sampleBench(t, procedure.Kind(), planned)
		run := b.newRun(procedure)
		b.engine.Cluster = crashingCluster{b.engine.Cluster, f, func(ops.Action) {}}
		crashes(func() { b.finish(run, func(run *engine.Run) { run.Journal = crashingJournal{run.Journal, f} }) })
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
		text, err := os.ReadFile(b.store.JournalPath(summary.ID))
		add(filepath.Join("runs", summary.ID, "journal.jsonl"), text, err)
	}
	b.finish(b.reopen(run), func(*engine.Run) {})
	text, err := os.ReadFile(b.store.JournalPath(run.Header.ID))
	add("finished.jsonl", text, err)
	return archive
}
