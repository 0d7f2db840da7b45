// Command probe is a Lambda function for "make test-aws". Its jobs go round
// through the queue more often than Lambda lets a loop.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/retry"
)

type trip struct {
	ID       string `json:"id"`
	Attempts int    `json:"attempts"`
}

var config = handler.Config[trip]{
	Name:  "probe",
	Key:   func(t trip) string { return t.ID },
	Retry: retry.Policy{MaxAttempts: 50, Backoff: retry.Fixed(5 * time.Second)},
}

// travel fails until the trip's last attempt. The queue has too few receives
// for a retry, so each failure parks the job.
func travel(ctx context.Context, t trip) error {
	if handler.JobFrom(ctx).Attempt < t.Attempts {
		return errors.New("not yet")
	}
	return nil
}

func main() { handler.Start(travel, config) }
