package gate

import (
	"cmp"
	"math"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

const (
	// horizon is how far ahead a waiting job gets a time to come back. It
	// reaches past the clock's next tick, which then releases those in line.
	horizon = 75 * time.Second
	// farHorizon is the same for a job that cannot be parked.
	farHorizon = 15 * time.Minute
	// blockRate is the rate above which permits are drawn several at a time.
	blockRate = 20
	// slack is how much unused time such a rate may make up for, and
	// staleAfter how late a permit may be used. Together they stay under 1 s,
	// so that no 10 s have 10% more calls than the rate allows.
	slack      = 250 * time.Millisecond
	staleAfter = 500 * time.Millisecond

	shortestHold, longestPermitHold = 2 * time.Second, 10 * time.Second
)

// Rate returns the calls a second that the level allows, or zero for no limit.
func (s State) Rate(now time.Time) float64 {
	rate, _ := s.rate(false, now)
	return rate
}

// rate returns the lowest rate that applies to a call, and the reason to give for it.
func (s State) rate(fresh bool, now time.Time) (float64, record.Why) {
	declared, learned := s.limit().Rate, s.Learned.at(now)
	if learned == 0 || fresh && s.Learned.Doubling > 0 || declared > 0 && declared <= learned {
		return declared, record.WhyRate
	}
	return learned, s.Learned.Why
}

// hasten brings the next permit and the end of the line nearer, if the declared
// rate is higher than it was or is gone.
func (s *State) hasten(was float64, now time.Time) {
	rate := cmp.Or(s.limit().Rate, math.Inf(1))
	if was == 0 || rate <= was {
		return
	}
	for _, t := range []*time.Time{&s.Permit, &s.Line} {
		if t.After(now) {
			*t = now.Add(seconds(t.Sub(now).Seconds() * was / rate)).UTC()
		}
	}
}

// holdFor returns how long a call may wait for its permit inside the
// invocation. At a high rate that keeps a backlog in the queue, where it costs
// nothing. At a low one it lets a job that came back a little early go on.
func (s State) holdFor(rate float64, fresh bool) time.Duration {
	hold := seconds(rate / 20)
	if s.Learned.Doubling > 0 { // jobs come back on time, to the second
		return clamp(hold, 1500*time.Millisecond, longestPermitHold)
	}
	if !fresh {
		hold = max(hold, seconds(1.5/rate))
	}
	return clamp(hold, shortestHold, longestPermitHold)
}

// A permit allows one call, under one rate.
type permit struct {
	at   time.Time
	rate float64
	set  time.Time // the Set of the learned rate
}

// A block is a run of evenly spaced times, drawn in one write.
type block struct {
	next time.Time
	step time.Duration
	left int
	size int       // as drawn
	set  time.Time // the Set of the learned rate at the time
}

func newBlock(start time.Time, rate float64, size int) block {
	return block{next: start, step: seconds(1 / rate), left: size, size: size}
}

func (b block) permit(at time.Time) permit { return permit{at, 1 / b.step.Seconds(), b.set} }

func (b block) end() time.Time { return b.next.Add(time.Duration(b.left) * b.step).UTC() }

// take returns the block's first time that is not before notBefore.
func (b *block) take(notBefore time.Time) (time.Time, bool) {
	for b.left > 0 {
		at := b.next
		b.next, b.left = at.Add(b.step), b.left-1
		if !at.Before(notBefore) {
			return at, true
		}
		b.size-- // unused, so the next block is smaller
	}
	return time.Time{}, false
}

// A demand is what an environment wants of its next block.
type demand struct {
	asking int // calls that want a time now
	used   int // of the last block
}

// size doubles what was used, up to a twentieth of a second's worth. That
// bounds the writes to the item, whatever the rate. Whole batches leave less unused.
func (d demand) size(rate float64) int {
	asking := max(d.asking, 1)
	size := min(max(2*d.used, asking), int(math.Ceil(rate/blockRate)))
	if size > asking {
		size -= size % asking
	}
	return size
}

// queued reports whether a new job must wait behind others that have a time to come back.
func (s State) queued(fresh bool, now time.Time) bool { return fresh && s.Line.After(now) }

// draw takes a block of permits, if the first comes by latestStart.
func (s *State) draw(d demand, fresh bool, latestStart time.Time, m moment) (block, bool) {
	rate, _ := s.rate(fresh, m.now)
	learned := rate != s.limit().Rate
	earliest := m.now
	if !learned && rate > blockRate {
		earliest = m.now.Add(-slack)
	}
	start := latest(s.Permit, s.HoldUntil, earliest)
	if rate == 0 || start.After(latestStart) || s.queued(fresh, m.now) {
		return block{}, false
	}
	b := newBlock(start, rate, d.size(rate))
	b.set = s.Learned.Set
	// Jobs come in bunches, so a wait of under half a second does not show that more calls are wanted.
	if s.Learned.Permits += b.size; learned && s.Permit.Add(b.step).After(m.now.Add(time.Second/2)) {
		s.binds(m)
		s.Learned.grow(b.size)
	}
	s.Permit = b.end()
	return b, true
}

// pace returns how many waiting jobs a second should come back, or zero for no
// limit. That is a little more than can start where the limit is an estimate,
// since a rate cannot grow, nor a slot be refilled, unless a job is there.
func (s State) pace(now time.Time) float64 {
	pace, l := s.Rate(now), s.Learned
	switch {
	case pace == s.limit().Rate || l.Doubling > 0:
	case l.Why == record.WhyRate && l.Rate > 1.1*l.Ceiling:
		pace *= 2
	default:
		pace *= 1.15
	}
	if slots := s.limit().Concurrency; slots > 0 {
		bySlots := 1.1 * float64(slots) / s.callTime().Seconds()
		pace = min(cmp.Or(pace, bySlots), bySlots)
	}
	return pace
}

// nextInLine returns the first time at which a waiting job could come back.
func (s State) nextInLine(now time.Time) time.Time {
	return latest(s.Line, s.Permit, s.HoldUntil, now)
}

// polls reports whether waiting jobs should look again soon, because any time
// that they were given now would be wrong.
func (s State) polls(now time.Time) bool {
	return s.Learned.Searching && now.Sub(s.Learned.Set) < longestSearch && !s.HoldUntil.After(now.Add(longestSearch))
}

// full reports whether a waiting job can be given no time to come back. One
// that can be parked then stands in line.
func (s State) full(fresh, canPark bool, now time.Time) bool {
	if !canPark {
		return s.nextInLine(now).After(now.Add(farHorizon))
	}
	return s.nextInLine(now).After(now.Add(horizon)) || !s.Crowded.IsZero() && s.queued(fresh, now)
}

// reserve takes a block of times to come back. Coming back grants no permit.
func (s *State) reserve(d demand, m moment) block {
	pace := cmp.Or(s.pace(m.now), unlimitedPace)
	b := newBlock(s.nextInLine(m.now), pace, d.size(pace))
	s.Line = b.end()
	s.binds(m)
	return b
}

// unlimitedPace spreads the jobs that waited for a Retry-After with no rate.
const unlimitedPace = 100

// crowd notes that jobs stand in line, and reports whether that is worth a write.
func (s *State) crowd(now time.Time) bool {
	if s.Crowded.After(now.Add(horizon)) {
		return false
	}
	s.Crowded = now.Add(2 * horizon).UTC()
	return true
}
