//go:build unix

package main

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// A script writes a history by hand. Process n writes as owner n.
type script struct {
	history
	now   time.Time
	inDLQ map[int]bool
}

func (s *script) put(pid, job int, r record.Record) {
	s.applied(write{job: job, pid: pid, token: strconv.Itoa(pid) + ".1", record: r})
}

// try claims a job, and makes its call.
func (s *script) try(pid, job int) {
	s.now = s.now.Add(time.Millisecond)
	s.put(pid, job, record.Record{State: record.Running, Attempt: 1, Started: s.now, Lease: s.now.Add(lease)})
	s.called(job, 1, pid, job)
}

func (s *script) end(pid, job int, state record.State) { s.put(pid, job, record.Record{State: state}) }

func (s *script) succeed(pid, job int) {
	s.try(pid, job)
	s.end(pid, job, record.Succeeded)
}

// Each case is about job 1, which lies between the flaky job 0 and job 2.
func TestJudge(t *testing.T) {
	for name, c := range map[string]struct {
		play    func(*script)
		broken  []string
		repeats int
	}{
		"sound":     {play: func(s *script) { s.succeed(1, 1) }},
		"never ran": {play: func(*script) {}, broken: []string{lost}},
		"dead":      {play: func(s *script) { s.inDLQ[1] = true }, broken: []string{healthyDead}},
		"overtaken": {play: func(s *script) { s.succeed(1, 2); s.succeed(1, 1) }, broken: []string{reordered}},
		"no claim":  {play: func(s *script) { s.succeed(1, 1); s.called(1, 1, 2, 1) }, broken: []string{unclaimed}},
		"run again": {play: func(s *script) { s.succeed(1, 1); s.succeed(2, 1) }, broken: []string{afterSuccess, unexplained}},
		"killed before its record": {repeats: 1, play: func(s *script) {
			s.try(1, 1)
			s.held(1, s.now)[0].harm = killed
			s.now = s.now.Add(lease)
			s.succeed(2, 1)
		}},
		"taken over within the lease": {broken: []string{twoOwners, unexplained}, play: func(s *script) {
			s.try(1, 1)
			s.held(1, s.now)[0].harm = frozen
			s.succeed(2, 1)
		}},
		"unrecorded for no reason": {broken: []string{unexplained}, play: func(s *script) {
			s.try(1, 1)
			s.now = s.now.Add(lease)
			s.succeed(2, 1)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{now: time.Unix(1, 0), inDLQ: map[int]bool{}}
			s.try(1, 0)
			s.end(1, 0, record.Retrying)
			s.succeed(1, 0)
			c.play(s)
			if !s.job(2).succeeded {
				s.succeed(1, 2)
			}
			v := judge(workload{jobs: 3, order: []int{0, 1, 2}}, &s.history, s.inDLQ, true)
			if got := slices.Sorted(maps.Keys(v.broken)); !slices.Equal(got, c.broken) || v.repeats[killed] != c.repeats {
				t.Errorf("got %q and the repeats %v, want %q and %d", got, v.repeats, c.broken, c.repeats)
			}
		})
	}
}

func TestAFifthOfTheMessagesAreCopies(t *testing.T) {
	w := newWorkload(10_000)
	if jobs := len(slices.Compact(slices.Sorted(slices.Values(w.order)))); len(w.order) != 10_000 || jobs != 8000 {
		t.Errorf("got %d messages for %d jobs", len(w.order), jobs)
	}
}
