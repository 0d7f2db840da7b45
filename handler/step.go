package handler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// A Step is a part of a job that is saved when it finishes. Pass it to [Do].
type Step[R any] struct {
	// Name identifies the step in the job, in 1 to 64 bytes. A renamed step is
	// a new one. A job may have 100.
	Name string
	// Run does the work. [JobFrom] gives it the step's own DownstreamKey. Its
	// result is stored as JSON, within 256 KB for all of a job's steps, and
	// [Do] always returns it as stored: without unexported fields, and with a
	// [json.Number] for a number in an untyped field.
	Run func(context.Context) (R, error)
	// Compensate, if set, undoes a finished Run before the job is dead, later
	// steps first. It gets 5 attempts and must be safe to repeat. A redrive
	// then runs the step again.
	Compensate func(context.Context, R) error
	// Retry, if set, replaces the job's attempts, backoff and jitter for this
	// step's failures, which are then counted apart. Wrap the error from [Do]
	// with %w to keep that. It cannot have a MaxAge.
	Retry *retry.Policy
	// AtMostOnce is for an effect that must not be repeated and takes no
	// idempotency key. After a crash in Run, or an error not marked
	// [retry.NoEffect], the job is dead, and is neither compensated nor run
	// again until a person settles the step.
	AtMostOnce bool
}

// Do runs a step, or returns its saved result if an earlier attempt finished
// it. So a retry, a crash or a redrive resumes at the first unfinished step.
//
// Code outside steps runs on every attempt, and once more to find
// compensations, so it should have no effects. Steps may run concurrently but
// not inside one another. They need Config.Key. A repeated name, or a result
// that cannot be stored or decoded, makes the job dead.
//
// ctx must derive from the one that the handler passed in; with any other, Do
// fails rather than run the step unrecorded. Package handlertest tests steps.
func Do[R any](ctx context.Context, step Step[R]) (R, error) {
	result, err := step.do(ctx)
	if err != nil {
		var zero R
		return zero, &stepError{name: step.Name, policy: step.Retry, err: err}
	}
	return result, nil
}

var (
	errNoJob     = retry.Mark(retry.Permanent, errors.New("its context does not come from a handler"))
	errBadResult = errors.New("it has run, but its result")
)

type stepError struct {
	name   string
	policy *retry.Policy
	err    error
}

func (e *stepError) Error() string { return "step " + e.name + ": " + e.err.Error() }
func (e *stepError) Unwrap() error { return e.err }

func (step Step[R]) do(ctx context.Context) (result R, err error) {
	s, ok := ctx.Value(scopeKey{}).(scope)
	if !ok {
		return result, errNoJob
	}
	r := s.run
	saved, job, err := step.admit(s)
	switch {
	case err != nil:
		return result, err
	case saved.Finished():
		return step.recall(r, saved)
	case job.Compensating:
		return result, errReplayOver
	}

	if step.AtMostOnce {
		if err := r.announce(step.Name); err != nil {
			return result, err
		}
	}
	failure, err := r.observe(ctx, job, func(ctx context.Context) (err error) {
		result, err = step.Run(ctx)
		return err
	})
	if err != nil {
		return result, errors.Join(err, r.change(func(rec *record.Record) {
			r.current = ""
			if step.AtMostOnce && !failure.NoEffect {
				r.doomed(step.Name, err) // the step stays unsettled
				return
			}
			if rec.UnstartStep(step.Name); failure.Class == retry.Permanent {
				rec.RetireStepKey(step.Name)
			}
		}))
	}
	return step.finish(r, result)
}

