package screen

import (
	"io"
	"slices"
	"sync"
)

// longBacklog is more writes than a reader that keeps up ever leaves waiting.
const longBacklog = 256

// Spool keeps a reader that has stopped, such as a full pipe or a terminal after Ctrl-S, from
// holding up a run. One spool serves both streams, so that their lines stay in order.
type Spool struct {
	mutex sync.Mutex
	// runs counts the runs in progress. A window's step is a run within a run.
	runs    int
	waiting []spooledWrite
	// drained is closed once everything that waits has been written. It is nil when nothing waits.
	drained chan struct{}
}

type spooledWrite struct {
	out  io.Writer
	text []byte
}

// Write writes to a stream. During a run it only queues the text, and so reports no error.
func (s *Spool) Write(out io.Writer, text []byte) error {
	if s.enqueue(out, text) {
		return nil
	}
	_, err := out.Write(text)
	return err
}

func (s *Spool) enqueue(out io.Writer, text []byte) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.runs == 0 {
		return false
	}
	s.waiting = append(s.waiting, spooledWrite{out, slices.Clone(text)})
	if s.drained == nil {
		s.drained = make(chan struct{})
		go s.drain()
	}
	return true
}

func (s *Spool) drain() {
	for {
		s.mutex.Lock()
		writes := s.waiting
		s.waiting = nil
		if len(writes) == 0 {
			close(s.drained)
			s.drained = nil
			s.mutex.Unlock()
			return
		}
		s.mutex.Unlock()
		for _, write := range writes {
			_, _ = write.out.Write(write.text) // a run must go on when its reader has gone away
		}
	}
}

// BeginRun makes writes return at once, until EndRun.
func (s *Spool) BeginRun() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.runs++
}

// EndRun waits for the reader, unless another run is still in progress.
func (s *Spool) EndRun() {
	s.mutex.Lock()
	s.runs--
	last := s.runs == 0
	s.mutex.Unlock()
	if last {
		s.Flush()
	}
}

// Flush waits until everything has been written.
func (s *Spool) Flush() {
	s.mutex.Lock()
	drained := s.drained
	s.mutex.Unlock()
	if drained != nil {
		<-drained
	}
}

// IsBehind reports whether the reader has stopped, so that progress would only pile up.
func (s *Spool) IsBehind() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.waiting) > longBacklog
}
