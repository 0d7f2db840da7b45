package gate_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
)

// These tests look for ways around a pause or a declared limit, and for jobs that one strands.

// starts returns when each job was last called, in order.
func (d *dependency) starts() (all []time.Time) {
	for _, at := range d.times {
		all = append(all, at)
	}
	slices.SortFunc(all, time.Time.Compare)
	return all
}

// inStep returns a function that calls d in one step behind g.
func (d *dependency) inStep(g *handler.Gate, before time.Duration) func(context.Context, string) error {
	return func(ctx context.Context, job string) error {
		time.Sleep(before)
		_, err := handler.Do(ctx, handler.Step[bool]{Name: "call", Gate: g.For(tenant(job)), Run: func(ctx context.Context) (bool, error) {
			return true, d.call(ctx, job)
		}})
		return err
	}
}

func TestASlowRateOutlastsTheItemsUsualLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d dependency
		daily := handler.Gate{Name: "api", Limit: handler.Limit{Rate: 1, Per: 24 * time.Hour}}
		s := handlertest.New(t, d.call, config(daily), handlertest.Options{Clock: true})
		s.Send("a/0")
		s.Run(3 * time.Hour)
		s.Send("a/1")
		s.Run(time.Hour)
		equal(t, "calls", d.take(), "a/0")
	})
}

func TestAnOpenBreakerIsNoWayAroundAPauseOrALimit(t *testing.T) {
	for name, limit := range map[string]handler.Limit{"paused": {}, "limited": {Rate: 1}} {
		synctest.Test(t, func(t *testing.T) {
			var d dependency
			var store table
			cfg := config(handler.Gate{Name: "api", Limit: limit})
			s := handlertest.New(t, d.call, cfg, handlertest.Options{Store: &store})
			d.answer("a", errDown)
			s.Send(jobs("a", 10)...)
			for !store.state(t, "a").Open {
				s.Run(time.Second)
			}
			if name == "paused" {
				s.Pause(api.Name, "")
			}
			var last dependency
			s = handlertest.New(t, last.call, cfg, handlertest.Options{Store: &store, MaxReceiveCount: 1})
			s.Send("a/x", "a/y", "a/z")
			s.Run(time.Second)
			equal(t, "calls on the last receive, "+name, last.take(), "")
		})
	}
}

// noCallAfterAPause pauses the gate while s runs, and expects no call from 3 s later.
func noCallAfterAPause(t *testing.T, s *handlertest.Stack[string], d *dependency, after time.Duration) {
	t.Helper()
	inForce := time.Now().Add(after + 3*time.Second)
	time.AfterFunc(after, func() { s.Pause(api.Name, "") })
	s.Run(after + time.Minute)
	if starts := d.starts(); starts[len(starts)-1].After(inForce) {
		t.Errorf("a call came %v after the pause was in force", starts[len(starts)-1].Sub(inForce))
	}
}

func TestAPauseStopsACallThatWaitsForItsPermit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d dependency
		s := handlertest.New(t, d.call, config(handler.Gate{Name: "api", Limit: handler.Limit{Rate: 120}}), handlertest.Options{Environments: 70})
		s.Send(jobs("a", 700)...)
		noCallAfterAPause(t, s, &d, time.Second)
	})
}

func TestAPauseStopsAStepWhosePermitWasTakenBeforeTheClaim(t *testing.T) {
	for after := 20 * time.Second; after < time.Minute; after += 5 * time.Second {
		synctest.Test(t, func(t *testing.T) {
			var d dependency
			slow := handler.Gate{Name: "api", Limit: handler.Limit{Rate: 1, Per: 5 * time.Second}}
			s := handlertest.New(t, d.inStep(&slow, 10*time.Second), config(handler.Gate{}), handlertest.Options{Environments: 5})
			s.Send(jobs("a", 10)...)
			noCallAfterAPause(t, s, &d, after)
		})
	}
}

func TestCallsThatWaitedForASlotKeepToTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d dependency
		both := handler.Gate{Name: "api", Limit: handler.Limit{Rate: 1, Concurrency: 4}}
		start := time.Now()
		s := handlertest.New(t, func(ctx context.Context, job string) error {
			rest := 8*time.Second - time.Since(start)%(8*time.Second) // so all slots come free at once
			defer time.Sleep(rest)
			return d.call(ctx, job)
		}, config(both), handlertest.Options{Clock: true, Environments: 10})
		s.Send(jobs("a", 60)...)
		s.Drain()
		starts := d.starts()
		equal(t, "jobs", len(starts), 60)
		for i := range starts[2:] {
			if gap := starts[i+2].Sub(starts[i]); gap < 1250*time.Millisecond {
				t.Fatalf("three calls came within %v", gap)
			}
		}
	})
}

func TestTheClockPacesALineThatOnlyItsKeysLimitHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d dependency
		perKey := handler.Gate{Name: "api", PerKey: handler.Limit{Rate: 1, Per: time.Minute}}
		s := handlertest.New(t, d.call, config(perKey), handlertest.Options{Clock: true})
		s.Send(jobs("a", 100)...)
		s.Drain()
		equal(t, "jobs", len(d.starts()), 100)
		if writes := s.Calls().Writes; writes > 1500 {
			t.Errorf("100 jobs made %d writes", writes)
		}
	})
}

func TestAStepDoesNotWaitForWhatItsOwnJobHolds(t *testing.T) {
	for _, limit := range []handler.Limit{{Concurrency: 1}, {Rate: 1, Per: time.Minute}} {
		synctest.Test(t, func(t *testing.T) {
			var d dependency
			g := handler.Gate{Name: "api", Limit: limit}
			cfg := config(g)
			cfg.Gate = func(string) handler.Gate { return g }
			s := handlertest.New(t, d.inStep(&g, 0), cfg, handlertest.Options{Clock: true})
			s.Send("a/0")
			s.Run(time.Hour)
			equal(t, "the job", s.Job("a/0"), handlertest.Job{State: "succeeded", Attempts: 1})
		})
	}
}

func TestADeployChangesTheLimitOfStepsThatAlreadyWait(t *testing.T) {
	// deploy lets 30 jobs wait under one limit, and returns when they start under another.
	deploy := func(t *testing.T, from, to handler.Limit) []time.Time {
		t.Helper()
		var d dependency
		g := handler.Gate{Name: "api", Limit: from}
		s := handlertest.New(t, d.inStep(&g, 0), config(handler.Gate{}), handlertest.Options{Clock: true})
		s.Pause(api.Name, "")
		s.Send(jobs("a", 30)...)
		s.Run(time.Minute)
		g.Limit = to
		s.Resume(api.Name, "")
		s.Run(10 * time.Minute)
		return d.starts()
	}
	fast, slow := handler.Limit{Rate: 10}, handler.Limit{Rate: 1, Per: time.Hour}
	synctest.Test(t, func(t *testing.T) {
		if n := len(deploy(t, fast, slow)); n != 1 {
			t.Errorf("%d calls in 10 minutes, at one an hour", n)
		}
	})
	for _, to := range []handler.Limit{fast, {}} {
		synctest.Test(t, func(t *testing.T) { equal(t, "calls at a higher rate, or none", len(deploy(t, slow, to)), 30) })
	}
}
