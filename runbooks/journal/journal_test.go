package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/txtar"

	"kops/plans"
	"kops/runbooks/engine"
)

var fractionNote = engine.DefineNote[*float64]("fraction")

// decodeNothing stands in for the catalogue, since a store only passes a procedure on.
func decodeNothing(kind engine.Kind, _ jsontext.Value) (engine.Procedure, error) {
	if kind != "exec" {
		return nil, fmt.Errorf("this kops has no procedure called %q", kind)
	}
	return nil, nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// releasedJournals returns the journal of each kind of procedure, as version 1 wrote it.
func releasedJournals(t testing.TB) [][]byte {
	paths, err := filepath.Glob("../testdata/v1/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("there are no samples: %v", err)
	}
	var journals [][]byte
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		check(t, err)
		for _, file := range archive.Files {
			if file.Name == "finished.jsonl" {
				journals = append(journals, file.Data)
			}
		}
	}
	return journals
}

// A failure here means that operators' journals would no longer open whole. Mend the code, never a sample.
func TestVersion1LinesLoseNothing(t *testing.T) {
	canonical := func(line []byte) jsontext.Value {
		value := jsontext.Value(append(slices.Clone(line[:len(line)-1-sumLength]), '}'))
		check(t, value.Canonicalize(jsontext.CanonicalizeRawInts(false)))
		return value
	}
	for _, text := range releasedJournals(t) {
		events, _, err := readJournal(bytes.NewReader(text))
		check(t, err)
		for i, stored := range slices.Collect(bytes.Lines(text)) {
			var line bytes.Buffer
			check(t, encodeLine(&line, i+1, events[i]))
			if got, want := canonical(line.Bytes()), canonical(stored); !bytes.Equal(got, want) {
				t.Fatalf("it reads as\n%s\nand is stored as\n%s", got, want)
			}
		}
	}
}

// shortJournal has escapes, a fraction, a null and characters of several bytes for a cut to fall in.
func shortJournal(t testing.TB) (lines [][]byte) {
	var text bytes.Buffer
	for i, event := range []engine.Event{
		{Type: engine.EventStarted, Header: &engine.Header{ID: "run", Kind: "exec", Title: "naïve \"🔥\"\n\x01", Rescue: true}},
		{Type: engine.EventPlan, Plan: []byte(`{"hooks":{}}`)},
		{Type: engine.EventNotes, Notes: []engine.Note{fractionNote.New(new(-1.5e-9)), fractionNote.For("b").New(nil)}},
		{Type: engine.EventEnded, Ending: &engine.Ending{State: engine.Paused, Reason: "a hook said \xff"}},
	} {
		check(t, encodeLine(&text, i+1, event))
	}
	return slices.Collect(bytes.Lines(text.Bytes()))
}

// resealed gives each line a true checksum, as if kops had written it.
func resealed(text []byte) (sealed []byte) {
	for line := range bytes.Lines(text) {
		body, _, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(`,"sum":`))
		sealed = slices.Concat(sealed, body, sumOf(body), []byte("\n"))
	}
	return sealed
}

func storeWith(t *testing.T, journal []byte) Store {
	store := Store{Dir: t.TempDir(), Decode: decodeNothing}
	check(t, os.MkdirAll(store.RunDir("run"), 0o700))
	check(t, os.WriteFile(store.JournalPath("run"), journal, 0o600))
	return store
}

func TestATornLastLineIsPassedOver(t *testing.T) {
	whole := slices.Concat(shortJournal(t)...)
	for cut := range len(whole) + 1 {
		for _, fill := range []string{"", "\x00\x00\x00"} {
			torn := append(slices.Clone(whole[:cut]), fill...)
			events, wholeBytes, err := readJournal(bytes.NewReader(torn))
			if err != nil || len(events) != bytes.Count(torn, []byte("\n")) || int(wholeBytes) != bytes.LastIndexByte(torn, '\n')+1 {
				t.Fatalf("%q gives %d events in %d bytes, and error %v", torn, len(events), wholeBytes, err)
			}
		}
	}
}

func TestOpeningMendsATornLine(t *testing.T) {
	lines := shortJournal(t)
	store := storeWith(t, slices.Concat(lines[0], lines[1], lines[2], lines[3][:len(lines[3])-1]))
	if runs, err := store.List(); err != nil || runs[0].State != engine.Crashed {
		t.Fatalf("an ending that was torn is listed as %+v (%v)", runs, err)
	}
	run, err := store.Open("run")
	check(t, err)
	defer run.Close()
	check(t, run.Journal.Append(engine.Event{Type: engine.EventEnded, Ending: &engine.Ending{State: engine.Done}}))
	if run, err = store.Read("run"); err != nil || len(run.Events) != 4 || !run.IsClosed() {
		t.Fatalf("it reads back as %+v (%v)", run, err)
	}
}

