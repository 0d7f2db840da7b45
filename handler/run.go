package handler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

var (
	errRunOver   = errors.New("the attempt is over, so its steps are refused")
	errAbandoned = retry.Mark(retry.Timeout, errors.New("the function did not return when its context ended"))
	errExited    = retry.Mark(retry.Crash, errors.New("the function called runtime.Goexit"))
)

// A run is the user's code at work under a lease. Steps, perhaps on several
// goroutines, change its copy of the record until it is closed.
type run struct {
	*delivery
	saving *semaphore.Weighted // orders the steps' writes
	ended  func() error        // the Err of the function's context

	mu         sync.Mutex
	rec        record.Record // ahead of the table after a failed write; the next one catches up
	closed     bool
	seen       map[string]bool // step names
	current    string          // the latest step to start, until it returns
	progressed bool            // a step finished
	heldUp     bool            // the function's time ran out while it waited for the table
	fatal      error           // kills the job, even if the function swallows it
}

// An ending is how the user's code ended.
type ending struct {
	err       error
	failure   retry.Failure // zero on success
	abandoned bool          // it may still be running
	cutOff    bool          // by the invocation's deadline rather than its own timeout
}

// execute runs fn, and waits for it as long as the invocation can afford.
func (r *run) execute(ctx context.Context, fn func(context.Context) error) ending {
	ctx, cancel := context.WithCancel(ctx) // ends a step that fn leaves running
	defer cancel()
	if r.timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	r.ended = ctx.Err
	done := make(chan error, 1)
	go func() {
		err := errExited
		defer func() { done <- err }()
		err = catch(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return fn(ctx)
		})
	}()

	timer := time.NewTimer(time.Until(r.abandonAt))
	defer timer.Stop()
	var end ending
	select {
	case end.err = <-done:
	case <-timer.C:
		end.err, end.abandoned = errAbandoned, true
	}
	r.close(&end)
	end.failure = r.failureOf(ctx, end.err)
	end.cutOff = end.failure.Class == retry.Timeout && errors.Is(context.Cause(ctx), errInvocationEnding)
	return end
}

// close refuses further steps, and waits out a step's write that is under way.
func (r *run) close(end *ending) {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	_ = r.saving.Acquire(context.Background(), 1) // cannot fail; a write ends with the work context

	if _, named := errors.AsType[*stepError](end.err); end.err != nil && !named && r.current != "" {
		end.err = &stepError{name: r.current, err: end.err}
	}
	if r.fatal != nil {
		end.err = r.fatal
	}
}

func (r *run) failureOf(ctx context.Context, err error) retry.Failure {
	f := retry.Classify(err, r.classify, func(error) retry.Class {
		if ctx.Err() != nil { // whatever the function made of it
			return retry.Timeout
		}
		return ""
	})
	_, f.Panic = errors.AsType[*panicError](err)
	return f
}

// change applies fn to the record, unless the run is over.
func (r *run) change(fn func(*record.Record)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return errRunOver
	}
	fn(&r.rec)
	return nil
}

// checkpoint writes the record as it stands. It fails only if the work time
// ran out first, or if the job has a new owner, which ends the run.
func (r *run) checkpoint() error {
	inTime := r.ended() == nil
	if err := r.saving.Acquire(r.work, 1); err != nil {
		return err
	}
	defer r.saving.Release(1)
	var snapshot record.Record
	if err := r.change(func(rec *record.Record) { snapshot = rec.Clone() }); err != nil {
		return err
	}
	err := r.entry.Persist(r.work, snapshot)
	if err != nil {
		r.toolkitError("save a step", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heldUp = r.heldUp || inTime && r.ended() != nil
	if ledger.Refused(err) {
		r.closed, r.fatal = true, ledger.ErrOvertaken
	}
	return err
}

// job describes the attempt, or one of its steps.
func (r *run) job(step record.Step, own *retry.Policy) Job {
	job := Job{
		Handler: r.queue.scope, Key: r.key, Attempt: r.rec.Attempt, Message: r.raw,
		Step: step.Name, Compensating: r.rec.State == record.Compensating,
	}
	seed := r.id
	if step.Name != "" {
		seed = fmt.Sprintf("%s\n%s\n%d\n%t", r.id, step.Name, step.Generation, job.Compensating)
	}
	job.DownstreamKey = record.Digest([]byte(seed))

	policy, failures := r.tune(r.policy), r.rec.Failures
	switch {
	case job.Compensating:
		policy, failures = r.compensationPolicy(), record.Failures{retry.Transient: r.rec.Compensation.Failures}
	case own != nil:
		policy, failures = *own, step.Failures
	}
	_, more := policy.Next(failures.Plus(retry.Transient), retry.Failure{Class: retry.Transient}, 0)
	job.Last = !more || r.onLastReceive(r.rec)
	return job
}

// observe runs a step or a compensation in its own scope.
func (r *run) observe(ctx context.Context, job Job, fn func(context.Context) error) (retry.Failure, error) {
	ctx, end := r.enter(ctx, scope{job, r})
	err := retry.NoEffect(ctx.Err())
	if err == nil {
		err = catch(func() error { return fn(ctx) })
	}
	failure := r.failureOf(ctx, err)
	if err == nil {
		end(Result{})
	} else {
		end(Result{Class: failure.Class, Error: r.causeOf(err, failure.Class).Error})
	}
	return failure, err
}
