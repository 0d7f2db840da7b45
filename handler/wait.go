package handler

import (
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/engine/tuning"
	"github.com/sqskit/sqskit/retry"
)

// This file has how long a message waits, and whether it can afford to.

const longestDeferral = 15 * time.Minute

// after returns when a wait that starts now ends.
func (d *delivery) after(wait time.Duration) time.Time {
	return time.Now().Add(max(wait/d.speedup, time.Second))
}

func (d *delivery) deferFor(why string, wait time.Duration) result {
	return result{outcome: deferred, why: why, until: d.after(wait), wait: wait}
}

func (d *delivery) deferUntil(why string, until time.Time) result {
	return result{outcome: deferred, why: why, until: until, wait: max(time.Until(until), 0) * d.speedup}
}

// deferForLease waits for another owner. A speedup cannot shorten a lease, so
// a sped-up run looks again at doubling intervals.
func (d *delivery) deferForLease(end time.Time) result {
	res := result{outcome: deferred, why: whyBusy, until: end, wait: time.Until(end)}
	if look := time.Second << min(d.receives-1, 10); d.speedup > 1 && look < res.wait {
		res.until = time.Now().Add(look)
	}
	return res
}

func (d *delivery) deferForToolkit(doing string, err error) result {
	d.toolkitError(doing, err)
	return d.deferFor(whyToolkit, d.openEndedWait(longestDeferral))
}

// openEndedWait is for a wait with no known end: half the message's age, up to
// limit, times 0.5 to 1. That outlasts a two-hour outage in 30 receives.
func (d *delivery) openEndedWait(limit time.Duration) time.Duration {
	first, _ := retry.Policy{Backoff: d.tune(d.policy).Backoff, Jitter: retry.NoJitter}.
		Next(nil, retry.Failure{Class: retry.Transient}, 0)
	halfAge := min(time.Since(d.sent)/2, longestDeferral) * d.speedup
	return time.Duration(float64(min(max(halfAge, first), limit, longestDeferral)) * (1 - d.random()/2))
}

// readLimits makes sure that the queue's settings have been asked for. The
// healthy path never calls it, and everything works on without them.
func (d *delivery) readLimits() {
	ctx, cancel := d.aside()
	defer cancel()
	if err := d.queue.refresh(ctx, d.sqs); err != nil {
		d.toolkitError("read the queue's settings", err)
	}
}

func (d *delivery) limits() limits { return *d.queue.known.Load() }

// receivesIn returns this message with the count at which it last entered the
// queue, whether r knew it, and whether it has since returned from the DLQ.
func (d *delivery) receivesIn(r record.Record) (me record.Message, known, returned bool) {
	if me, known = r.Knows(d.raw.MessageId); !known {
		me = record.Message{ID: d.raw.MessageId, FirstReceive: 1}
	}
	if most := d.limits().maxReceives; most > 0 && d.receives-me.FirstReceive >= most {
		me.FirstReceive, returned = d.receives, true
	}
	return me, known, returned
}

// onLastReceive reports whether the job cannot count on this message coming back.
func (d *delivery) onLastReceive(r record.Record) bool {
	most := d.limits().maxReceives
	if r.State != record.Compensating && r.HasCompensations() {
		most -= min(tuning.CompensationReceives, most/3)
	}
	me, _, _ := d.receivesIn(r)
	return most > 0 && d.receives-me.FirstReceive+1 >= most
}

// cannotWait returns the reason why the message cannot come back at until, if any.
func (d *delivery) cannotWait(r record.Record, until time.Time) record.Reason {
	d.readLimits()
	limits := d.limits()
	if d.onLastReceive(r) {
		return record.OutOfReceives
	}
	margin := tuning.RetentionMargin(limits.retention)
	if r.State == record.Compensating { // compensations may use half of it
		margin /= 2
	}
	if limits.maxReceives > 0 && limits.retention > 0 && until.After(d.sent.Add(limits.retention-margin)) {
		return record.Retention
	}
	return ""
}
