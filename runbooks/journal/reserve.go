package journal

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"kops/runbooks/engine"
)

const (
	// reserveBytes is ample for the journal lines and the hook files that bring a round of nodes back.
	reserveBytes = 4 << 20
	// leastFreeBytes is what a turn of the loop may write before the disk is looked at again.
	leastFreeBytes = 1 << 20
)

// Reserve is room that is held back on the state disk while a run has nodes to stop.
// Starting a node is journalled too, so a disk that filled would otherwise leave it down.
type Reserve struct {
	// IsFull reports whether the disk has too little room beside the reserve.
	IsFull func() bool

	path        string
	tried, made bool
}

// Reserve returns nil for a run that never leaves a node down.
func (s Store) Reserve(run *engine.Run) *Reserve {
	if run.Procedure.Cleanup().HasNodeDown == nil {
		return nil
	}
	return &Reserve{path: filepath.Join(s.RunDir(run.Header.ID), "reserve"), IsFull: s.isFull}
}

// isFull is false for a file system that does not tell its size.
func (s Store) isFull() bool {
	var disk unix.Statfs_t
	return unix.Statfs(s.Dir, &disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < leastFreeBytes
}

// Holds reports whether the disk has room beyond the reserve. If not, it gives the reserve up.
func (r *Reserve) Holds() bool {
	if !r.tried {
		filler := make([]byte, reserveBytes)
		_, _ = rand.Read(filler) // zeros take no room on a disk that compresses
		r.tried, r.made = true, os.WriteFile(r.path, filler, 0o600) == nil
	}
	if r.made && !r.IsFull() {
		return true
	}
	r.Release()
	return false
}

// Release gives the room back.
func (r *Reserve) Release() { _ = os.Remove(r.path) } // it may never have been made
