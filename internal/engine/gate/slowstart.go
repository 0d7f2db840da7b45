package gate

import (
	"context"
	"sync"
	"time"
)

// slowStartWait bounds the delay that slow start adds to a call.
const slowStartWait = 500 * time.Millisecond

// slowStart keeps a backlog from meeting an unknown quota all at once. An
// environment starts with one call at a time, and each success at the limit
// allows one more. So a busy environment is not slowed.
type slowStart struct {
	mu      sync.Mutex
	running int
	extra   int           // calls that may run beside the first
	freed   chan struct{} // closed when a call ends
}

// enter waits briefly for room. [slowStart.leave] must follow.
func (s *slowStart) enter(ctx context.Context) {
	var timeout <-chan time.Time
	s.mu.Lock()
	defer s.mu.Unlock()
	for waiting := true; waiting && s.running > s.extra; {
		if s.freed == nil {
			s.freed = make(chan struct{})
		}
		if timeout == nil {
			timeout = time.After(slowStartWait)
		}
		freed := s.freed
		s.mu.Unlock()
		select {
		case <-freed:
		case <-timeout:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
		s.mu.Lock()
	}
	s.running++
}

func (s *slowStart) leave(succeeded, throttled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case throttled:
		s.extra = 0
	case succeeded && s.running > s.extra:
		s.extra = s.running
	}
	if s.running--; s.freed != nil {
		close(s.freed)
		s.freed = nil
	}
}
