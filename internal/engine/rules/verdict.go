// Package rules decides what becomes of a message. Each rule takes a record
// and facts, and returns a [Plan]. None reads a clock, draws a random number
// or does I/O.
//
// [Arrive] is for a message that meets its record, [End] for an attempt that
// has ended, and [Dispose] for a message that stays on the queue.
// docs/guarantee.md says the same in words.
package rules

import (
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// An Outcome is what became of one delivery. Its text is in logs.
type Outcome string

// The outcomes.
const (
	Succeeded    Outcome = "succeeded"
	Skipped      Outcome = "skipped"
	Cancelled    Outcome = "cancelled"
	Duplicate    Outcome = "duplicate"
	Retrying     Outcome = "retrying"
	Deferred     Outcome = "deferred"
	Parked       Outcome = "parked"
	Compensating Outcome = "compensating"
	Dead         Outcome = "dead"
	DeadLetter   Outcome = "dead_letter" // the job was dead already
)

// A Way is how a message leaves the invocation.
type Way int

// The ways.
const (
	Leave       Way = iota // report it as failed, and leave its visibility alone
	Acknowledge            // its job is done, or is held by another copy
	Hide                   // until the verdict's time
	Release                // at once, toward the DLQ
	Park                   // acknowledge it, since its record now holds it
	Repair                 // acknowledge it, once the repair queue holds it
	Continue               // none yet: its job goes straight on
)

// Deletes reports whether the message is acknowledged.
func (w Way) Deletes() bool { return w == Acknowledge || w == Park || w == Repair }

// A Wait is a time for a message to stay away.
type Wait struct {
	Why    record.Why    // empty for a retry's backoff
	Until  time.Time     // zero in a gate's line
	Length time.Duration // before any speedup
}

// A Verdict says what to do with a message, and why.
type Verdict struct {
	Outcome Outcome
	Way     Way
	Wait    Wait
	Cause   record.Cause
}

// IsDead reports whether the message's job is dead.
func (v Verdict) IsDead() bool { return v.Outcome == Dead || v.Outcome == DeadLetter }

// HoldsGroup reports whether the messages behind this one in its FIFO group must wait.
func (v Verdict) HoldsGroup() bool { return !v.Way.Deletes() && (!v.IsDead() || v.Wait.Why != "") }

// Defer returns the verdict on a message that waits and spends no attempt.
func Defer(w Wait) Verdict { return Verdict{Outcome: Deferred, Way: Hide, Wait: w} }

// An Action is what the engine does about a [Plan].
type Action int

// The actions.
const (
	Answer Action = iota // with the verdict; nothing is written
	Write                // the record, then answer
	Claim                // write the record, then run the job
	Reject               // record the message under its own id, then answer
)

// A Plan is a rule's decision.
type Plan struct {
	Action  Action
	Record  record.Record
	Verdict Verdict
	// Crashed says that Record now tells of an attempt that ended unseen.
	Crashed bool
	// CountInMetrics says that the attempt's failure belongs in the metrics.
	CountInMetrics bool
}

// NeedsClock reports whether the plan holds only if the queue has a live clock.
func (p Plan) NeedsClock() bool {
	return p.Verdict.Way == Park || p.Record.Cause.Reason == record.WaitedTooLong
}

func answer(v Verdict) Plan { return Plan{Action: Answer, Verdict: v} }

// write returns the plan that stores r, with the verdict that its state implies.
func write(r record.Record) Plan {
	v := Verdict{Cause: r.Cause}
	switch r.State {
	case record.Succeeded:
		v.Outcome, v.Way = Succeeded, Acknowledge
	case record.Skipped:
		v.Outcome, v.Way = Skipped, Acknowledge
	case record.Cancelled:
		v.Outcome, v.Way = Cancelled, Acknowledge
	case record.Dead:
		v.Outcome, v.Way = Dead, Release
	case record.Compensating:
		v.Outcome, v.Way = Compensating, Continue
	default:
		v.Outcome, v.Way = Retrying, Continue
	}
	return Plan{Action: Write, Record: r, Verdict: v}
}
