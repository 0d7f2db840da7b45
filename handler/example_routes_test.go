package handler_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/job"
	"github.com/sqskit/sqskit/retry"
)

func ExampleRouter() {
	type Refund struct{ Payment string }
	ship := job.Kind[Order]{Name: "ship", Key: orderID}
	refund := job.Kind[Refund]{Name: "refund", Key: func(r Refund) string { return r.Payment }}

	// A Lambda function calls Start in place of New.
	h, err := handler.Router{Logger: slog.New(slog.DiscardHandler), Metrics: io.Discard}.New(&spySQS{}, &idempotency.Memory{},
		handler.Route(ship, func(_ context.Context, o Order) error {
			fmt.Println("shipping", o.ID)
			return nil
		}, handler.Config[Order]{}),
		handler.Route(refund, func(_ context.Context, r Refund) error {
			fmt.Println("refunding", r.Payment)
			return nil
		}, handler.Config[Refund]{Timeout: 5 * time.Second}))
	if err != nil {
		log.Fatal(err)
	}

	if _, err := h.Handle(context.Background(), events.SQSEvent{Records: []events.SQSMessage{{
		MessageId: "1", EventSource: "aws:sqs", EventSourceARN: "arn:aws:sqs:us-east-1:123456789012:orders",
		Body:              `{"payment": "P-7"}`,
		MessageAttributes: map[string]events.SQSMessageAttribute{"sqskit.kind": {DataType: "String", StringValue: new("refund")}},
	}}}); err != nil {
		log.Fatal(err)
	}
	// Output: refunding P-7
}

func ExampleSleep() {
	remind := func(ctx context.Context, o Order) error {
		if err := handler.Sleep(ctx, "grace", time.Hour); err != nil {
			return err
		}
		fmt.Println("reminding", o.ID)
		return nil
	}
	invoke(remind, handler.Config[Order]{Key: orderID}, `{"id":"A-1"}`)
	// Output: deferred, sleep
}

func ExampleAbort() {
	checkout := func(ctx context.Context, _ Order) error {
		_, err := handler.Do(ctx, handler.Step[string]{
			Name: "charge",
			Run:  func(context.Context) (string, error) { return "ch_1", nil },
			Compensate: func(_ context.Context, charge string) error {
				fmt.Println("refunding", charge)
				return nil
			},
		})
		if err != nil {
			return err
		}
		return handler.Abort(errors.New("sold out"))
	}
	invoke(checkout, handler.Config[Order]{Key: orderID}, `{"id":"A-1"}`, `{"id":"A-1"}`)
	// Output:
	// refunding ch_1
	// compensating, cancelled: sold out
	// cancelled, cancelled: sold out
	// cancelled, cancelled: sold out
}

func ExampleConfig_onDead() {
	ship := func(context.Context, Order) error { return retry.Mark(retry.Permanent, errors.New("no such address")) }
	invoke(ship, handler.Config[Order]{Key: orderID, OnDead: func(_ context.Context, o *Order, d handler.Death) error {
		if o != nil {
			fmt.Println("telling support of", o.ID, "as", d.Reason)
		}
		return nil
	}}, `{"id":"A-1"}`)
	// Output:
	// telling support of A-1 as rejected
	// dead, rejected: no such address
}
