package handler_test

import (
	"context"
	"net/http"
	"slices"
	"testing"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/job"
	"github.com/sqskit/sqskit/retry"
)

func TestADownstreamKeyChangesOnlyIfNothingCanHaveHappenedUnderIt(t *testing.T) {
	// An http.Client leaves this behind when it follows a PUT's 301 with a GET.
	moved := retry.FromResponse(&http.Response{StatusCode: http.StatusOK, Request: &http.Request{
		Method:   http.MethodGet,
		Response: &http.Response{StatusCode: http.StatusMovedPermanently, Request: &http.Request{Method: http.MethodPut}},
	}})
	declined, busy := retry.NoEffect(errBad), retry.Mark(retry.Throttled, errDown)

	for name, c := range map[string]struct {
		answers                 []error // the last makes the job dead
		jobChanges, stepChanges bool
	}{
		"a refusal with no effect":     {[]error{declined}, true, true},
		"an unmarked refusal":          {[]error{errBad}, false, true},
		"a refusal after a timeout":    {[]error{context.DeadlineExceeded, declined}, false, false},
		"after a harmless failure":     {[]error{retry.NoEffect(errDown), declined}, true, true},
		"after a throttle":             {[]error{busy, declined}, false, true},
		"a redirect":                   {[]error{moved}, false, false},
		"a redirect marked as nothing": {[]error{retry.NoEffect(moved)}, false, false},
		"no attempts left":             {slices.Repeat([]error{retry.NoEffect(errDown)}, 10), false, false},
	} {
		for where, changes := range map[string]bool{"job": c.jobChanges, "step": c.stepChanges} {
			t.Run(name+" of the "+where, func(t *testing.T) {
				scenario(t, func(t *testing.T) {
					var keys []string
					call := func(ctx context.Context) (_ bool, err error) {
						if keys = append(keys, handler.JobFrom(ctx).DownstreamKey); len(keys) <= len(c.answers) {
							err = c.answers[len(keys)-1]
						}
						return true, err
					}
					stack := deployed(t, func(ctx context.Context, _ order) (err error) {
						if where == "job" {
							_, err = call(ctx)
						} else {
							_, err = handler.Do(ctx, handler.Step[bool]{Name: "payout", Run: call})
						}
						return err
					}, config{}, handlertest.Options{})
					stack.Send(order{ID: "P"})
					stack.Drain()
					stack.Redrive()
					stack.Drain()

					equal(t, "the state", stack.Job("P").State, job.Succeeded)
					equal(t, "calls", len(keys), len(c.answers)+1)
					equal(t, "keys of the first run", len(slices.Compact(slices.Clone(keys[:len(c.answers)]))), 1)
					equal(t, "the redrive has a new key", keys[len(keys)-1] != keys[0], changes)
				})
			})
		}
	}
}
