package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

const journalName = "journal.jsonl"

// Store keeps runs in a state directory, each in a folder of its own.
type Store struct {
	Dir    string
	Decode engine.Decoder
}

// Summary is a run as a list shows it.
type Summary struct {
	engine.Header
	State     engine.State `json:"state"`
	StartedAt time.Time    `json:"started_at"`
	// ActiveAt is when its journal was last written.
	ActiveAt time.Time `json:"active_at"`
	// UndoneBy is the id of the latest undo of it that was not aborted.
	UndoneBy string `json:"undone_by,omitempty"`
	// Damage says why the journal cannot be read.
	Damage string `json:"damage,omitempty"`
}

// RunDir returns the folder of a run.
func (s Store) RunDir(id string) string { return filepath.Join(s.Dir, "runs", id) }

// JournalPath returns the file that holds a run's events.
func (s Store) JournalPath(id string) string { return filepath.Join(s.RunDir(id), journalName) }

// NewRun returns a run whose journal is made when it is first written, so a refused run leaves none.
func (s Store) NewRun(procedure engine.Procedure, target engine.Target, operator string) *engine.Run {
	run := engine.NewRun(procedure, target, operator)
	run.Journal = &storedJournal{store: s, run: run}
	return run
}

// storedJournal is a run's journal file, with the lock that keeps a second process from driving the run.
type storedJournal struct {
	store Store
	run   *engine.Run
	*fileJournal
}

func (j *storedJournal) Append(events ...engine.Event) (err error) {
	id := j.run.Header.ID
	if j.fileJournal != nil {
		err = j.fileJournal.Append(events...)
	} else if err = j.create(events); err != nil {
		j.run.Close()
		_ = os.RemoveAll(j.store.RunDir(id)) // nothing was done, so there is nothing to keep
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		err = fmt.Errorf("%w; kops changes nothing that it cannot record, so make room there", err)
	}
	if err != nil {
		return fmt.Errorf("cannot write the journal %s: %w", j.store.JournalPath(id), err)
	}
	return nil
}

func (j *storedJournal) create(events []engine.Event) error {
	dir := j.store.RunDir(j.run.Header.ID)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	release, err := j.store.hold(j.run.Header.ID)
	if err != nil {
		return err
	}
	if err := j.open(release, 0, 0); err != nil {
		return err
	}
	if err := j.fileJournal.Append(events...); err != nil {
		return err
	}
	// The new names must be as durable as what they hold.
	return errors.Join(syncDir(dir), syncDir(filepath.Dir(dir)), syncDir(j.store.Dir))
}

