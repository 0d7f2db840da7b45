package outage

import (
	"fmt"
	"time"
)

func brownoutShapes() []shape {
	return []shape{
		{"Half of calls fail", func(r *row) {
			againstNoGate(r, func(w *world, _ time.Duration) bool { return w.random.IntN(2) == 0 })
		}},
		{"Up and down by the minute", func(r *row) {
			againstNoGate(r, func(_ *world, at time.Duration) bool { return at/time.Minute%2 == 1 })
		}},
		{"A dependency that fails more, the more it is called", overload},
	}
}

// both runs busy traffic with no gate, and with one.
func both(r *row, dependency func(*world) func(job, time.Duration) error) (bare, gated *world) {
	bare, gated = busyWorld(), busyWorld()
	bare.gate, bare.answer, gated.answer = nil, dependency(bare), dependency(gated)
	return bare.run(r.T), r.run(gated)
}

func againstNoGate(r *row, fails func(*world, time.Duration) bool) {
	bare, gated := both(r, func(w *world) func(job, time.Duration) error {
		return func(_ job, at time.Duration) error {
			if fails(w, at) {
				return errDown
			}
			return nil
		}
	})
	with, without := gated.p99(nil), bare.p99(nil)
	r.want(with <= without*5/4, fmt.Sprintf("p99 of %s, against %s and %d dead with no gate", short(with), short(without), len(bare.dead)), "1.25 times")
}

// overload has a dependency that can take half as much again as normal traffic.
// Beyond that it fails more and more, up to 9 calls in 10 at twice its capacity.
// An outage of a minute sets off the retries.
func overload(r *row) {
	bare, gated := both(r, func(w *world) func(job, time.Duration) error {
		capacity, first := 1.5*float64(len(w.jobs))*10/traffic.Seconds(), 0
		return func(j job, at time.Duration) error {
			for first < len(w.calls) && w.calls[first].at < at-10*time.Second {
				first++
			}
			if load := float64(len(w.calls)-first) / capacity; w.random.Float64() < min(load-1, 0.9) {
				return errDown
			}
			return downBetween(outageStart, outageStart+time.Minute)(j, at)
		}
	})
	ok, failed := gated.between(traffic-5*time.Minute, traffic)
	r.want(20*failed < ok+failed, percent(float64(failed), float64(ok+failed))+" of calls fail in the last 5 min", "5%")
	r.want(len(gated.calls) < len(bare.calls), fmt.Sprintf("%d calls, against %d and %d dead with no gate", len(gated.calls), len(bare.calls), len(bare.dead)), "fewer")
}
