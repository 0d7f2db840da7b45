package tuning

import "time"

// A Speedup is how many times faster waits pass in a local run. Zero is as 1.
type Speedup int

// Real returns how long a wait of d lasts.
func (s Speedup) Real(d time.Duration) time.Duration { return d / time.Duration(max(s, 1)) }

// Nominal returns the wait that lasts d.
func (s Speedup) Nominal(d time.Duration) time.Duration {
	factor := time.Duration(max(s, 1))
	return min(d, time.Duration(1<<63-1)/factor) * factor
}
