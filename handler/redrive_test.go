package handler_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

func TestARedriveOnAWSStartsANewRun(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{Retry: retry.Policy{MaxAttempts: 2}}, always(errDown))
		m, early := send("a"), send("a")
		r.follow(m, "10 0")
		r.follow(early, "0 0") // sent before the death: a dead letter, not a redrive
		r.wantRuns("a a")
		first := r.job("a")

		r.follow(resend(m), "10 0")
		again := r.job("a")
		equal(t, "runs, history, letters", fmt.Sprint(again.Run, len(again.History), len(again.DeadLetters)), "2 4 3")
		equal(t, "first send", again.FirstSent, first.FirstSent)
	})
}

func TestARedriveOnLocalStackKeepsTheIDAndCount(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{Retry: retry.Policy{MaxAttempts: 3}}, always(errDown))
		m := send("a")
		for range 3 {
			r.follow(m, "10 20"+strings.Repeat(" 0", 28))
			r.wantRuns("a a a")
			m.receives++ // the move task receives it too
		}
	})
}

func TestAClockAheadOfOursDoesNotLookLikeARedrive(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{}, always(errBad))
		m := send("a")
		m.sent = m.sent.Add(time.Second)
		r.follow(m, "0 0 0")
		r.wantRuns("a")
	})
}

func TestAStalledJobIsRedrivenLikeADeadOne(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{Retry: retry.Policy{MaxAttempts: 3}}, always(errDown))
		m, slow := send("a"), send("b")
		r.want("10 10", m, slow)
		time.Sleep(2 * time.Hour)
		equal(t, "stalled", r.job("a").Stalled(time.Now()), true)
		r.follow(resend(m), "10 20 0")
		r.follow(slow, "20 0") // its own message, merely late
	})
}

func TestOnlyADeadJobTakesACorrectedPayload(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{}, func(_ context.Context, o order) error {
			return map[string]error{"": errBad, "flaky": errDown}[o.Note]
		})
		early := raw(`{"id":"a","note":"sent before"}`)
		r.want("0", send("a"))
		r.want("0", early)
		r.wantDead(r.stray(early), record.Conflict, "dead job")
		r.want("10", resend(raw(`{"id":"a","note":"flaky"}`)))
		r.want("0", resend(raw(`{"id":"a","note":"good"}`)))
		r.wantRuns("a a")
	})
}

func TestEveryDeadLetterHasAReasonHoweverMany(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{}, always(errBad))
		var copies []*msg
		for range 120 {
			copies = append(copies, send("a"))
		}
		for _, m := range copies {
			r.want("0", m)
			if _, listed := r.job("a").Knows(m.id); !listed {
				r.wantDead(r.stray(m), record.Rejected, "bad")
			}
		}
		r.wantRuns("a")
		r.wantMetric("Dead", 1)
	})
}

func TestAMessageDoesNotConflictWithItself(t *testing.T) {
	scenario(t, func(t *testing.T) {
		release := "1"
		r := newRig(t, config{Fingerprint: func(order) string { return release }}, always(errDown))
		m := send("a")
		r.follow(m, "10")
		release = "2" // a deploy adds or changes Config.Fingerprint
		r.want("20", m)
	})
}