func TestAnyFlippedBitIsRefused(t *testing.T) {
	whole := slices.Concat(shortJournal(t)...)
	for bit := range 8 * len(whole) {
		damaged := slices.Clone(whole)
		damaged[bit/8] ^= 1 << (bit % 8)
		want := fmt.Sprintf("line %d: ", bytes.Count(whole[:bit/8], []byte("\n"))+1)
		if _, _, err := readJournal(bytes.NewReader(damaged)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Fatalf("%q gives error %v, want one about %s", damaged, err, want)
		}
	}
}

func TestDamageIsRefusedByName(t *testing.T) {
	l := shortJournal(t)
	edited := func(old, replacement string) []byte {
		return bytes.Replace(slices.Concat(l...), []byte(old), []byte(replacement), 1)
	}
	for want, journal := range map[string][]byte{
		"line 4: its checksum does not match":                     edited("paused", "done"),
		"line 3: it is numbered 4, so lines are missing":          slices.Concat(l[0], l[1], l[3]),
		"line 3: it is numbered 2":                                slices.Concat(l[0], l[1], l[1], l[2], l[3]),
		"line 2: it is numbered 3":                                slices.Concat(l[0], l[2], l[1], l[3]),
		"line 1: it does not begin a run":                         slices.Concat(l[1], l[2], l[3]),
		"line 3: its checksum does not match":                     slices.Concat(l[0], l[1], l[2][:20], l[3]),
		"line 5: it has no end":                                   slices.Concat(l[0], l[1], l[2], l[3], []byte("a note")),
		"line 1: it has version 2, and this kops reads version 1": edited(`"version":1`, `"version":2,"new":true`),
		`line 3: this kops has no event called "later"`:           resealed(edited(`"type":"notes"`, `"type":"later"`)),
		"line 3: its approved event is incomplete":                resealed(edited(`"type":"notes"`, `"type":"approved"`)),
		`line 2: this kops has no procedure called "later"`:       resealed(edited(`"exec"`, `"later"`)),
		`line 3: this kops has no note called "later"`:            resealed(edited(`"fraction"`, `"later"`)),
		`line 3: its note "fraction" cannot be read`:              resealed(edited(`-1.5e-9`, `"much"`)),
		"it ends before the plan, so the run never acted":         slices.Concat(l[0], l[1][:20]),
	} {
		store := storeWith(t, journal)
		_, err := store.Open("run")
		if _, isInput := errors.AsType[plans.InputError](err); !isInput || !strings.Contains(err.Error(), store.JournalPath("run")+": "+want) {
			t.Errorf("got error %v, want %s", err, want)
		}
		if after, _ := os.ReadFile(store.JournalPath("run")); !bytes.Equal(after, journal) {
			t.Errorf("%s: the journal was changed", want)
		}
	}
}

func TestNothingIsWrittenAfterAFailedWrite(t *testing.T) {
	path := storeWith(t, nil).JournalPath("run")
	readOnly, err := os.Open(path)
	check(t, err)
	defer readOnly.Close()
	journal := &fileJournal{file: readOnly}
	failure := journal.Append(engine.Event{Type: engine.EventStepDone})
	journal.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	defer journal.file.Close()
	if err := journal.Append(engine.Event{Type: engine.EventStepDone}); failure == nil || !errors.Is(err, failure) {
		t.Fatalf("after error %v, the next write gave %v", failure, err)
	}
}

// FuzzJournal also tries each input with true checksums, or it would never get past them.
func FuzzJournal(f *testing.F) {
	f.Add(slices.Concat(shortJournal(f)...))
	for _, text := range releasedJournals(f) {
		f.Add(text)
	}
	rewrite := func(t *testing.T, events []engine.Event) []byte {
		var text bytes.Buffer
		for i, event := range events {
			check(t, encodeLine(&text, i+1, event))
		}
		return text.Bytes()
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, text := range [][]byte{text, resealed(text)} {
			events, wholeBytes, err := readJournal(bytes.NewReader(text))
			if err != nil {
				continue
			}
			if len(events) != bytes.Count(text, []byte("\n")) || int(wholeBytes) != bytes.LastIndexByte(text, '\n')+1 {
				t.Fatalf("%d events in %d bytes were read", len(events), wholeBytes)
			}
			_, _ = engine.LoadRun(events, decodeNothing) // must not panic
			once := rewrite(t, events)
			if events, _, err = readJournal(bytes.NewReader(once)); err != nil || !bytes.Equal(rewrite(t, events), once) {
				t.Fatalf("%s does not read back (%v)", once, err)
			}
		}
	})
}
