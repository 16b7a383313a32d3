package journal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"kops/runbooks/engine"
)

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

// HoldWindow keeps a second process from beginning the same window, which has no journal to lock until it has begun.
func (s Store) HoldWindow(target engine.Target, key string) (release func(), err error) {
	return s.holdName("window", target, key)
}

// HoldReplay keeps a second process from replaying a topic, from before the other replays are checked until the run ends.
func (s Store) HoldReplay(target engine.Target, topic string) (release func(), err error) {
	return s.holdName("replay", target, topic)
}

func (s Store) holdName(noun string, target engine.Target, name string) (release func(), err error) {
	dir := filepath.Join(s.Dir, noun+"s")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use the state directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, fmt.Sprintf("%x.lock", sha256.Sum256(fmt.Append(nil, target, name)))))
	free, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !free {
		return nil, fmt.Errorf("%s %q: %w", noun, name, ErrRunning)
	}
	return func() { _ = lock.Close() }, nil
}
