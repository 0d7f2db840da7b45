package attempt

import (
	"context"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// Job has the fields of handler.Job, which describes them.
type Job struct {
	Handler       string
	Key           string
	DownstreamKey string
	Attempt       int
	Last          bool
	Step          string
	Compensating  bool
	Message       events.SQSMessage
	Kind          string
}

// Result has the fields of handler.Result, which describes them.
type Result struct {
	Outcome string
	Class   retry.Class
	Error   string
	Err     error
}

// An Observer is a handler.Observer.
type Observer func(context.Context, Job) (context.Context, func(Result))

// A scope is what the user's code carries in its context: the attempt, and the
// step or compensation that the code belongs to, if any.
type scope struct {
	run        *run
	step       string
	generation int // of the downstream key
	policy     *retry.Policy
}

type scopeKey struct{}

// JobFrom returns the job of a context that an attempt made, and otherwise the zero Job.
func JobFrom(ctx context.Context) Job {
	if s, ok := ctx.Value(scopeKey{}).(scope); ok {
		return s.job()
	}
	return Job{}
}

func (s scope) job() Job {
	r := s.run
	r.mu.Lock()
	rec := r.record.Clone()
	r.mu.Unlock()
	job := r.work.Job
	job.Attempt, job.Step, job.Compensating = rec.Attempt, s.step, rec.State == record.Compensating
	job.DownstreamKey = record.DownstreamKey(r.work.ID, s.step, s.generation, job.Compensating)
	job.Last = r.work.Facts(rec).Last(rec, s.step, s.policy)
	return job
}

// enter returns the context in which the scope's code runs, and the function
// that tells the observer how it ended. A panic in the observer is only reported.
func (s scope) enter(ctx context.Context) (context.Context, func(Result)) {
	ctx = context.WithValue(ctx, scopeKey{}, s)
	w, end := s.run.work, func(Result) {}
	if w.Observer == nil {
		return ctx, end
	}
	w.callHook(func() { ctx, end = w.Observer(ctx, s.job()) })
	return ctx, func(result Result) { w.callHook(func() { end(result) }) }
}

func (w *Work) callHook(hook func()) {
	if err := Catch(func() error { hook(); return nil }); err != nil {
		w.Problem("call a hook", err)
	}
}

// result describes how a step or a compensation ended. Waiting is no failure.
func (r *run) result(f retry.Failure, err error) Result {
	switch {
	case r.work.Observer == nil || err == nil:
		return Result{}
	case f.Postponed:
		return Result{Outcome: "deferred"}
	}
	return Result{Class: f.Class, Error: Describe(err, f.Class, r.work.Redact).Error, Err: err}
}
