package handler

import (
	"context"
	"errors"
	"time"

	"github.com/sqskit/sqskit/internal/engine/breaker"
	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// A delivery is one message's way through one invocation.
type delivery struct {
	*batch
	message
	task

	stop      *groupStop // nil unless Config.StopGroup applies
	late      bool       // it had to wait for other jobs
	heldUntil time.Time  // set behind a FIFO message that must come back

	id      string // of its record
	entry   *ledger.Entry[record.Record]
	turn    int64            // its share of Handler.turns
	verdict *breaker.Verdict // nil until the breaker is asked
	undo    map[string]func(context.Context) error
}

// A flight lets copies of a message in one batch share its result.
type flight struct {
	done   chan struct{}
	result result
}

// deliver is the one path of every message: decode, claim, run, settle.
func (d *delivery) deliver() (res result) {
	if err := catch(func() error {
		d.task = d.decode(d.raw)
		res = d.conclude(d.process())
		d.report(res)
		return nil
	}); err != nil {
		res = d.deferForToolkit("call a hook", err)
	}
	return res
}

func (d *delivery) process() result {
	if d.receives > 1 {
		d.readLimits()
	}
	// On its last receive a message goes on, to leave a reason in the table.
	if wait, waits := d.obstacle(); waits && (d.unusable != nil || !d.onLastReceive(record.Record{})) {
		return wait
	}
	if err := d.unusable; err != nil {
		if retry.Classify(err).Class == retry.Skip {
			return d.recordStray(d.causeOf(err, retry.Skip))
		}
		cause := d.causeOf(err, retry.Permanent)
		cause.Reason = record.BadBody
		return d.recordStray(cause)
	}
	d.open(record.KindJob, d.key)

	f, first := d.board()
	if first {
		defer close(f.done)
		f.result = d.pursue()
		return f.result
	}
	<-f.done
	switch lead := f.result; {
	case lead.ack:
		return result{outcome: duplicate, ack: true}
	case lead.until.After(time.Now()):
		return result{outcome: deferred, why: whyEarly, until: lead.until, wait: lead.wait}
	}
	return d.pursue() // a dead job's copy needs its own entry among the dead letters
}

func (d *delivery) board() (f *flight, first bool) {
	d.boarding.Lock()
	defer d.boarding.Unlock()
	job := d.id + d.fingerprint
	if f = d.flights[job]; f != nil {
		return f, false
	}
	f = &flight{done: make(chan struct{})}
	d.flights[job] = f
	return f, true
}

func (d *delivery) open(kind record.Kind, key string) {
	d.id = record.ID(d.queue.scope, kind, key)
	d.entry = ledger.Open[record.Record](d.store, d.id)
}

// pursue takes the job as far as it can go now. Whenever someone else has
// written first, it decides again from what they wrote.
func (d *delivery) pursue() result {
	defer d.yieldTurn()
	if err := d.peek(); err != nil {
		return d.deferForToolkit("read the record", err)
	}
	for {
		before := d.entry.Value
		p := d.decide(before.Clone(), time.Now())
		switch {
		case p.action == answer:
			return p.result
		case p.action == reject:
			res := d.recordStray(p.result.cause)
			if res.outcome == dead {
				res.outcome = p.result.outcome
			}
			return res
		case p.action == claim && !d.takeTurn(before.Crashed(time.Now())):
			continue // it had to wait, so the plan is stale
		}

		switch err := d.save(p.record); {
		case errors.Is(err, ledger.ErrOvertaken):
			continue
		case err != nil:
			if p.action == claim && !errors.Is(err, ledger.ErrUnreadable) {
				_ = d.save(before) // the claim may have landed; if this fails too, its lease runs out
			}
			return d.deferForToolkit("write the record", err)
		}
		if p.crashed {
			d.reportCrash()
		}
		if p.action == write {
			return p.result
		}

		if p.crashed { // it may again, and leave no one to do this
			if err := d.stopGroupAt(p.record, result{}); err != nil {
				d.toolkitError("stop the FIFO group", err)
			}
		}

		res, more := d.attempt()
		if !more {
			return res
		}
		d.report(res)
		d.late = true
	}
}

// peek reads the record of a message that has been here before. A first
// delivery assumes that there is none; a refused write says otherwise.
func (d *delivery) peek() error {
	if d.receives == 1 {
		return nil
	}
	ctx, cancel := context.WithTimeout(d.settle, ledger.CallTimeout)
	defer cancel()
	return d.entry.Load(ctx)
}

func (d *delivery) save(r record.Record) error {
	ctx, cancel := context.WithTimeout(d.settle, ledger.CallTimeout)
	defer cancel()
	return d.entry.Save(ctx, d.stamp(r))
}

// stamp sets how long r is kept. An unfinished job's record must outlast its
// message in the DLQ, however short Config.Retention is.
func (d *delivery) stamp(r record.Record) record.Record {
	switch now := time.Now(); {
	case r.State == record.None:
		if len(r.Steps) == 0 {
			return record.Absent(now)
		}
	case r.Done():
		r.ExpiresAt = now.Add(d.retention).UTC()
	default:
		r.ExpiresAt = now.Add(max(d.retention, record.DefaultRetention)).UTC()
	}
	return r
}

// takeTurn waits until the job may run: beside others or, if it was running
// when a process died, alone. It reports whether no wait was needed.
func (d *delivery) takeTurn(suspect bool) bool {
	need := int64(1)
	if suspect {
		need = wholeProcess
	}
	if d.turn >= need {
		return true
	}
	d.yieldTurn()
	if d.turns.TryAcquire(need) {
		d.turn = need
		return true
	}
	d.late = true
	if d.turns.Acquire(d.work, need) == nil {
		d.turn = need
	}
	return false
}

func (d *delivery) yieldTurn() {
	d.turns.Release(d.turn)
	d.turn = 0
}

// causeOf describes err for the record and the log.
func (d *delivery) causeOf(err error, class retry.Class) record.Cause {
	cause := record.Cause{Class: class, Error: err.Error()}
	if step, ok := errors.AsType[*stepError](err); ok {
		cause.Step = step.name
	}
	if d.redact != nil {
		cause.Error = d.redact(cause.Error)
	}
	return cause.Bounded()
}
