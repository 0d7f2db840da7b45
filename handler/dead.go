package handler

import (
	"errors"
	"time"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// conclude does what a message that stays on the queue still needs. Only the
// redrive policy may move one to the DLQ, since the console cannot redrive a
// message that was sent there. So a dead message is released at once, on every
// delivery, until its receives run out.
func (d *delivery) conclude(res result) result {
	if res.ack {
		return res
	}
	var rec record.Record
	if d.entry != nil {
		rec = d.entry.Value
	}
	stopErr := d.stopGroupAt(rec, res)
	if res.outcome != dead && res.outcome != deadLetter {
		return d.lastWords(rec, res)
	}

	d.readLimits()
	switch {
	case stopErr != nil:
		wait := d.deferForToolkit("stop the FIFO group", stopErr)
		res.until, res.wait = wait.until, wait.wait
		return res
	case rec.Leased(time.Now()): // its function has not returned
		return res
	case d.repairable(rec) && d.sendToRepair(rec.Cause):
		res.ack, res.repaired = true, true
	case d.limits().maxReceives > 0:
		res.now = true
	default: // with nothing known to stop it, it would spin for ever
		res.wait = d.openEndedWait(longestDeferral)
		res.until = d.after(res.wait)
	}
	res.buried = true
	return res
}

// lastWords handles a deferred message that cannot wait, and whose job goes on
// without it or could not be written. It heads for the DLQ, with a reason if
// the table takes one.
func (d *delivery) lastWords(rec record.Record, res result) result {
	if res.outcome != deferred {
		return res
	}
	rec.Steps = nil // receives kept for compensations are still receives
	reason := d.cannotWait(rec, res.until)
	if reason == "" {
		return res
	}
	res.now = true
	if _, known := rec.Knows(d.raw.MessageId); !known && res.why != whyToolkit {
		d.recordStray(record.Cause{Reason: reason, Error: "this message for the key " + record.ShortKey(d.key) + " could not wait any longer: " + res.why})
	}
	return res
}

// recordStray records a message under its own id, because it has no job or
// must leave its job's record alone. So every dead letter has a reason.
func (d *delivery) recordStray(cause record.Cause) result {
	d.open(record.KindMessage, d.raw.MessageId)
	err := d.peek()
	if err == nil && d.entry.Value.State == record.None {
		now := time.Now()
		r := record.Record{Handler: d.queue.scope, Key: record.ShortKey(d.raw.MessageId)}
		r.Begin(record.Message{ID: d.raw.MessageId, FirstReceive: 1}, "", d.sent, now)
		if cause.Class == retry.Skip {
			r.Skip(cause.Error, now)
		} else {
			r.Die(cause, now)
		}
		if err = d.save(r); err == nil {
			return resultOf(r)
		}
	}
	switch {
	case err != nil && !errors.Is(err, ledger.ErrOvertaken):
		return d.deferForToolkit("write the record", err)
	case cause.Class == retry.Skip:
		return result{outcome: skipped, ack: true, cause: cause}
	}
	return result{outcome: deadLetter, cause: cause}
}
