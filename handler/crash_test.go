package handler_test

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/job"
	"github.com/sqskit/sqskit/retry"
)

// A trip books a room and a seat, which can be cancelled, and issues a ticket,
// which cannot. Its providers honour idempotency keys.
type trip struct {
	mu        sync.Mutex
	booked    map[string]string // the step, by downstream key
	cancelled map[string]bool   // by the booking's key
	noTicket  error             // what the ticket office answers, before it does anything
}

func newTrip() *trip { return &trip{booked: map[string]string{}, cancelled: map[string]bool{}} }

func (p *trip) book(ctx context.Context, name string, takes time.Duration) error {
	step := handler.Step[string]{Name: name, Run: func(ctx context.Context) (string, error) {
		if name == "ticket" && p.noTicket != nil {
			return "", p.noTicket
		}
		key := handler.JobFrom(ctx).DownstreamKey
		p.mu.Lock()
		p.booked[key] = name
		p.mu.Unlock()
		return key, sleep(ctx, takes)
	}}
	if name != "ticket" {
		step.Compensate = func(_ context.Context, key string) error {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.cancelled[key] = true
			return nil
		}
	}
	_, err := handler.Do(ctx, step)
	return err
}

func (p *trip) inTurn(ctx context.Context, _ order) error {
	for _, name := range []string{"room", "seat", "ticket"} {
		if err := p.book(ctx, name, time.Second); err != nil {
			return err
		}
	}
	return nil
}

// sideBySide issues the ticket after the room, while the seat is still being booked.
func (p *trip) sideBySide(ctx context.Context, _ order) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.book(ctx, "seat", 3*time.Second) })
	group.Go(func() error {
		if err := p.book(ctx, "room", time.Second); err != nil {
			return err
		}
		return p.book(ctx, "ticket", time.Second)
	})
	return group.Wait()
}

// standing counts a step's effects that have not been undone.
func (p *trip) standing(name string) (n int) {
	for key, step := range p.booked {
		if step == name && !p.cancelled[key] {
			n++
		}
	}
	return n
}

// audit wants the trip to be whole, or undone, or left to a person with nothing undone.
func (p *trip) audit(t *testing.T, got handlertest.Job) {
	t.Helper()
	for _, name := range []string{"room", "seat", "ticket"} {
		named := got.Step == name || strings.Contains(got.Error, name)
		switch n := p.standing(name); {
		case n > 1, got.State == job.Succeeded && n != 1:
			t.Errorf("%d of %s stand: %+v", n, name, got)
		case got.State == job.Succeeded, n == 0:
		case name == "ticket" && len(p.cancelled) > 0:
			t.Errorf("the ticket is out, and bookings were cancelled: %+v", got)
		case !named && (got.Reason != job.ReasonUnknownOutcome || len(p.cancelled) > 0):
			t.Errorf("the %s stands, and the job does not say so: %+v", name, got)
		}
	}
}

// deployed runs fn on the test kit, keyed by the order's id. It logs nothing, unless cfg has a logger.
func deployed(t *testing.T, fn func(context.Context, order) error, cfg config, opts handlertest.Options) *handlertest.Stack[order] {
	t.Helper()
	if cfg.Key == nil {
		cfg.Key = func(o order) string { return o.ID }
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	return handlertest.New(t, fn, cfg, opts)
}

func TestNoCrashLeavesAnEffectUnaccounted(t *testing.T) {
	for shape, fn := range map[string]func(*trip, context.Context, order) error{"in turn": (*trip).inTurn, "side by side": (*trip).sideBySide} {
		for ending, c := range map[string]struct {
			policy   retry.Policy
			receives int
			noTicket error
		}{
			"nothing":        {},
			"attempts":       {policy: retry.Policy{MaxAttempts: 1}},
			"a crash budget": {policy: retry.Policy{Classes: map[retry.Class]retry.Budget{retry.Crash: {MaxAttempts: 1}}}},
			"age":            {policy: retry.Policy{MaxAge: 2 * time.Minute}},
			"receives":       {receives: 3, noTicket: retry.Mark(retry.Throttled, errDown)},
			"a refusal":      {noTicket: errBad},
			"postponing":     {policy: retry.Policy{MaxAge: 10 * time.Minute}, noTicket: retry.Postpone(6 * time.Minute)},
		} {
			t.Run(shape+" ended by "+ending, func(t *testing.T) {
				handlertest.CrashEverywhere(t, func(t *testing.T, opts handlertest.Options) {
					p := newTrip()
					p.noTicket, opts.MaxReceiveCount = c.noTicket, cmp.Or(c.receives, 9)
					stack := deployed(t, func(ctx context.Context, o order) error { return fn(p, ctx, o) }, config{Retry: c.policy}, opts)
					stack.Send(order{ID: "T"})
					stack.Drain()
					got := stack.Job("T")
					if got.State == job.Dead && got.Owed == "" || got.State == job.Succeeded {
						p.audit(t, got)
					} else if c.receives == 0 { // only a crash on a last receive can leave it to a redrive
						t.Errorf("the job has not ended: %+v", got)
					}

					if p.noTicket = nil; c.policy.MaxAge == 0 {
						time.Sleep(2 * time.Hour) // by now an unfinished job counts as stalled
						stack.Redrive()
						stack.Drain()
						equal(t, "the state after a redrive", stack.Job("T").State, job.Succeeded)
						p.audit(t, stack.Job("T"))
					}
				})
			})
		}
	}
}

func TestAJobWhoseStepsAreAllSavedFinishesDespiteItsLastCrash(t *testing.T) {
	scenario(t, func(t *testing.T) {
		var steps tape
		var calls int
		r := newRig(t, config{Retry: retry.Policy{MaxAttempts: 1}}, func(ctx context.Context, _ order) error {
			if err := undoable(ctx, "hold", &steps); err != nil {
				return err
			}
			if calls++; calls == 1 {
				return sleep(ctx, time.Minute)
			}
			return nil
		})
		m := send("a")
		r.crash(m)
		r.want("ack", m)
		steps.want(t, "") // nothing was undone
	})
}

// A check at the top of the function can change its answer between attempts. It
// then says nothing about how far the crashed attempt came.
func TestAVerdictBeforeTheFinishedStepsDoesNotSettleACrash(t *testing.T) {
	for name, verdict := range map[string]error{"a refusal": errBad, "a postponement": retry.Postpone(10 * time.Minute)} {
		t.Run(name, func(t *testing.T) {
			handlertest.CrashEverywhere(t, func(t *testing.T, opts handlertest.Options) {
				p, start := newTrip(), time.Now()
				stack := deployed(t, func(ctx context.Context, o order) error {
					if age := time.Since(start); age > time.Minute && age < 5*time.Minute && !handler.JobFrom(ctx).Compensating {
						return verdict
					}
					return p.inTurn(ctx, o)
				}, config{Retry: retry.Policy{MaxAge: 8 * time.Minute}}, opts)
				stack.Send(order{ID: "T"})
				stack.Drain()
				p.audit(t, stack.Job("T"))
			})
		})
	}
}
