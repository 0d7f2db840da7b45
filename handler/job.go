package handler

import (
	"context"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/retry"
)

// A Job describes the work that a context belongs to.
type Job struct {
	// Handler is the name that scopes Key.
	Handler string
	// Key is what Config.Key returned, or the message's id.
	Key string
	// DownstreamKey is 32 hex digits to give a provider as its idempotency key.
	// With Config.Key set, it stays the same through retries and redrives. Each
	// step and compensation has its own, and a step's changes once it was
	// compensated or permanently refused, so that no old answer is replayed.
	DownstreamKey string
	// Attempt counts from 1, and starts again after a redrive.
	Attempt int
	// Last is true if a transient failure now would make the job dead.
	Last bool
	// Step names the step or compensation that is running, if any.
	Step string
	// Compensating is true while the job's steps are being undone.
	Compensating bool
	// Message is the SQS record, with its envelope and attributes.
	Message events.SQSMessage
}

// JobFrom returns the job of a context that a handler made, and otherwise the zero Job.
func JobFrom(ctx context.Context) Job {
	s, _ := ctx.Value(scopeKey{}).(scope)
	return s.job
}

// A scope is what the user's function carries in its context.
type scope struct {
	job Job
	run *run
}

type scopeKey struct{}

// An Observer is called as an attempt, a step or a compensation starts. The
// work runs in the context that it returns, which must derive from ctx, and
// end is called once with the result. Calls may overlap.
type Observer func(ctx context.Context, job Job) (_ context.Context, end func(Result))

// A Result is how observed work ended.
type Result struct {
	// Outcome is set for an attempt, as in the log: "succeeded", "skipped",
	// "duplicate", "retrying", "deferred", "compensating" or "dead".
	Outcome string
	// Class is empty on success.
	Class retry.Class
	// Error is the failure's text, after Config.Redact.
	Error string
}

// enter returns the context in which s runs.
func (h *Handler) enter(ctx context.Context, s scope) (context.Context, func(Result)) {
	ctx = context.WithValue(ctx, scopeKey{}, s)
	if h.observer == nil {
		return ctx, func(Result) {}
	}
	return h.observer(ctx, s.job)
}
