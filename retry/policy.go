package retry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	defaultAttempts = 10
	mostAttempts    = 1000 // SQS's highest maxReceiveCount
	panicAttempts   = 2
	crashAttempts   = 3
)

// A Policy says how often a job is tried, and how far apart. The zero value
// makes 10 attempts, exponential from 10 s to 10 min, with full jitter.
//
// A client that retries by itself multiplies the calls: 8 attempts through a
// client that tries 3 times are 24 calls.
type Policy struct {
	// MaxAttempts includes the first run. Default 10, at most 1000.
	MaxAttempts int
	// Backoff defaults to the zero [Exponential]. A retry waits at least 1 s.
	Backoff Backoff
	// Jitter defaults to [FullJitter].
	Jitter Jitter
	// MaxAge makes a job dead, without running it, once its first message is
	// this old. Zero sets no limit.
	MaxAge time.Duration
	// Classes gives a class its own attempts or backoff. [Skip] and [Expired]
	// can have neither.
	Classes map[Class]Budget
}

// A Budget overrides a [Policy] for one class.
type Budget struct {
	// MaxAttempts is how often the job may fail in this class. If set, those
	// failures no longer count toward the policy's MaxAttempts.
	MaxAttempts int
	// Backoff, if set, replaces the policy's, and counts this class's failures only.
	Backoff Backoff
}

// Jitter spreads retries by shortening each wait at random. A value from 1 to
// 100 is the largest percentage taken off: with 20, a wait of 60 s lasts 48 to
// 60 s. No wait passes the backoff's cap.
type Jitter int

// The two ends of [Jitter].
const (
	FullJitter Jitter = 0  // anything up to the whole wait; the same as 100
	NoJitter   Jitter = -1 // exactly the wait
)

// Next returns the wait before another attempt, or false if none is left.
// failures counts the job's failures by class, last included. random is from
// 0, the longest wait, to 1, the shortest.
func (p Policy) Next(failures map[Class]int, last Failure, random float64) (time.Duration, bool) {
	own := p.Classes[last.Class]
	n, limit := failures[last.Class], own.MaxAttempts
	if limit == 0 {
		if n >= defaultLimit(last) {
			return 0, false
		}
		n, limit = p.shared(failures), cmp.Or(p.MaxAttempts, defaultAttempts)
	}
	if n >= limit {
		return 0, false
	}

	var wait time.Duration
	switch {
	case own.Backoff != nil:
		wait = own.Backoff.Delay(failures[last.Class])
	case p.Backoff != nil:
		wait = p.Backoff.Delay(n)
	default:
		wait = Exponential{}.Delay(n)
	}
	if p.Jitter != NoJitter {
		wait -= capped(float64(wait)*random*float64(cmp.Or(p.Jitter, 100))/100, wait)
	}
	return max(wait, last.Wait, time.Second), true
}

// shared counts the failures that MaxAttempts limits.
func (p Policy) shared(failures map[Class]int) int {
	total := 0
	for class, n := range failures {
		if p.Classes[class].MaxAttempts == 0 {
			total += n
		}
	}
	return total
}

// defaultLimit is the limit of a class with no [Budget], on top of MaxAttempts.
func defaultLimit(f Failure) int {
	switch {
	case f.Panic:
		return panicAttempts
	case f.Class == Crash:
		return crashAttempts
	case f.Class == Transient, f.Class == Throttled, f.Class == Timeout:
		return mostAttempts
	}
	return 0
}

// Validate returns an error that starts with the name of the first bad field.
func (p Policy) Validate() error {
	if err := (Budget{p.MaxAttempts, p.Backoff}).validate(); err != nil {
		return err
	}
	if p.Jitter < NoJitter || p.Jitter > 100 {
		return fmt.Errorf("Jitter is %d; use FullJitter, NoJitter or 1 to 100", p.Jitter)
	}
	if p.MaxAge != 0 && p.MaxAge < time.Second {
		return fmt.Errorf("MaxAge is %v; the least is 1s", p.MaxAge)
	}
	for _, class := range slices.Sorted(maps.Keys(p.Classes)) {
		if !class.known() || class == Skip || class == Expired {
			return fmt.Errorf("Classes has %q, which is not a class that can be retried", class) //nolint:staticcheck // a field's name
		}
		if err := p.Classes[class].validate(); err != nil {
			return fmt.Errorf("Classes[%s].%w", class, err)
		}
	}
	return nil
}

func (b Budget) validate() error {
	if b.MaxAttempts < 0 || b.MaxAttempts > mostAttempts {
		return fmt.Errorf("MaxAttempts is %d; use 1 to %d", b.MaxAttempts, mostAttempts)
	}
	if err := validateBackoff(b.Backoff); err != nil {
		return fmt.Errorf("Backoff %w", err)
	}
	return nil
}
