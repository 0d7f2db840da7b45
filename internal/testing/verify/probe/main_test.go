package main

import (
	"testing"
	"testing/synctest"

	"github.com/sqskit/sqskit/handlertest"
)

func TestEveryRetryIsAWake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack := handlertest.New(t, travel, config, handlertest.Options{Clock: true, MaxReceiveCount: 2})
		stack.Send(trip{ID: "a", Attempts: 21})
		stack.Drain()
		if job, sends := stack.Job("a"), stack.Calls().Sends; job.State != "succeeded" || sends != 20 {
			t.Errorf("%d wakes for %+v, want 20 and success", sends, job)
		}
	})
}
