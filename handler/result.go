package handler

import (
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// An outcome is what became of one delivery. Its text is in logs and [Result].
type outcome string

const (
	succeeded    outcome = "succeeded"
	skipped      outcome = "skipped"
	duplicate    outcome = "duplicate"
	retrying     outcome = "retrying"
	deferred     outcome = "deferred"
	compensating outcome = "compensating"
	dead         outcome = "dead"
	deadLetter   outcome = "dead_letter" // the job was dead already
)

// Why a message was deferred.
const (
	whyBusy      = "busy"
	whyEarly     = "not_due"
	whyHeld      = "held"
	whyNoTime    = "out_of_time"
	whyPostponed = "postponed"
	whyBreaker   = "breaker_open"
	whyBudget    = "retry_budget"
	whyToolkit   = "toolkit_error"
)

// A result says what to do with a message, and why. The zero value reports it
// as failed and leaves its visibility alone.
type result struct {
	outcome outcome
	ack     bool      // delete it
	buried  bool      // it is stored as dead, so its FIFO group may go on
	until   time.Time // when it should come back
	now     bool      // release it at once, toward the DLQ

	why      string        // the reason for a deferral
	wait     time.Duration // before any speedup
	cause    record.Cause
	attempt  int // zero if the function did not run
	duration time.Duration
	stack    []byte
	repaired bool
}

// resultOf reports a record that this delivery has just written.
func resultOf(r record.Record) result {
	res := result{cause: r.Cause, until: r.Due()}
	switch r.State {
	case record.Succeeded:
		res.outcome, res.ack = succeeded, true
	case record.Skipped:
		res.outcome, res.ack = skipped, true
	case record.Dead:
		res.outcome = dead
	case record.Compensating:
		res.outcome = compensating
	default:
		res.outcome = retrying
	}
	return res
}
