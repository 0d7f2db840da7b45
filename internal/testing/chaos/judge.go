//go:build unix

package main

import (
	"net/http"
	"slices"
)

// The ways to break the guarantee.
const (
	lost         = "jobs lost"
	healthyDead  = "healthy jobs in the DLQ"
	reordered    = "FIFO reorderings"
	afterSuccess = "claims after a recorded success"
	twoOwners    = "claims during another's lease"
	unclaimed    = "calls without a claim"
	unexplained  = "repeated effects, unexplained"
)

var violations = []string{lost, healthyDead, reordered, afterSuccess, twoOwners, unclaimed, unexplained}

// A verdict has the jobs that show each violation, and counts the repeated
// effects that fell in the documented window, by cause.
type verdict struct {
	broken  map[string][]int
	repeats map[string]int
}

func (v verdict) add(violation string, job int) {
	v.broken[violation] = append(v.broken[violation], job)
}

func judge(w workload, h *history, inDLQ map[int]bool, fifo bool) verdict {
	v := verdict{broken: map[string][]int{}, repeats: map[string]int{}}
	for _, job := range h.strays {
		v.add(unclaimed, job)
	}
	for job := range w.jobs {
		attempts := h.job(job).attempts
		v.judgeClaims(attempts)
		switch done := v.judgeEffects(attempts); {
		case inDLQ[job] && !poison(job):
			v.add(healthyDead, job)
		case !inDLQ[job] && !done:
			v.add(lost, job)
		}
	}
	if fifo {
		v.judgeOrder(w, h.attempts)
	}
	return v
}

func (v verdict) judgeClaims(attempts []*attempt) {
	for i, a := range attempts {
		if a.afterSuccess {
			v.add(afterSuccess, a.job)
		}
		if i > 0 && !attempts[i-1].released && a.started.Before(attempts[i-1].lease) {
			v.add(twoOwners, a.job)
		}
	}
}

// judgeEffects reports whether a job had its effect. It may have it again only
// if the attempt before was harmed, never recorded its end, and lost its lease.
func (v verdict) judgeEffects(attempts []*attempt) bool {
	var before *attempt
	for _, a := range attempts {
		for _, c := range a.calls {
			switch {
			case c.status != http.StatusOK:
				continue
			case before == nil:
			case before.harm != "" && !before.released && !a.started.Before(before.lease):
				v.repeats[before.harm]++
			default:
				v.add(unexplained, a.job)
			}
			before = a
		}
	}
	return before != nil
}

// judgeOrder takes calls in the order of their claims, since a frozen process
// makes its own late. In a group, their messages' positions must never fall.
// Until a job has its final answer, a copy counts as the job's first message.
func (v verdict) judgeOrder(w workload, attempts []*attempt) {
	reached, answered := map[int]int{}, map[int]bool{}
	for _, a := range attempts {
		for _, c := range a.calls {
			position := c.position
			if !answered[a.job] {
				position = slices.Index(w.order, a.job)
			}
			answered[a.job] = answered[a.job] || c.status != http.StatusServiceUnavailable
			if position < reached[group(a.job)] {
				v.add(reordered, a.job)
			}
			reached[group(a.job)] = max(reached[group(a.job)], position)
		}
	}
}
