package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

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
		summary.ID = entry.Name()
		if err != nil {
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

// Find returns the run with this id among those listed.
func Find(runs []Summary, id string) (Summary, error) {
	ids := make([]string, len(runs))
	for i, run := range runs {
		ids[i] = run.ID
		if run.ID == id {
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

// Find returns the run with this id.
func (s Store) Find(id string) (Summary, error) {
	runs, err := s.List()
	if err != nil {
		return Summary{}, err
	}
	return Find(runs, id)
}
