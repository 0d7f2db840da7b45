package handlerotel_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlerotel"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/job"
	"github.com/sqskit/sqskit/retry"
)

func TestAJobThatWaitsAndAbortsKeepsItsTraceAndIsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spans := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
		remind := job.Kind[string]{Name: "remind", Key: func(s string) string { return s }}
		answers := []error{retry.Postpone(time.Minute), nil}
		stack := handlertest.NewRoutes(t, handler.Router{Observer: handlerotel.Observer(provider)}, handlertest.Options{Clock: true},
			handler.Route(remind, func(ctx context.Context, _ string) error {
				if _, err := handler.Do(ctx, handler.Step[bool]{Name: "poll", Run: func(context.Context) (_ bool, err error) {
					err, answers = answers[0], answers[1:]
					return true, err
				}}); err != nil {
					return err
				}
				if err := handler.Sleep(ctx, "wait", time.Hour); err != nil {
					return err
				}
				return handler.Abort(errors.New("it was paid"))
			}, handler.Config[string]{}))

		client := stack.Client()
		client.Attributes = handlerotel.Attributes
		ctx, sender := provider.Tracer("").Start(t.Context(), "send")
		defer sender.End()
		if err := remind.Send(ctx, client, "a"); err != nil {
			t.Fatal(err)
		}
		stack.Drain()

		var outcomes []string
		for _, s := range spans.Ended() {
			set := attribute.NewSet(s.Attributes()...)
			get := func(key attribute.Key) string { v, _ := set.Value(key); return v.AsString() }
			if s.Status().Code != codes.Unset || get("error.type") != "" || get("sqskit.kind") != "remind" {
				t.Errorf("%s: got %v with %v", s.Name(), s.Status(), s.Attributes())
			}
			if s.Name() != "process test" {
				continue
			}
			outcomes = append(outcomes, get("sqskit.outcome"))
			if len(s.Links()) != 1 || s.Links()[0].SpanContext.SpanID() != sender.SpanContext().SpanID() {
				t.Errorf("its links are %v", s.Links())
			}
			if get("messaging.system") != "aws_sqs" || get("messaging.system.name") != "aws.sqs" || get("messaging.operation.name") != "process" {
				t.Errorf("got %v", s.Attributes())
			}
		}
		if !slices.Equal(outcomes, []string{"deferred", "parked", "cancelled"}) {
			t.Errorf("got %q", outcomes)
		}
	})
}

func TestNoSpanGivesNoAttributes(t *testing.T) {
	if got := handlerotel.Attributes(t.Context()); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}
