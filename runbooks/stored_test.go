package runbooks

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/txtar"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
	"kops/runbooks/topics"
)

var sampleTime = time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)

func samplePath(kind engine.Kind) string {
	return filepath.Join("testdata", "v1", string(kind)+".txtar")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample holds the files that version 1 wrote for one kind of procedure, by name.
type sample map[string][]byte

func readSample(t testing.TB, kind engine.Kind) sample {
	t.Helper()
	archive, err := txtar.ParseFile(samplePath(kind))
	if err != nil {
		t.Fatalf("%v; give %s a recipe, and run: go test ./runbooks -run TestAddSamples -add-samples", err, kind)
	}
	files := sample{}
	for _, file := range archive.Files {
		files[file.Name] = file.Data
	}
	return files
}

func everyKind() []engine.Kind {
	var kinds []engine.Kind
	for _, procedure := range Catalogue() {
		kinds = append(kinds, procedure.Kind())
	}
	return kinds
}

func sampleBench(t *testing.T, kind engine.Kind, cluster string) *bench {
	seed := parseCluster(t, cluster)
	seed.Time = sampleTime
	b := newBench(t, seed)
	if kind == topics.KindReplay {
		_, office := newPostOffice(t)
		office.Cluster, b.engine.Cluster = b.Cluster, office
	}
	return b
}

// finish takes a run of any kind to its end. wrap sees it first, and each step's run in a window.
func (b *bench) finish(run *engine.Run, wrap func(*engine.Run)) {
	b.t.Helper()
	if run.Header.Kind == KindWindow {
		b.runWindow(run, wrap)
		return
	}
	wrap(run)
	b.drive(b.t.Context(), run, engine.Done)
}

func wantSameJSON(t testing.TB, got, want jsontext.Value) {
	t.Helper()
	got, want = got.Clone(), want.Clone()
	if got.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil ||
		want.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil || !bytes.Equal(got, want) {
		t.Fatalf("it reads as\n%s\nand is stored as\n%s", got, want)
	}
}

func wantWhole(t testing.TB, procedure engine.Procedure, stored jsontext.Value) {
	t.Helper()
	again, err := json.Marshal(procedure)
	must(t, err)
	wantSameJSON(t, again, stored)
}

// A failure in these tests means that operators' files would no longer open. Mend the code, never a sample.
func TestVersion1OpensWhole(t *testing.T) {
	for _, kind := range everyKind() {
		t.Run(string(kind), func(t *testing.T) {
			files := readSample(t, kind)
			saved, procedure, err := ParsePlan("plan.json", files["plan.json"])
			must(t, err)
			wantWhole(t, procedure, saved.Plan)
			again, err := json.Marshal(saved)
			must(t, err)
			wantSameJSON(t, again, files["plan.json"])

			store := NewStore(t.TempDir())
			must(t, os.MkdirAll(store.RunDir("run"), 0o700))
			must(t, os.WriteFile(store.JournalPath("run"), files["finished.jsonl"], 0o600))
			run, err := store.Read("run")
			must(t, err)
			wantWhole(t, run.Procedure, run.Events[1].Plan)
			if run.Procedure.Kind() != kind || procedure.Kind() != kind || !run.IsClosed() {
				t.Fatalf("the sample is of a %s plan, and of a %s run that ended %+v", procedure.Kind(), run.Procedure.Kind(), run.History().Ending())
			}
			for _, event := range run.Events {
				id := event.Step
				if event.Type == engine.EventStep && kind != KindWindow &&
					!slices.ContainsFunc(run.Steps(), func(step engine.Step) bool { return step.ID == id }) {
					t.Errorf("there is no longer a step %q, so a resume would do its work again", id)
				}
			}
		})
	}
}

func TestVersion1Resumes(t *testing.T) {
	for _, kind := range everyKind() {
		t.Run(string(kind), func(t *testing.T) {
			files := readSample(t, kind)
			_, procedure, err := ParsePlan("plan.json", files["plan.json"])
			must(t, err)
			calm := sampleBench(t, kind, string(files["before.json"]))
			calm.finish(calm.newRun(procedure), func(*engine.Run) {})

			b := sampleBench(t, kind, string(files["crashed.json"]))
			for name, text := range files {
				path := filepath.Join(b.store.Dir, name)
				must(t, os.MkdirAll(filepath.Dir(path), 0o700))
				must(t, os.WriteFile(path, text, 0o600))
			}
			runs, err := b.store.List()
			must(t, err)
			i := slices.IndexFunc(runs, func(run journal.Summary) bool { return run.Kind == kind && run.State == engine.Crashed })
			if i < 0 {
				t.Fatalf("no run has crashed among %+v", runs)
			}
			b.finish(b.reopen(&engine.Run{Header: runs[i].Header, Close: func() {}}), func(*engine.Run) {})
			b.wantState(calm.state())
			if before, after := calm.disruptions(), b.disruptions(); after > before {
				t.Errorf("it took %d disruptive actions in all, and an undisturbed run takes %d", after, before)
			}
		})
	}
}

// disruptions counts what the journals show to have been applied, but for config changes, which are harmless twice.
func (b *bench) disruptions() (count int) {
	runs, err := b.store.List()
	must(b.t, err)
	for _, summary := range runs {
		run, err := b.store.Read(summary.ID)
		must(b.t, err)
		for _, attempt := range run.History().Changes() {
			for ; attempt != nil; attempt = attempt.Previous {
				if attempt.Outcome == ops.Applied && attempt.Action.Kind() != ops.KindSetConfig {
					count++
				}
			}
		}
	}
	return count
}
