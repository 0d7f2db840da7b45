package handler

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/sqskit/sqskit/internal/engine/metrics"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// report counts a result and logs its one line. The body is never logged.
func (d *delivery) report(res result) {
	level := slog.LevelInfo
	switch res.outcome {
	case succeeded:
		d.measured.Count(metrics.Succeeded)
	case skipped:
		d.measured.Count(metrics.Skipped)
	case duplicate:
		d.measured.Count(metrics.Duplicates)
	case deferred:
		d.measured.Count(metrics.Deferrals)
	case retrying:
		d.measured.Count(metrics.Retries)
		level = slog.LevelWarn
	case compensating:
		level = slog.LevelWarn
	case dead:
		d.measured.Count(metrics.Dead)
		level = slog.LevelError
		if res.attempt == 0 && (res.cause.Reason == record.BadBody || res.cause.Reason == record.Conflict || res.cause.Reason == record.Expired) {
			d.measured.Count(metrics.Failures(res.cause.Class))
		}
	case deadLetter:
		level = slog.LevelDebug // one death would otherwise log on every receive
	}
	if res.repaired {
		d.measured.Count(metrics.Repairs)
	}
	if res.attempt > 0 {
		d.measured.Observe(metrics.Duration, res.duration.Milliseconds())
	}
	if d.logger.Enabled(d.settle, level) {
		d.logger.LogAttrs(d.settle, level, "job", d.attrs(res)...)
	}
}

func (d *delivery) attrs(res result) []slog.Attr {
	attrs := make([]slog.Attr, 0, 12)
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	add("handler", d.queue.scope)
	add("key", record.ShortKey(d.key))
	add("messageId", d.raw.MessageId)
	add("outcome", string(res.outcome))
	if res.attempt > 0 {
		attrs = append(attrs, slog.Int("attempt", res.attempt), slog.Int64("durationMs", res.duration.Milliseconds()))
	}
	add("class", string(res.cause.Class))
	add("step", res.cause.Step)
	add("reason", cmp.Or(res.why, string(res.cause.Reason)))
	add("error", res.cause.Error)
	if !res.ack && !res.now && res.wait > 0 {
		attrs = append(attrs, slog.Time("nextAttempt", res.until.UTC()), slog.Int64("waitSeconds", int64((res.wait+time.Second-1)/time.Second)))
	}
	if res.repaired {
		attrs = append(attrs, slog.Bool("repairQueue", true))
	}
	add("stack", string(res.stack))
	return attrs
}

// reportCrash tells of an attempt whose own process could not.
func (d *delivery) reportCrash() {
	d.measured.Count(metrics.Failures(retry.Crash))
	d.logger.WarnContext(d.settle, "an earlier attempt ended without a record", "handler", d.queue.scope, "key", record.ShortKey(d.key), "class", retry.Crash)
}

// measureJob measures a job that an attempt has just ended.
func (d *delivery) measureJob(r record.Record) {
	if r.Attempt == 0 || !r.Done() && r.State != record.Dead {
		return
	}
	d.measured.Observe(metrics.Attempts, int64(r.Attempt))
	if first := r.History[0]; r.State == record.Succeeded && first.Class != "" {
		d.measured.Observe(metrics.TimeToRecovery, int64(time.Since(first.Start.Add(first.Duration))/time.Second))
	}
}

// toolkitError reports a call of our own that failed. It is never the job's fault.
func (b *batch) toolkitError(doing string, err error) {
	b.measured.Count(metrics.ToolkitErrors)
	b.logger.ErrorContext(b.settle, "sqskit could not "+doing, "error", err)
}
