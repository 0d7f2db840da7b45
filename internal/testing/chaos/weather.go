//go:build unix

package main

import (
	"net/http"
	"time"
)

// At the round's speedup, these are half an hour and a quarter of one.
const tenantBrokenFor, outageFor = 18 * time.Second, 9 * time.Second

// The weather is what makes jobs wait in a round with gates. One tenant cannot
// be notified at first, later nobody can, and one job in five is postponed once.
type weather struct {
	start, outageStart time.Time
	postponed          map[int]bool
}

// turnAway returns the status of a call that the weather refuses, or 0.
func (w *weather) turnAway(job int, operation string, halfway bool, now time.Time) int {
	if w.start.IsZero() {
		w.start, w.postponed = now, map[int]bool{}
	}
	if halfway && w.outageStart.IsZero() {
		w.outageStart = now
	}
	tenantBroken := job%10 == 4 && now.Sub(w.start) < tenantBrokenFor
	switch {
	case operation == notify && (tenantBroken || now.Sub(w.outageStart) < outageFor):
		return http.StatusServiceUnavailable
	case completes(operation) && job%5 == 1 && !w.postponed[job]:
		w.postponed[job] = true
		return http.StatusTooEarly
	}
	return 0
}
