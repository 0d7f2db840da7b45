package handler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqskit/sqskit/internal/engine/metrics"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

const compensationAttempts = 5

var errReplayOver = errors.New("the job is being compensated, so no step starts")

// compensate undoes the steps that are owed, last first, and stops at a
// failure so that the order holds. Compensations that this delivery has not
// met are found by replaying the function on its saved results.
func (r *run) compensate(ctx context.Context) error {
	var owed []string
	var replay bool
	if err := r.change(func(rec *record.Record) { owed, replay = rec.Owed(), !r.canUndoAll() }); err != nil {
		return err
	}
	var replayErr error
	if replay {
		replayErr = catch(func() error { return r.call(ctx) })
	}

	for _, name := range owed {
		var undo func(context.Context) error
		var job Job
		if err := r.change(func(rec *record.Record) {
			undo, job = r.undo[name], r.job(rec.Step(name), nil)
			r.current, r.fatal = name, nil // what killed the job must not stop its compensation
		}); err != nil {
			return err
		}
		if undo == nil {
			return unreached(replayErr)
		}
		if failure, err := r.observe(ctx, job, undo); err != nil && failure.Class != retry.Skip {
			return err
		}
		if err := r.change(func(rec *record.Record) { rec.UndoStep(name) }); err != nil {
			return err
		}
		if name != owed[len(owed)-1] { // the last is saved with the attempt
			if err := r.checkpoint(); err != nil {
				return err
			}
		}
	}
	return nil
}

// unreached explains a compensation that the replay did not find. Code between
// steps may have failed in passing, so its error keeps its class.
func unreached(replayErr error) error {
	const problem = "replaying the function did not reach its compensation"
	if replayErr == nil || errors.Is(replayErr, errReplayOver) {
		return retry.Mark(retry.Permanent, errors.New(problem))
	}
	return fmt.Errorf("%s: %w", problem, replayErr)
}

func (r *run) canUndoAll() bool {
	return !slices.ContainsFunc(r.rec.Owed(), func(name string) bool { return r.undo[name] == nil })
}

func (d *delivery) compensationPolicy() retry.Policy {
	p := d.tune(d.policy)
	return retry.Policy{MaxAttempts: compensationAttempts, Backoff: p.Backoff, Jitter: p.Jitter}
}

// judgeCompensation is [run.judge] for an attempt at compensations.
func (r *run) judgeCompensation(end ending) result {
	now, f := time.Now(), end.failure
	if len(r.rec.Owed()) == 0 {
		r.rec.Compensated(now)
		return result{}
	}
	cause := r.causeOf(end.err, f.Class)
	free := f.Postponed || end.cutOff && r.late || f.Class == retry.Timeout && r.heldUp
	r.rec.CompensationFailed(cause, !free, now)

	wait, ok := max(f.Wait, time.Second), true
	if !free {
		r.measured.Count(metrics.CompensationFailures)
		failures := record.Failures{retry.Transient: r.rec.Compensation.Failures}
		wait, ok = r.compensationPolicy().Next(failures, retry.Failure{Class: retry.Transient, Wait: f.Wait}, r.random())
	}
	r.logger.WarnContext(r.settle, "compensation failed", "key", r.rec.Key, "step", cause.Step, "class", cause.Class, "error", cause.Error)
	until := r.after(wait)
	if !ok || f.Class == retry.Permanent || r.cannotWait(r.rec, until) != "" {
		r.rec.StopCompensating(now)
		return result{}
	}
	r.rec.Wait(until, r.notBefore(f, now))
	return result{wait: wait}
}
