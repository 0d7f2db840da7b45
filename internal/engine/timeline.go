package engine

import (
	"context"
	"errors"
	"time"

	"github.com/sqskit/sqskit/internal/engine/ledger"
)

var errInvocationEnding = errors.New("the invocation is about to end")

// A timeline shares out the last moments of an invocation, its reserve, so that
// nothing can keep it from answering:
//
//	0%      25%          60%      65%       90%      100% of the reserve
//	work    functions    table    verdicts  SQS      the deadline
//	ends    abandoned    calls    collected calls
//	                     end                end
//
// If the caller cancels the invocation, work ends at once and the reserve starts
// then. So what has been done is still recorded.
type timeline struct {
	deadline time.Time
	workTime time.Duration // all that there was

	work    context.Context // for the user's code
	abandon context.Context
	table   context.Context
	collect context.Context // for messages to get their verdicts
	queue   context.Context
}

func newTimeline(ctx context.Context) (_ timeline, stop func()) {
	deadline, reserve := ledger.Deadline(ctx)
	work, stopWork := context.WithDeadlineCause(ctx, deadline.Add(-reserve), errInvocationEnding)
	stops := []func(){stopWork}
	phase := func(percent time.Duration) context.Context {
		length := reserve * percent / 100
		phase, cancel := context.WithDeadlineCause(context.WithoutCancel(ctx), deadline.Add(length-reserve), errInvocationEnding)
		unwatch := context.AfterFunc(ctx, func() { time.AfterFunc(length, cancel) })
		stops = append(stops, cancel, func() { unwatch() })
		return phase
	}
	t := timeline{
		deadline: deadline, workTime: time.Until(deadline) - reserve,
		work: work, abandon: phase(25), table: phase(60), collect: phase(65), queue: phase(90),
	}
	return t, func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// left returns the time that is left for work.
func (t timeline) left() time.Duration {
	if end, _ := t.work.Deadline(); t.work.Err() == nil {
		return time.Until(end)
	}
	return 0
}

// call bounds one call to the table or the queue.
func (t timeline) call() (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.table, ledger.CallTimeout)
}

// optionalCall bounds a call that a job can do without, so that time is left to record the job.
func (t timeline) optionalCall() (context.Context, context.CancelFunc) {
	end, _ := t.table.Deadline()
	return context.WithTimeout(t.table, min(time.Until(end)/3, 2*time.Second))
}

// within runs fn, and reports whether it returned before ctx ended.
func within(ctx context.Context, fn func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}
