package handler_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

func TestRetriesBackOffAndThenGoToTheDLQ(t *testing.T) {
	scenario(t, func(t *testing.T) {
		var jobs tape
		r := newRig(t, config{Retry: retry.Policy{MaxAttempts: 4}}, func(ctx context.Context, _ order) error {
			job := handler.JobFrom(ctx)
			jobs.add(fmt.Sprint(job.Key, job.Attempt, ":", job.Last))
			return errDown
		})
		m := send("a")
		r.follow(m, "10 20 40 0 0 0")
		jobs.want(t, "a1:false a2:false a3:false a4:true")
		r.wantDead(r.job("a"), record.Exhausted, "down")
		equal(t, "dead letter", r.job("a").DeadLetters[0].ID, m.id)
		equal(t, "sends", len(r.sqs.sent), 0)
		equal(t, "reads of the queue's settings", strings.Count(strings.Join(r.sqs.calls.take(), " "), "settings"), 1)
	})
}

func TestAZeroConfigMakesTenAttemptsWithFullJitter(t *testing.T) {
	scenario(t, func(t *testing.T) {
		runs := 0
		stack := handlertest.New(t, func(context.Context, string) error { runs++; return errDown }, handler.Config[string]{}, handlertest.Options{})
		stack.Send("text")
		start := time.Now()
		stack.Drain()
		const unjittered = (10 + 20 + 40 + 80 + 160 + 320 + 3*600) * time.Second
		if took := time.Since(start); runs != 10 || took < time.Minute || took >= unjittered || len(stack.DeadLetters()) != 1 {
			t.Errorf("%d runs in %v left %v", runs, took, stack.DeadLetters())
		}
	})
}

func TestReceivesThatDidNotRunTheJobSpendNoAttempts(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{Retry: retry.Policy{MaxAttempts: 3}}, always(errDown))
		r.follow(send("a").received(12), "10 20 0")
	})
}

func TestACopyThatArrivesEarlyWaits(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{}, always(errDown))
		r.want("10", send("a"))
		time.Sleep(3 * time.Second)
		r.want("7", send("a"))
		r.wantRuns("a")
	})
}

func TestEachClassMeetsItsDefault(t *testing.T) {
	for name, c := range map[string]struct {
		fn      func(context.Context, order) error
		answers string
		class   retry.Class
		reason  record.Reason
	}{
		"permanent": {always(errBad), "0", retry.Permanent, record.Rejected},
		"auth":      {always(retry.Mark(retry.Auth, errDown)), "0", retry.Auth, record.Rejected},
		"expired":   {always(retry.Mark(retry.Expired, errDown)), "0", retry.Expired, record.Expired},
		"skip":      {always(retry.Mark(retry.Skip, errDown)), "ack ack", retry.Skip, ""},
		"throttled": {always(retry.After(time.Hour, retry.Mark(retry.Throttled, errDown))), "3600", retry.Throttled, ""},
		"panic":     {func(context.Context, order) error { panic("boom") }, "10 0", retry.Crash, record.Exhausted},
		"goexit":    {func(context.Context, order) error { runtime.Goexit(); return nil }, "10", retry.Crash, ""},
		"timeout":   {func(ctx context.Context, _ order) error { <-ctx.Done(); return errors.New("gave up") }, "10 20", retry.Timeout, ""},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T) {
				r := newRig(t, config{Timeout: 5 * time.Second}, c.fn)
				r.follow(send("a"), c.answers)
				equal(t, "class", r.job("a").Cause.Class, c.class)
				equal(t, "reason", r.job("a").Cause.Reason, c.reason)
			})
		})
	}
}

func TestUsersClassifyAndChooseThePolicy(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{
			Classify: func(err error) retry.Class {
				return map[bool]retry.Class{true: retry.Throttled}[errors.Is(err, errDown)]
			},
			RetryFor: func(o order) retry.Policy {
				if o.ID == "bad" {
					return retry.Policy{MaxAttempts: -1}
				}
				return retry.Policy{Jitter: retry.NoJitter, Classes: map[retry.Class]retry.Budget{retry.Throttled: {MaxAttempts: len(o.ID), Backoff: retry.Fixed(time.Minute)}}}
			},
		}, always(errDown))
		r.follow(send("ab"), "60 0")
		r.follow(send("abcd"), "60 60 60 0")
		bad := send("bad")
		r.want("0", bad)
		r.wantDead(r.stray(bad), record.BadCode, "Config.RetryFor returned a bad policy: MaxAttempts")
	})
}

