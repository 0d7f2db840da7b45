// Adopt puts sqskit around the code that an existing consumer runs on each message.
package main

import (
	"context"
	"errors"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/recipes/api"
	"github.com/sqskit/sqskit/retry"
)

var errEmpty = errors.New("the report has no rows")

// process is the old code, unchanged.
func process(ctx context.Context, m events.SQSMessage) error {
	if m.Body == "[]" {
		return errEmpty
	}
	return api.Post(ctx, "/reports", m.MessageId, m.Body)
}

func adapt(ctx context.Context, _ string) error { return process(ctx, handler.JobFrom(ctx).Message) }

var config = handler.Config[string]{
	Name: "reports",
	Gate: func(string) handler.Gate { return handler.Gate{Name: "reports"} },
	Classify: func(err error) retry.Class {
		if errors.Is(err, errEmpty) {
			return retry.Permanent
		}
		return "" // as detected
	},
}

func main() { handler.Start(adapt, config) }