// admit checks the step, and returns what is stored of it.
func (step Step[R]) admit(s scope) (saved record.Step, job Job, err error) {
	r := s.run
	var misuse error
	err = r.change(func(rec *record.Record) {
		saved = rec.Step(step.Name)
		switch {
		case !r.keyed:
			misuse = errors.New("steps need Config.Key, or a redrive would run them all again")
		case s.job.Step != "":
			misuse = fmt.Errorf("it was started inside step %s, and steps cannot be nested", s.job.Step)
		case r.seen[step.Name]:
			misuse = errors.New("the job has two steps with this name")
		case step.Run == nil:
			misuse = errors.New("it has no Run")
		case step.Retry != nil && step.Retry.Validate() != nil:
			misuse = fmt.Errorf("Retry.%w", step.Retry.Validate())
		case step.Retry != nil && step.Retry.MaxAge != 0:
			misuse = errors.New("only the job's policy can have a MaxAge")
		case r.fatal != nil:
			misuse = r.fatal
		case !saved.Finished() && !s.job.Compensating:
			if misuse = rec.AddStep(step.Name, step.Compensate != nil); misuse == nil {
				r.current = step.Name
			}
		}
		if r.seen == nil {
			r.seen = map[string]bool{}
		}
		r.seen[step.Name] = true
		job = r.job(saved, step.Retry)
	})
	if misuse != nil {
		err = r.kill(step.Name, misuse)
	}
	return saved, job, err
}

// recall returns the saved result of a finished step.
func (step Step[R]) recall(r *run, saved record.Step) (result R, err error) {
	if saved.Result == nil {
		err = fmt.Errorf("%w could not be stored; settle the step with a result, or clear it", errBadResult)
	} else if result, err = record.Result[R](saved.Result); err != nil {
		err = fmt.Errorf("%w does not decode: %w", errBadResult, err)
	}
	if err != nil {
		return result, r.kill(step.Name, err)
	}
	found := false
	err = r.change(func(rec *record.Record) {
		step.offerUndo(r, saved.Result)
		found = rec.State == record.Compensating && r.canUndoAll()
	})
	if found {
		err = errReplayOver // what follows may be what crashed
	}
	return result, err
}

// finish saves a step's result, and returns it as a later attempt would get it.
func (step Step[R]) finish(r *run, result R) (R, error) {
	var saved record.Step
	data, lost := json.Marshal(result)
	err := r.change(func(rec *record.Record) {
		lost = errors.Join(lost, rec.FinishStep(step.Name, data))
		saved, r.current, r.progressed = rec.Step(step.Name), "", true
	})
	if err != nil {
		return result, err
	}
	// If the table is slow, the attempt's last write carries the result instead.
	if err := r.checkpoint(); err != nil && r.work.Err() == nil {
		return result, err
	}
	if lost != nil {
		return result, r.kill(step.Name, fmt.Errorf("%w could not be stored: %w", errBadResult, lost))
	}
	return step.recall(r, saved)
}

// offerUndo keeps the step's compensation for later in this delivery. It gets
// the result as stored, whatever the function has since done to its copy.
func (step Step[R]) offerUndo(r *run, stored json.RawMessage) {
	if step.Compensate == nil {
		return
	}
	if r.undo == nil {
		r.undo = map[string]func(context.Context) error{}
	}
	r.undo[step.Name] = func(ctx context.Context) error {
		result, err := record.Result[R](stored)
		if err != nil {
			return err
		}
		return step.Compensate(ctx, result)
	}
}

// announce stores that an at-most-once step is about to run. Unless that is
// certain to have been written, the step must not run.
func (r *run) announce(name string) error {
	err := r.change(func(rec *record.Record) { rec.StartStep(name) })
	if err == nil {
		err = r.checkpoint()
	}
	if err != nil {
		_ = r.change(func(rec *record.Record) { rec.UnstartStep(name) }) // if the run is over, it stays unsettled
	}
	return err
}

// kill makes the job dead, whatever the function does with the error returned.
func (r *run) kill(step string, err error) error {
	err = retry.Mark(retry.Permanent, err)
	_ = r.change(func(*record.Record) { r.doomed(step, err) }) // if the run is over, so is its verdict
	return err
}

func (r *run) doomed(step string, err error) {
	if r.fatal == nil {
		r.fatal = &stepError{name: step, err: err}
	}
}
