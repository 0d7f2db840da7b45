package attempt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sqskit/sqskit/internal/engine/codec"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// A waitError ends an attempt so that the job can wait. It counts as a postponement,
// so that a user's wrapper can tell it from a failure.
type waitError string

func (e waitError) Error() string { return string(e) }
func (waitError) Unwrap() error   { return retry.Postpone(0) }

// Sleep is a step whose result is the time at which the job goes on. Until
// then it suspends the job. d counts only when the sleep begins.
func Sleep(ctx context.Context, name string, d time.Duration) error {
	step := Step{Name: name, harmless: true}
	s, ok := ctx.Value(scopeKey{}).(scope)
	if !ok {
		return step.fail(errNoJob)
	}
	if d > codec.LongestDelay {
		step.Invalid = fmt.Errorf("it would sleep for %v, and the most is a year", d)
	}
	r := s.run
	saved, err := r.admit(step, s.step)
	begins := err == nil && !saved.Finished()
	if begins {
		saved, err = r.beginSleep(step, r.work.Speedup.Real(max(d, 0)))
	}
	if err != nil {
		return err
	}

	var end time.Time
	step.Load = func(stored json.RawMessage) error { return json.Unmarshal(stored, &end) }
	if err := r.recall(step, saved); err != nil {
		return err
	}
	if time.Now().Before(end) {
		wait := step.fail(waitError("it sleeps until " + end.Format(time.RFC3339)))
		wait.until = end
		r.suspend(wait)
		return wait
	}
	if begins { // a replay stops at a sleep that was not saved, and would overlook the step after it
		if err := r.save(); err != nil {
			return step.fail(err)
		}
	}
	return nil
}

// beginSleep notes when a sleep ends. If the job waits, the attempt's own write saves that.
func (r *run) beginSleep(step Step, d time.Duration) (saved record.Step, err error) {
	end, _ := json.Marshal(time.Now().Add(d).UTC()) // a time within a year always encodes
	if over := r.change(func(rec *record.Record) {
		err = rec.FinishStep(step.Name, end)
		rec.Slept += d
		saved, r.current = rec.Step(step.Name), ""
	}); over != nil {
		return saved, step.fail(over)
	}
	if err != nil {
		return saved, r.badResult(step, fmt.Errorf("could not be stored: %w", err))
	}
	return saved, nil
}

// Abort marks err as the end of the job, which is then compensated and cancelled.
func Abort(err error) error {
	if err == nil {
		err = errors.New("it was aborted")
	}
	return retry.Mark(retry.Permanent, abortError{err})
}

type abortError struct{ error }

func (e abortError) Unwrap() error { return e.error }
