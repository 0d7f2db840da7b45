package handlerotel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-lambda-go/events"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlerotel"
	"github.com/sqskit/sqskit/handlertest"
)

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func TestASpanForEachAttemptAndStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spans := tracetest.NewSpanRecorder()
		stack := handlertest.New(t, func(ctx context.Context, _ string) error {
			_, err := handler.Do(ctx, handler.Step[bool]{Name: "pay", Run: func(ctx context.Context) (bool, error) {
				if !trace.SpanFromContext(ctx).IsRecording() {
					t.Error("the step's context has no span")
				}
				return true, map[int]error{1: errors.New("down")}[handler.JobFrom(ctx).Attempt]
			}})
			return err
		}, handler.Config[string]{
			Key:      func(s string) string { return s },
			Observer: handlerotel.Observer(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))),
		}, handlertest.Options{})
		stack.SendMessage(handlertest.Message{Body: "a", Attributes: map[string]string{"traceparent": traceparent}})
		stack.Drain()

		var got []string
		for _, s := range spans.Ended() {
			got = append(got, fmt.Sprint(s.Name(), " ", s.Status().Code, " child:", s.Parent().IsValid(), " links:", len(s.Links())))
		}
		if want := []string{
			"step pay Error child:true links:0", "process test Error child:false links:1",
			"step pay Unset child:true links:0", "process test Unset child:false links:1",
		}; !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestXRayHeaders(t *testing.T) {
	for header, want := range map[string]string{
		"Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=1;Lineage=1:a:0": "5759e988bd862e3fe1be46a994272793 53995c3f42cd8ad8 true",
		"Parent=53995c3f42cd8ad8; Root=1-5759e988-bd862e3fe1be46a994272793; Sampled=0":             "5759e988bd862e3fe1be46a994272793 53995c3f42cd8ad8 false",
		"Root=1-5759e988-bd862e3fe1be46a994272793":                                                 "",
		"nonsense": "",
	} {
		spans := tracetest.NewSpanRecorder()
		_, end := handlerotel.Observer(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))(t.Context(),
			handler.Job{Message: events.SQSMessage{Attributes: map[string]string{"AWSTraceHeader": header}}})
		end(handler.Result{})
		got := ""
		for _, link := range spans.Ended()[0].Links() {
			got += fmt.Sprint(link.SpanContext.TraceID(), link.SpanContext.SpanID(), link.SpanContext.IsSampled())
		}
		if got != want {
			t.Errorf("%s: got %q", header, got)
		}
	}
}

func ExampleObserver() {
	exporter := tracetest.NewInMemoryExporter()
	config := handler.Config[string]{
		Observer: handlerotel.Observer(sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))),
	}

	// The handler does this around each attempt.
	_, end := config.Observer(context.Background(), handler.Job{Message: events.SQSMessage{
		EventSourceARN:    "arn:aws:sqs:us-east-1:123456789012:orders",
		MessageAttributes: map[string]events.SQSMessageAttribute{"traceparent": {StringValue: new(traceparent)}},
	}})
	end(handler.Result{Outcome: "succeeded"})

	span := exporter.GetSpans()[0]
	fmt.Println(span.Name, "links to", span.Links[0].SpanContext.TraceID())
	// Output: process orders links to 0af7651916cd43dd8448eb211c80319c
}
