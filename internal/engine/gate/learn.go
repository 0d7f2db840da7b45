package gate

import (
	"math"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

const (
	// slowestRate is one call a minute. Refusals at that rate are an outage.
	slowestRate = 1.0 / 60
	// longestHold bounds how long one Retry-After holds other jobs.
	longestHold = time.Hour
	// longestSearch bounds the time in which waiting jobs poll.
	longestSearch = 30 * time.Second
	// forgetAfter is how long a rate is kept once it holds no call back.
	forgetAfter = 20 * time.Minute
)

// Learned is a rate that nobody declared. It comes from throttling
// (Why is [record.WhyRate]), or from an outage or overload ([record.WhyBudget]).
type Learned struct {
	Why   record.Why `json:"why,omitempty"`
	Rate  float64    `json:"rate,omitempty"` // calls a second
	Set   time.Time  `json:"set,omitzero"`   // when it was last cut
	Until time.Time  `json:"until"`

	// Doubling is set for the ramp after an outage, which new jobs do not wait for.
	Doubling time.Duration `json:"doubling,omitempty"`
	// Ceiling is the rate that was last too much.
	Ceiling float64 `json:"ceiling,omitempty"`
	// Searching says that the rate is about to change a lot.
	Searching bool `json:"searching,omitempty"`
	// Permits counts the calls since the last cut, and Job is whose refusal caused that.
	Permits int    `json:"permits,omitempty"`
	Job     string `json:"job,omitempty"`
}

// at returns the rate, or zero for none. A ramp starts at half, and then doubles.
func (l Learned) at(now time.Time) float64 {
	if l.Doubling == 0 {
		return l.Rate
	}
	if age := now.Sub(l.Set); age >= l.Doubling/20 {
		return l.Rate * math.Exp2(float64(min(age/l.Doubling, 20)))
	}
	return l.Rate / 2
}

// binds notes that the learned rate, if there is one, has held a call back.
func (s *State) binds(m moment) {
	if s.Learned.Why != "" {
		s.Learned.Until = m.in(forgetAfter).UTC()
	}
	if s.Learned.forLoad() { // its windows are what raises the rate again
		s.Brownout.Until = s.Learned.Until
	}
}

// grow raises a rate that came from throttling, after n calls that it held back.
//
// While searching for a quota it doubles about every 1.5 s. After a cut it
// creeps back to the ceiling in 60 calls or 20 s, whichever is longer, so that
// few calls are refused. Past the ceiling it speeds up, since the quota has risen.
func (l *Learned) grow(n int) {
	switch {
	case l.Why != record.WhyRate:
	case l.Searching:
		l.Rate += 0.5 * float64(n) * min(l.Rate, 1)
	default:
		cycles := float64(n) / max(60, 20*l.Rate)
		l.Rate *= math.Exp(cycles * min(0.12+4*max(l.Rate/l.Ceiling-1.05, 0), 2))
	}
}

// A throttle is one call that the dependency refused as too much.
type throttle struct {
	job    string
	wait   time.Duration // its Retry-After
	permit permit        // that allowed the call, if it needed one
	// lone says that the environment's other recent calls have succeeded.
	lone bool
}

// throttle lowers the rate, once for each window of refusals: only a call that
// the present rate allowed can cut it. It reports whether the state changed.
func (s *State) throttle(t throttle, m moment) bool {
	l, changed := &s.Learned, false
	if hold := m.in(min(t.wait, longestHold)); t.wait > 0 && hold.After(s.HoldUntil) {
		s.HoldUntil, changed = hold.UTC(), true
	}
	switch {
	case s.Open || l.Why != record.WhyRate && t.lone:
		return changed
	case l.Why != record.WhyRate && s.limit().Rate > 0:
		l.Rate = s.limit().Rate
		*l = l.cut(0.88)
	case l.Why != record.WhyRate:
		*l = Learned{Rate: 1, Searching: true}
	case !t.permit.set.Equal(l.Set) || t.job == l.Job:
		return changed
	case l.Searching: // the rate has grown since the call drew its permit
		l.Rate = min(l.Rate, t.permit.rate)
		*l = l.cut(0.6)
	case l.Permits < 10: // the last cut was not enough
		*l = l.cut(0.75)
	default:
		*l = l.cut(0.88)
	}
	l.Why, l.Set, l.Job = record.WhyRate, m.now.UTC(), t.job
	s.binds(m)
	if s.limit().Rate == 0 { // calls that wait for a permit draw again
		s.Permit = m.now.Add(seconds(1 / l.Rate)).UTC()
	}
	if l.Rate < slowestRate {
		s.open(false, m)
	}
	return true
}

func (l Learned) cut(to float64) Learned { return Learned{Rate: l.Rate * to, Ceiling: l.Rate} }
