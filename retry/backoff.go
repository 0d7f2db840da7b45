package retry

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// A Backoff gives the wait before each retry, without jitter.
type Backoff interface {
	// Delay returns the wait after the nth failure, counted from 1.
	Delay(n int) time.Duration
}

// Fixed waits the same time before every retry.
type Fixed time.Duration

// Delay implements [Backoff].
func (f Fixed) Delay(int) time.Duration { return time.Duration(f) }

// Linear waits Initial, then Step longer each time.
type Linear struct {
	Initial time.Duration // default 10 s
	Step    time.Duration // default Initial
	Max     time.Duration // default 10 min, or Initial if that is longer
}

// Delay implements [Backoff].
func (l Linear) Delay(n int) time.Duration {
	initial, limit := bounds(l.Initial, l.Max)
	return capped(float64(initial)+float64(cmp.Or(l.Step, initial))*float64(max(n, 1)-1), limit)
}

// Exponential waits Initial, then Factor times as long each time.
type Exponential struct {
	Initial time.Duration // default 10 s
	Factor  float64       // default 2
	Max     time.Duration // default 10 min, or Initial if that is longer
}

// Delay implements [Backoff].
func (e Exponential) Delay(n int) time.Duration {
	initial, limit := bounds(e.Initial, e.Max)
	return capped(float64(initial)*math.Pow(cmp.Or(e.Factor, 2), float64(max(n, 1)-1)), limit)
}

// List waits each of its times in turn, and then repeats the last.
type List []time.Duration

// Delay implements [Backoff].
func (l List) Delay(n int) time.Duration {
	if len(l) == 0 {
		return 0
	}
	return l[min(max(n, 1), len(l))-1]
}

func bounds(initial, limit time.Duration) (time.Duration, time.Duration) {
	initial = cmp.Or(initial, 10*time.Second)
	return initial, cmp.Or(limit, max(initial, 10*time.Minute))
}

// capped compares before it converts, because nanos may be beyond any Duration.
func capped(nanos float64, limit time.Duration) time.Duration {
	if nanos < float64(limit) {
		return time.Duration(nanos)
	}
	return limit
}

func validateBackoff(b Backoff) error {
	var times []time.Duration
	var initial, limit time.Duration
	switch b := b.(type) {
	case Fixed:
		times = []time.Duration{time.Duration(b)}
	case Linear:
		times = []time.Duration{b.Initial, b.Step, b.Max}
		initial, limit = bounds(b.Initial, b.Max)
	case Exponential:
		if f := cmp.Or(b.Factor, 2); f < 1 || math.IsNaN(f) {
			return fmt.Errorf("has a Factor of %v; the least is 1", f)
		}
		times = []time.Duration{b.Initial, b.Max}
		initial, limit = bounds(b.Initial, b.Max)
	case List:
		if len(b) == 0 {
			return errors.New("is an empty list")
		}
		times = b
	}
	// Below a millisecond is a number without its unit, as in Fixed(30).
	if i := slices.IndexFunc(times, func(d time.Duration) bool { return d != 0 && d < time.Millisecond }); i >= 0 {
		return fmt.Errorf("has a wait of %v; write it with a unit, like 30 * time.Second", times[i])
	}
	if limit < initial {
		return fmt.Errorf("has a Max of %v, below its Initial of %v", limit, initial)
	}
	return nil
}