func (j *storedJournal) open(release func(), lines int, wholeBytes int64) error {
	j.run.Close = release
	file, err := os.OpenFile(j.store.JournalPath(j.run.Header.ID), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	j.fileJournal = &fileJournal{file: file, lines: lines, durable: j.run.Header.Simulation == ""}
	j.run.Close = func() { _ = file.Close(); release() }
	if info, err := file.Stat(); err != nil || info.Size() == wholeBytes {
		return err
	}
	return file.Truncate(wholeBytes)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// ErrRunning means that another process is driving the run.
var ErrRunning = errors.New("another kops process is driving it")

func (s Store) hold(id string) (release func(), err error) {
	// A listing takes the lock for an instant, to see whether it is free.
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	lock := flock.New(s.JournalPath(id))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("run %s: %w", id, ErrRunning)
	} else if err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// Read returns a run to look at. It may be running.
func (s Store) Read(id string) (*engine.Run, error) {
	run, _, err := s.read(id)
	return run, err
}

func (s Store) read(id string) (*engine.Run, int64, error) {
	file, err := os.Open(s.JournalPath(id))
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	events, wholeBytes, err := readJournal(file)
	var run *engine.Run
	if err == nil {
		run, err = engine.LoadRun(events, s.Decode)
	}
	if err != nil {
		return nil, 0, plans.Invalid("cannot read the journal %s: %w", file.Name(), err)
	}
	run.Header.ID = id
	return run, wholeBytes, nil
}

// Open returns a run to drive. The caller must Close it.
func (s Store) Open(id string) (*engine.Run, error) {
	release, err := s.hold(id)
	if err != nil {
		return nil, err
	}
	run, wholeBytes, err := s.read(id)
	if err == nil {
		journal := &storedJournal{store: s, run: run}
		run.Journal, err = journal, journal.open(release, len(run.Events), wholeBytes)
	}
	if err != nil {
		release()
		return nil, err
	}
	return run, nil
}

// Reload makes a run that is open ready for another sitting, and keeps hold of it.
func (s Store) Reload(run *engine.Run) error {
	fresh, err := s.Read(run.Header.ID)
	if err == nil {
		run.Rewind(fresh.Events)
	}
	return err
}

// List returns every run, the most recently active first.
func (s Store) List() ([]Summary, error) {
	entries, err := os.ReadDir(s.RunDir(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list the runs: %w", err)
	}
	var runs []Summary
	for _, entry := range entries {
		summary, err := s.summarize(entry.Name())
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || !entry.IsDir() {
			continue // not a run, or one that crashed before its first line
		}
		if summary.ID = entry.Name(); err != nil {
			summary.Damage = err.Error()
		}
		runs = append(runs, summary)
	}
	slices.SortFunc(runs, func(a, b Summary) int { return b.ActiveAt.Compare(a.ActiveAt) })
	undoneBy := map[string]string{}
	for _, run := range slices.Backward(runs) {
		if run.State != engine.Aborted {
			undoneBy[run.Undoes] = run.ID
		}
	}
	for i := range runs {
		runs[i].UndoneBy = undoneBy[runs[i].ID]
	}
	return runs, nil
}

// summarize reads only the first and the last line, so a list is quick however long the runs were.
func (s Store) summarize(id string) (summary Summary, err error) {
	file, err := os.Open(s.JournalPath(id))
	if err != nil {
		return summary, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return summary, err
	}
	summary.ActiveAt = info.ModTime().UTC()
	text, err := bufio.NewReader(file).ReadBytes('\n')
	if errors.Is(err, io.EOF) {
		err = cmp.Or(checkTorn(text), err)
	}
	if err != nil {
		return summary, err
	}
	first, err := decodeHeader(text)
	if err != nil {
		return summary, err
	}
	summary.Header, summary.StartedAt, summary.State = *first.Header, first.Time, engine.Crashed

	tail := make([]byte, min(info.Size(), longestEnding))
	if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
		return summary, err
	}
	last, err := decodeLine(tail[bytes.LastIndexByte(tail[:len(tail)-1], '\n')+1:])
	if err == nil && last.Type == engine.EventEnded && bytes.HasSuffix(tail, []byte("\n")) {
		summary.State = last.Ending.State
	} else if s.isDriven(id) {
		summary.State = engine.Running
	}
	return summary, nil
}

// longestEnding is more than an ending takes, since a journal keeps only the first few of its findings.
const longestEnding = 256 << 10

func (s Store) isDriven(id string) bool {
	lock := flock.New(s.JournalPath(id))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Find returns the run with this id.
func Find(runs []Summary, id string) (Summary, error) {
	ids := make([]string, len(runs))
	for i, run := range runs {
		if ids[i] = run.ID; run.ID == id {
			return run, nil
		}
	}
	return Summary{}, plans.Invalid("there is no run %q in this state directory%s", id, ops.DidYouMean(id, ids))
}

// Latest returns the latest run on a cluster that is not itself an undo, and that
// wanted accepts. A window stands for its steps.
func Latest(runs []Summary, target engine.Target, wanted func(Summary) bool) (Summary, error) {
	for _, run := range runs {
		// A journal that cannot be read may be the latest, and an older run must not be taken in its place.
		if run.Damage != "" {
			return Summary{}, plans.Invalid("the journal of run %s cannot be read (%s); name the run that you mean", run.ID, run.Damage)
		}
		if run.Target == target && run.Undoes == "" && wanted(run) {
			if run.Step != nil {
				return Find(runs, run.Step.Window)
			}
			return run, nil
		}
	}
	return Summary{}, plans.Invalid("this state directory has no run on cluster %s", target.ClusterID)
}

// HoldWindow keeps a second process from beginning the same window, which has no journal to lock until it has begun.
func (s Store) HoldWindow(target engine.Target, key string) (release func(), err error) {
	dir := filepath.Join(s.Dir, "windows")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use the state directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, fmt.Sprintf("%x.lock", sha256.Sum256(fmt.Append(nil, target, key)))))
	if free, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !free {
		return nil, fmt.Errorf("window %q: %w", key, ErrRunning)
	}
	return func() { _ = lock.Close() }, nil
}
