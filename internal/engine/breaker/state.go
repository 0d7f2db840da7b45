package breaker

import (
	"math"
	"time"

	"github.com/sqskit/sqskit/internal/engine/ledger"
)

const (
	// memory outlasts the longest deferral, so that a backlog finds the limit still there.
	memory = 20 * time.Minute
	// surplus is the backlog's rate as a multiple of normal traffic. A backlog
	// thus clears in less time than it took to build.
	surplus = 1.25
	// doubling is how often the rate doubles after recovery, in case normal
	// traffic was underestimated.
	doubling = 10 * time.Minute
	// smoothing is the number of calls that the failure rate remembers.
	smoothing = 50
)

// state is one spell of trouble, as all environments share it. It expires
// when the trouble is over, so a healthy handler has none.
type state struct {
	Open      bool      `json:"open,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	Recovered time.Time `json:"recovered,omitzero"`
	Until     time.Time `json:"until,omitzero"`
	// Next is the time of the next probe or, when closed, of the next release.
	Next time.Time `json:"next,omitzero"`

	Arrived     int       `json:"arrived,omitempty"` // new messages, from Since to LastArrival
	LastArrival time.Time `json:"lastArrival,omitzero"`
	Backlog     int       `json:"backlog,omitempty"` // an estimate
	FailureRate float64   `json:"failureRate,omitempty"`
}

// tally is what one environment has seen and not yet shared.
type tally struct {
	arrived, backlog, calls, failures, refusals int
}

// Header implements [ledger.Document].
func (s state) Header() ledger.Item {
	if s.Open {
		return ledger.Item{State: "open", ExpiresAt: s.Until}
	}
	return ledger.Item{State: "closed", ExpiresAt: s.Until}
}

func (s state) active(now time.Time) bool { return now.Before(s.Until) }

// raise starts a spell of trouble, or prolongs it.
func (s *state) raise(now time.Time, p pace) {
	if !s.active(now) {
		*s = state{Since: now}
	}
	s.Until = now.Add(p.real(memory))
}

func (s *state) add(t tally, now time.Time, p pace) {
	if t.arrived > 0 {
		s.Arrived, s.LastArrival = s.Arrived+t.arrived, now
	}
	s.Backlog = max(s.Backlog+t.backlog, 0)
	s.FailureRate = (s.FailureRate*smoothing + float64(t.failures)) / float64(smoothing+t.calls)
	if t.refusals > 0 || t.failures > 0 && s.FailureRate >= strainedRate {
		s.raise(now, p)
	}
}

// rate is how many retries and deferred jobs a second all environments may start.
func (s state) rate(now time.Time, p pace) float64 {
	normal := float64(s.Arrived) / max(p.nominal(s.LastArrival.Sub(s.Since)), 10*time.Second).Seconds()
	rate := max(surplus*normal, 1) * max(1-s.FailureRate, 0.1)
	if !s.Recovered.IsZero() && s.FailureRate < strainedRate {
		rate *= math.Exp2(float64(min(p.nominal(now.Sub(s.Recovered))/doubling, 10)))
	}
	return rate
}

// pace converts between nominal durations and those of a sped-up local run.
type pace time.Duration

func (p pace) real(d time.Duration) time.Duration    { return d / time.Duration(p) }
func (p pace) nominal(d time.Duration) time.Duration { return d * time.Duration(p) }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
