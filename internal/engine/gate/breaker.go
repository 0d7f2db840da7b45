package gate

import (
	"cmp"
	"slices"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

const (
	defaultFailures = 5
	// DefaultCooldown is the least time between probes.
	DefaultCooldown = 10 * time.Second
	// slowestProbes keeps a probe due at every tick of the clock.
	slowestProbes = 30 * time.Second
	// patience is how long a job that fails alone keeps its last attempt, in
	// case another job comes and shows that the dependency is down.
	patience = time.Hour
	// shortOutage is the longest outage whose backlog is let go quickly.
	shortOutage = 3 * time.Minute
)

// A Streak is the failures since the last success, in all environments.
type Streak struct {
	Failures int       `json:"failures"`
	Since    time.Time `json:"since"` // the start of the first failed call
	// Witnesses has digests of the first few jobs that failed or, for the whole
	// of a gate with keys, of the first few keys.
	Witnesses []string `json:"witnesses,omitempty"`
}

func (s State) failures() int { return cmp.Or(s.Gate.Failures, defaultFailures) }

func (s State) cooldown() time.Duration { return cmp.Or(s.Gate.Cooldown, DefaultCooldown) }

// A failure is one failed call.
type failure struct {
	witness string
	started time.Time
}

// A tally is what one environment has seen at a level and not yet shared.
type tally struct {
	succeeded time.Time // the start of its latest successful call
	failed    []failure // since then
	arrived   int
	calls     int
	failures  int
}

// add takes in a tally. A success ends the streak that it falls in, and closes the breaker.
func (s *State) add(t tally, m moment) {
	if s.Shut() {
		s.Arrived += t.arrived
	}
	s.Succeeded = latest(s.Succeeded, t.succeeded).UTC()
	if s.disproved(s.Succeeded) {
		if s.Streak = (Streak{}); s.Open {
			s.Open = false
			s.rampUp(m)
		}
	}
	for _, f := range t.failed {
		if !f.started.After(s.Succeeded) {
			continue
		}
		if s.Streak.Failures++; s.Streak.Failures == 1 {
			s.Streak.Since = f.started.UTC()
		}
		if len(s.Streak.Witnesses) < s.failures() && !slices.Contains(s.Streak.Witnesses, f.witness) {
			s.Streak.Witnesses = append(s.Streak.Witnesses, f.witness)
		}
	}
	s.weighLoad(t, m)
}

// disproved reports whether a success that began at the given time shows that
// the dependency is not down.
func (s State) disproved(success time.Time) bool {
	if s.Streak.Failures > 0 {
		return !success.Before(s.Streak.Since)
	}
	return s.Open && success.After(s.Since)
}

// evidence is what an environment knows besides the shared streak.
type evidence struct {
	// inARow counts the different jobs that have failed in a row in this environment.
	inARow int
	// byKeys says that the witnesses are keys.
	byKeys bool
	// costly says that the last failure has killed a job.
	costly bool
}

// shouldOpen reports whether the dependency counts as down. Several jobs in a
// row in one environment show that at once. Otherwise the streak must last long
// enough for any environment to tell of a success.
func (s State) shouldOpen(e evidence, m moment) bool {
	enough, witnesses := s.failures(), len(s.Streak.Witnesses)
	lasted := e.costly || m.since(s.Streak.Since) >= s.cooldown()
	switch {
	case s.Open || s.Streak.Failures < enough:
		return false
	case e.byKeys:
		return lasted && witnesses >= enough
	case e.inARow >= enough && !s.Brownout.active():
		return true
	}
	return lasted && witnesses >= min(2, enough)
}

func (s *State) open(costly bool, m moment) {
	if !s.Paused {
		s.Since, s.Arrived = m.now.UTC(), 0
	}
	s.Open, s.Next, s.Risked = true, m.in(s.cooldown()).UTC(), time.Time{}
	if costly {
		s.Risked = m.now.UTC()
	}
	// If the last ramp itself brought the dependency down, the next must be lower.
	was := s.Learned
	s.Learned, s.Brownout = Learned{}, Brownout{}
	if was.Why == record.WhyBudget && m.since(was.Set) < 2*s.cooldown() {
		s.Learned = Learned{Ceiling: was.Rate, Until: m.in(memory).UTC()}
	}
}

// probeInterval grows as the outage lasts. In a sped-up run it has no cap. A
// speedup would make the cap shorter than a probe's second in the queue, so the
// queue would never be empty and the run would never end.
func (s State) probeInterval(m moment) time.Duration {
	interval := m.since(s.Since) / 10
	if m.speedup <= 1 {
		interval = min(interval, slowestProbes)
	}
	return max(interval, s.cooldown())
}

// probeDue reports whether a call may go through the open breaker. A job that
// has failed before yields to one that has not. A probe that would risk an
// at-most-once step is rare: the wait doubles from 1 minute to 15.
func (s State) probeDue(gate record.Gate, failedBefore bool, m moment) bool {
	due := s.Next
	switch {
	case gate.Checked:
	case gate.AtMostOnce && !s.Risked.IsZero():
		age := m.speedup.Nominal(s.Risked.Sub(s.Since))
		due = latest(due, s.Risked.Add(m.speedup.Real(clamp(age, time.Minute, 15*time.Minute))))
	case failedBefore:
		due = due.Add(m.speedup.Real(s.probeInterval(m) - s.cooldown()))
	}
	return !m.now.Before(due)
}

// probe takes the probe that is due, and reports whether there was one.
func (s *State) probe(gate record.Gate, failedBefore bool, m moment) bool {
	if !s.Open || s.Paused || !s.probeDue(gate, failedBefore, m) {
		return false
	}
	if s.Next = m.in(s.probeInterval(m)).UTC(); gate.AtMostOnce && !gate.Checked {
		s.Risked = m.now.UTC()
	}
	return true
}

// undecided reports whether one job alone has been failing, for too short a
// time to say that the fault is its own.
func (s State) undecided(m moment) bool {
	return !s.Open && s.Streak.Failures >= s.failures() && len(s.Streak.Witnesses) == 1 && m.since(s.Streak.Since) < patience
}

// rampUp limits the backlog of a level that is no longer shut. The limit is a
// little over the traffic that built it, so it clears in less time than that took.
func (s *State) rampUp(m moment) {
	lasted, ceiling := m.since(s.Since), s.Learned.Ceiling
	if s.Shut() || s.Learned.Why == record.WhyRate || lasted < s.cooldown() {
		return
	}
	surplus := 1.25
	if lasted < shortOutage {
		surplus = 3
	}
	rate := surplus * float64(s.Arrived) / m.now.Sub(s.Since).Seconds()
	if ceiling > 0 {
		rate = min(rate, ceiling/2)
	}
	s.Learned = Learned{
		Why: record.WhyBudget, Rate: max(rate, 1/m.speedup.Real(time.Second).Seconds()), Set: m.now.UTC(),
		Doubling: m.speedup.Real(min(lasted, 10*time.Minute)),
	}
	s.binds(m)
}
