package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"kops/plans"
	"kops/runbooks/engine"
)

const journalName = "journal.jsonl"

// Store keeps runs in a state directory, each in a folder of its own.
type Store struct {
	Dir    string
	Decode engine.Decoder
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

// Reload makes a run that is open ready for another execution, and keeps hold of it.
func (s Store) Reload(run *engine.Run) error {
	fresh, err := s.Read(run.Header.ID)
	if err == nil {
		run.Rewind(fresh.Events)
	}
	return err
}