func TestTheEnvironmentOverridesTheNumbers(t *testing.T) {
	t.Setenv("SQSKIT_MAX_ATTEMPTS", "3")
	t.Setenv("SQSKIT_BACKOFF", "2m,4m")
	t.Setenv("SQSKIT_SPEEDUP", "60")
	scenario(t, func(t *testing.T) {
		newRig(t, config{Retry: retry.Policy{MaxAttempts: 9}}, always(errDown)).follow(send("a"), "2 4 0")
	})
}

func TestAPostponementSpendsNoAttempt(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{Retry: retry.Policy{MaxAttempts: 1}}, always(retry.Postpone(time.Minute)))
		r.follow(send("a"), "60 60 60")
		equal(t, "attempts", r.job("a").Attempt, 0)
	})
}

func TestAWaitBeyondTwelveHoursTakesSeveralReceives(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{}, always(retry.After(30*time.Hour, errDown)))
		r.follow(send("a"), "42720 42720 22560")
		r.wantRuns("a")
	})
}

func TestAnOldJobIsDeadWithoutRunningEvenAfterARedrive(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{Retry: retry.Policy{MaxAge: 25 * time.Second}}, always(errDown))
		m := send("a")
		r.follow(m, "10 20 0")
		r.want("0", resend(m))
		r.wantDead(r.job("a"), record.Expired, "MaxAge of 25s")
		r.wantRuns("a a")
		r.operate("a", func(rec *record.Record) error { return rec.ResetAge(time.Now()) })
		r.want("10", resend(m))
	})
}

func TestAWaitThatNearsRetentionIsDeathInstead(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{Retry: retry.Policy{Backoff: retry.Fixed(4 * time.Hour)}}, always(errDown))
		r.sqs.retention = 8*time.Hour + 30*time.Minute
		r.follow(send("a"), "14400 0")
		r.wantDead(r.job("a"), record.Retention, "down")

		old := send("b")
		old.sent = old.sent.Add(-8 * time.Hour)
		r.store.failCalls("", errDown)
		r.want("0", old) // with the table down it heads for the DLQ all the same
	})
}

func TestADeadMessageCannotSpinWithoutAKnownRedrivePolicy(t *testing.T) {
	scenario(t, func(t *testing.T) {
		for _, breakSettings := range []func(*spySQS){
			func(s *spySQS) { s.maxReceives = 0 },
			func(s *spySQS) { s.failCalls("settings") },
		} {
			r := newRig(t, config{}, func(_ context.Context, o order) error { return map[string]error{"a": errBad, "b": errDown}[o.ID] })
			breakSettings(r.sqs)
			if wait, _ := strconv.Atoi(r.deliver(send("a"))); wait < 5 {
				t.Errorf("it waited %d s", wait)
			}
			r.follow(send("b").received(40), "10 20")
		}
	})
}

func TestTheLastReceiveIgnoresTheBackoff(t *testing.T) {
	scenario(t, func(t *testing.T) {
		last := false
		r := newRig(t, config{}, func(ctx context.Context, _ order) error { last = handler.JobFrom(ctx).Last; return errDown })
		m := send("a")
		r.want("10", m)

		other := send("a").received(29) // a copy does not own the run
		r.want("0", other)
		r.wantDead(r.stray(other), record.OutOfReceives, "key a")
		equal(t, "state", r.job("a").State, record.Retrying)

		r.want("0", m.received(29))
		r.wantRuns("a a")
		equal(t, "Job.Last", last, true)
		r.wantDead(r.job("a"), record.OutOfReceives, "down")
	})
}

func TestTheLastReceiveNeverRunsBeforeItWasToldTo(t *testing.T) {
	scenario(t, func(t *testing.T) {
		for _, err := range []error{retry.After(time.Hour, errDown), retry.Postpone(time.Hour)} {
			r := newRig(t, config{}, always(err))
			m := send("a")
			r.want("3600", m)
			r.want("0", m.received(29))
			r.wantRuns("a")
			r.wantDead(r.job("a"), record.OutOfReceives, strings.Fields(err.Error())[0])
			r.want("3600", resend(m)) // a redrive is a new run, and does not wait
			r.wantRuns("a")
		}
	})
}

func TestTheOnlyReceiveIsTheLast(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{}, always(errDown))
		r.sqs.maxReceives = 1
		r.want("0", send("a"))
		r.wantDead(r.job("a"), record.OutOfReceives, "down")
	})
}
