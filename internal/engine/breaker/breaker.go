// Package breaker holds jobs back while a dependency is down, and limits the
// rate of retries while it struggles or recovers.
//
// Lambda environments share one item in the table. An environment looks at it
// only after a failure or a redelivery, and writes it only during trouble. If
// the table cannot be reached, the same rules run on the local copy.
package breaker

import (
	"context"
	"math"
	"math/bits"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sqskit/sqskit/internal/engine/ledger"
)

// strainedRate is the share of failed calls at which retries are limited.
const strainedRate = 0.25

// Config is what a [Breaker] needs. Every field is required.
type Config struct {
	Store    ledger.Store
	ID       string
	Failures int           // different jobs failing in a row that open it
	Cooldown time.Duration // between probes
	Speedup  int
}

// A Breaker is one environment's view. It is safe for concurrent use.
type Breaker struct {
	cfg  Config
	pace pace
	lock *semaphore.Weighted // held across table calls, so waiting must heed a context

	entry        *ledger.Entry[state]
	view         state
	unshared     tally
	synced       time.Time
	offlineUntil time.Time
	err          error // from the table, not yet returned

	failing    map[string]bool // jobs that failed since the last success
	recent     uint32          // the last 32 calls; 1 is a failure
	permits    int             // drawn from the shared rate, and good until permitsEnd
	permitsEnd time.Time
}

// New returns a closed breaker. It makes no call.
func New(cfg Config) *Breaker {
	return &Breaker{
		cfg: cfg, pace: pace(cfg.Speedup), lock: semaphore.NewWeighted(1),
		entry: ledger.Open[state](cfg.Store, cfg.ID), failing: map[string]bool{},
	}
}

// A Verdict answers [Breaker.Admit].
type Verdict struct {
	Admitted bool
	Open     bool // if also Admitted, the job is the probe
	// Clearing is how long the backlog should take, if the rate was the obstacle.
	Clearing time.Duration
}

// Admit says whether a job may start. A fresh one, on its first delivery, is
// held back only by an open breaker. The verdict holds even with an error,
// which reports that the table could not be used.
func (b *Breaker) Admit(ctx context.Context, fresh bool) (Verdict, error) {
	if b.lock.Acquire(ctx, 1) != nil {
		return Verdict{}, nil // out of time is a refusal
	}
	defer b.lock.Release(1)

	now := time.Now()
	if !fresh || b.view.active(now) {
		b.refresh(ctx, now)
	}
	if !b.view.active(now) {
		return Verdict{Admitted: true}, b.takeErr()
	}
	v := Verdict{Admitted: b.permit(ctx, fresh, now)}
	if v.Open = b.view.Open; !v.Admitted && !v.Open {
		v.Clearing = max(seconds(float64(b.view.Backlog)/b.view.rate(now, b.pace)), time.Minute)
	}

	if fresh {
		b.unshared.arrived++
	} else {
		b.unshared.backlog--
	}
	if !v.Admitted {
		b.unshared.refusals++
		b.unshared.backlog++
	}
	return v, b.takeErr()
}

// permit draws a probe, or a share of the backlog's rate.
func (b *Breaker) permit(ctx context.Context, fresh bool, now time.Time) bool {
	free := func(s state) bool { return !s.active(now) || fresh && !s.Open }
	if free(b.view) {
		return true
	}
	if b.view.Open || now.After(b.permitsEnd) {
		b.permits = 0
	}
	if b.permits == 0 {
		var drawn int
		if b.update(ctx, now, func(s *state) bool {
			switch {
			case free(*s) || s.Next.After(now):
				return false
			case s.Open:
				s.raise(now, b.pace) // on a quiet queue every job is a probe, and none is refused
				drawn, s.Next = 1, now.Add(b.pace.real(b.cfg.Cooldown))
				return true
			}
			// Drawing a tenth of a second's worth bounds the writes, whatever the rate.
			rate := s.rate(now, b.pace) * float64(b.pace)
			if oldest := now.Add(-time.Second); s.Next.Before(oldest) {
				s.Next = oldest
			}
			drawn = int(math.Ceil(rate / 10))
			s.Next = s.Next.Add(seconds(float64(drawn) / rate))
			return true
		}) {
			b.permits, b.permitsEnd = drawn, now.Add(2*time.Second)
		}
	}
	if b.permits == 0 {
		return free(b.view)
	}
	b.permits--
	return true
}

// Report notes how the dependency answered a job that was admitted with v, and
// returns whether the breaker is now open. The error is as for [Breaker.Admit].
func (b *Breaker) Report(ctx context.Context, job string, v Verdict, failed bool) (open bool, err error) {
	if b.lock.Acquire(ctx, 1) != nil {
		return v.Open, nil // out of time is no fault of the table
	}
	defer b.lock.Release(1)

	now := time.Now()
	if failed {
		b.refresh(ctx, now)
	}
	switch {
	case !b.open(now):
		b.count(ctx, job, failed, now)
	case failed:
		b.unshared.backlog++
	case v.Open:
		b.update(ctx, now, func(s *state) bool {
			wasOpen := s.Open
			s.Open, s.Recovered, s.Next, s.FailureRate = false, now, now, 0.5 // starts at half the rate
			return wasOpen
		})
	}
	if b.open(now) {
		clear(b.failing)
		b.recent = 0
	}
	return b.open(now), b.takeErr()
}

// count judges a call that was made while the breaker was closed.
func (b *Breaker) count(ctx context.Context, job string, failed bool, now time.Time) {
	b.recent <<= 1
	b.unshared.calls++
	if !failed {
		clear(b.failing)
		return
	}
	b.recent |= 1
	b.failing[job] = true
	b.unshared.failures++
	b.unshared.backlog++

	recentRate := float64(bits.OnesCount32(b.recent)) / 32
	switch {
	case len(b.failing) >= b.cfg.Failures:
		b.update(ctx, now, func(s *state) bool {
			wasOpen := s.Open && s.active(now)
			s.raise(now, b.pace)
			s.Open, s.Next = true, now.Add(b.pace.real(b.cfg.Cooldown))
			return !wasOpen
		})
	case recentRate >= strainedRate:
		b.update(ctx, now, func(s *state) bool {
			wasActive := s.active(now)
			s.raise(now, b.pace)
			s.FailureRate = recentRate
			return !wasActive
		})
	}
}

// Open reports whether the breaker was open when last seen. It makes no call.
func (b *Breaker) Open(ctx context.Context) bool {
	if b.lock.Acquire(ctx, 1) != nil {
		return false
	}
	defer b.lock.Release(1)
	return b.open(time.Now())
}

func (b *Breaker) open(now time.Time) bool { return b.view.Open && b.view.active(now) }
