package runbooks

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"kops/plans"
)

// shortJournal has escapes, a fraction, a null and characters of several bytes for a cut to fall in.
func shortJournal(t testing.TB) (lines [][]byte) {
	var text bytes.Buffer
	for i, event := range []Event{
		{Type: EventStarted, Header: &Header{ID: "run", Kind: KindExec, Title: "naïve \"🔥\"\n\x01", Rescue: true}},
		{Type: EventPlan, Plan: []byte(`{"hooks":{}}`)},
		{Type: EventNotes, Notes: []Note{NewNote("a", -1.5e-9), NewNote[*int]("b", nil)}},
		{Type: EventEnded, Ending: &Ending{State: Paused, Reason: "a hook said \xff"}},
	} {
		must(t, encodeLine(&text, i+1, event))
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
	store := Store{Dir: t.TempDir()}
	must(t, os.MkdirAll(store.RunDir("run"), 0o700))
	must(t, os.WriteFile(store.journalPath("run"), journal, 0o600))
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
	if runs, err := store.List(); err != nil || runs[0].State != Crashed {
		t.Fatalf("an ending that was torn is listed as %+v (%v)", runs, err)
	}
	run, err := store.Open("run")
	must(t, err)
	defer run.Close()
	must(t, run.record(Event{Type: EventEnded, Ending: &Ending{State: Done}}))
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
		"it ends before the plan, so the run never acted":         slices.Concat(l[0], l[1][:20]),
	} {
		store := storeWith(t, journal)
		_, err := store.Open("run")
		if _, isInput := errors.AsType[plans.InputError](err); !isInput || !strings.Contains(err.Error(), store.journalPath("run")+": "+want) {
			t.Errorf("got error %v, want %s", err, want)
		}
		if after, _ := os.ReadFile(store.journalPath("run")); !bytes.Equal(after, journal) {
			t.Errorf("%s: the journal was changed", want)
		}
	}
}

func TestNothingIsWrittenAfterAFailedWrite(t *testing.T) {
	path := storeWith(t, nil).journalPath("run")
	readOnly, err := os.Open(path)
	must(t, err)
	defer readOnly.Close()
	journal := &fileJournal{file: readOnly}
	failure := journal.append(Event{Type: EventStepDone})
	journal.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer journal.file.Close()
	if err := journal.append(Event{Type: EventStepDone}); failure == nil || !errors.Is(err, failure) {
		t.Fatalf("after error %v, the next write gave %v", failure, err)
	}
}

// FuzzJournal also tries each input with true checksums, or it would never get past them.
func FuzzJournal(f *testing.F) {
	f.Add(slices.Concat(shortJournal(f)...))
	for _, kind := range []Kind{KindExec, KindResetOffsets, KindThrottle} {
		f.Add(readSample(f, kind)["finished.jsonl"])
	}
	rewrite := func(t *testing.T, events []Event) []byte {
		var text bytes.Buffer
		for i, event := range events {
			must(t, encodeLine(&text, i+1, event))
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
			_, _ = runOf(events) // must not panic
			once := rewrite(t, events)
			if events, _, err = readJournal(bytes.NewReader(once)); err != nil || !bytes.Equal(rewrite(t, events), once) {
				t.Fatalf("%s does not read back (%v)", once, err)
			}
		}
	})
}
