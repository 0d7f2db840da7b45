package gate

import (
	"context"
	"errors"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// A Release decides, for one tick, when the jobs in a gate's lines go back to
// the queue. It is not safe for concurrent use.
type Release struct {
	gates *Gates
	whole *turns
	keys  map[string]*turns
}

// turns hands out the times at which one level's waiting jobs may come back.
type turns struct {
	visit     visit
	state     State
	next, end time.Time
	step      time.Duration
	gave      bool
	probed    bool
}

func newTurns(v visit) *turns {
	s, now := v.state(), time.Now()
	t := &turns{visit: v, state: s, next: s.nextInLine(now)}
	t.end = releaseUntil(t.next, now)
	if pace := s.pace(now); pace > 0 {
		t.step = seconds(1 / pace)
	}
	return t
}

// releaseUntil returns the last time that a tick may hand out, given the first.
// It may fill the horizon, or else a fifth of what is free within twice that.
// So the clocks of several queues each leave some for the next.
func releaseUntil(next, now time.Time) time.Time {
	free := now.Add(2 * horizon).Sub(next)
	return latest(now.Add(horizon), next.Add(free/5))
}

func (t *turns) open() bool { return !t.state.Shut() && !t.next.After(t.end) }

// Release reads a gate, for a tick that has found its lines.
func (g *Gates) Release(ctx context.Context, id string, problem func(error)) (*Release, error) {
	v := g.visit(record.Gate{ID: id}, problem)
	if err := v.locked(ctx, func() error { return v.look(ctx, 0) }); err != nil {
		return nil, err
	}
	return &Release{gates: g, whole: newTurns(v), keys: map[string]*turns{}}, nil
}

// levels returns the levels that a line waits at, and reads the key's if it may hold jobs back.
func (r *Release) levels(ctx context.Context, key string) ([]*turns, error) {
	w := r.whole.state
	if key == "" || w.Shut() || w.Gate.PerKey == (record.Limit{}) && !w.lists(key, time.Now()) {
		return []*turns{r.whole}, nil
	}
	if r.keys[key] == nil {
		gate := w.Gate
		gate.Key = key
		v := r.gates.visit(gate, r.whole.visit.problem)
		if err := v.locked(ctx, func() error { return v.look(ctx, 0) }); err != nil {
			return nil, err
		}
		r.keys[key] = newTurns(v)
	}
	return []*turns{r.keys[key], r.whole}, nil
}

// Shut returns the state of the level at which a key's line is shut, if it is.
func (r *Release) Shut(ctx context.Context, key string) (s State, shut bool, err error) {
	levels, err := r.levels(ctx, key)
	if err != nil {
		return s, false, err
	}
	return levels[0].state, levels[0].state.Shut(), nil
}

// Next returns when the next job in a key's line should come back, or false if
// that is not within this tick's reach.
func (r *Release) Next(ctx context.Context, key string) (at time.Time, ok bool, err error) {
	if !r.whole.open() {
		return at, false, nil
	}
	levels, err := r.levels(ctx, key)
	if err != nil || !levels[0].open() {
		return at, false, err
	}
	for _, t := range levels {
		at, t.next = latest(at, t.next), t.next.Add(t.step)
		t.gave = true
	}
	return at, true, nil
}

// NeedsProbe reports whether a job that waits at an open breaker should be sent
// as its probe, because no message has come to be one. If this environment
// knows the gate's health check, it runs that instead.
func (r *Release) NeedsProbe(ctx context.Context, gate record.Gate, failedBefore bool) bool {
	levels, err := r.levels(ctx, gate.Key)
	if err != nil {
		return false
	}
	t := levels[0]
	if t.probed || !t.state.Open || t.state.Paused || !t.state.probeDue(gate, failedBefore, t.visit.moment()) {
		return false
	}
	t.probed = true
	check := r.gates.check(gate.ID, nil)
	if !gate.Checked || check == nil {
		return true
	}
	if t.visit.takeProbe(ctx, gate, false) && t.visit.checkHealth(ctx, check) {
		*t = *newTurns(t.visit)
	}
	if t != r.whole {
		_ = list(ctx, r.whole.visit, t.visit) // reported; the key's next probe tries again
	}
	return false
}

// Commit books the times that were handed out. waiting has the keys whose lines are not empty.
func (r *Release) Commit(ctx context.Context, waiting map[string]bool) error {
	err := r.whole.commit(ctx, len(waiting) > 0 && !r.whole.open())
	for key, t := range r.keys {
		err = errors.Join(err, t.commit(ctx, waiting[key] && !t.open()), list(ctx, r.whole.visit, t.visit))
	}
	return err
}

func (t *turns) commit(ctx context.Context, crowded bool) error {
	crowded = crowded && !t.state.Shut()
	if t.step == 0 || !t.gave && !crowded && t.state.Crowded.IsZero() {
		return nil
	}
	return t.visit.locked(ctx, func() error {
		return t.visit.update(ctx, func(s *State, m moment) bool {
			if s.Crowded = (time.Time{}); crowded {
				s.crowd(m.now)
			}
			// Another queue's clock may have given the same times. They count once,
			// since a job that then gets no permit books another time.
			if t.gave {
				s.Line = latest(s.Line, t.next).UTC()
			}
			s.binds(m)
			return true
		})
	})
}
