package gate

import (
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

const (
	// brownoutFailures is how many of an environment's last 32 calls must be a
	// job's first failure. Later ones do not count, or one bad job would do.
	brownoutFailures = 5
	brownoutLasts    = 5 * time.Minute

	windowLength = 15 * time.Second
	windowCalls  = 20
	// heavyFailures is the share of failed calls at which load is suspected.
	heavyFailures = 0.35
	// Once load is known to matter, the rate is cut at someFailures and rises at fewFailures.
	someFailures, fewFailures = 0.15, 0.05
	// trials is how many cuts of the rate may fail to help before load is ruled out.
	trials = 3
)

// A Brownout is a time in which many calls fail, but not all. Failures then
// spend few attempts, and the gate finds out by trial whether fewer calls help.
type Brownout struct {
	Until time.Time `json:"until"`

	// Calls and Failures are counted in all environments since Window.
	Window   time.Time `json:"window"`
	Calls    int       `json:"calls,omitempty"`
	Failures int       `json:"failures,omitempty"`

	// Before is the share of failures before the first of Trials cuts of the rate.
	Before float64 `json:"before,omitempty"`
	Trials int     `json:"trials,omitempty"`
	// Indifferent is until when the failures are taken not to depend on load.
	Indifferent time.Time `json:"indifferent,omitzero"`
}

func (b Brownout) active() bool { return !b.Until.IsZero() }

// brownOut starts or prolongs a brownout, and reports whether that is worth a write.
func (s *State) brownOut(m moment) bool {
	if s.Open || s.Brownout.Until.After(m.in(brownoutLasts/2)) {
		return false
	}
	if !s.Brownout.active() {
		s.Brownout.Window = m.now.UTC()
	}
	s.Brownout.Until = m.in(brownoutLasts).UTC()
	return true
}

// weighLoad counts calls during a brownout. After a window with heavy
// failures it cuts the rate. If a few cuts halve the share of failures, the limit
// stays and creeps back. If not, it is lifted.
func (s *State) weighLoad(t tally, m moment) {
	b := &s.Brownout
	if !b.active() {
		return
	}
	b.Calls, b.Failures = b.Calls+t.calls, b.Failures+t.failures
	length := m.now.Sub(b.Window)
	if length < windowLength || b.Calls < windowCalls && length < 2*windowLength {
		return
	}
	share, rate := float64(b.Failures)/float64(max(b.Calls, 1)), float64(b.Calls)/length.Seconds()
	busy, l := b.Calls >= windowCalls, &s.Learned
	b.Window, b.Calls, b.Failures = m.now.UTC(), 0, 0

	switch {
	case l.Why == record.WhyRate || m.now.Before(b.Indifferent):
	case b.Trials > 0 && share < b.Before/2:
		b.Trials, l.Searching = 0, false
	case b.Trials >= trials:
		b.Trials, b.Indifferent, *l = 0, m.in(30*time.Minute).UTC(), Learned{}
	case b.Trials > 0 || busy && share >= heavyFailures || l.forLoad() && share >= someFailures:
		if b.Trials++; b.Trials == 1 {
			b.Before = share
		}
		rate *= 1 - min(max(share, 0.2), 0.5)
		*l = Learned{Why: record.WhyBudget, Rate: max(rate, 1), Set: m.now.UTC(), Searching: l.Searching || !l.forLoad()}
		s.binds(m)
	case l.forLoad() && share < fewFailures && rate > 0.7*l.Rate:
		l.Rate *= 1.1
	}
}

// forLoad reports whether the rate was set because load causes failures.
func (l Learned) forLoad() bool { return l.Why == record.WhyBudget && l.Doubling == 0 }
