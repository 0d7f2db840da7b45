package handlerotel_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlerotel"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/job"
	"github.com/sqskit/sqskit/retry"
)

// traced runs one job of one step, and returns how it ended.
func traced(t *testing.T, spans sdktrace.SpanProcessor, run func(context.Context) (bool, error)) handlertest.Job {
	t.Helper()
	stack := handlertest.New(t, func(ctx context.Context, _ string) error {
		_, err := handler.Do(ctx, handler.Step[bool]{Name: "text", Run: run})
		return err
	}, handler.Config[string]{
		Key:      func(s string) string { return s },
		Observer: handlerotel.Observer(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))),
	}, handlertest.Options{})
	stack.Send("a")
	stack.Drain()
	return stack.Job("a")
}

// A stuckExporter exports as each span ends, to a collector that does not answer.
type stuckExporter struct{ *tracetest.SpanRecorder }

func (stuckExporter) OnEnd(sdktrace.ReadOnlySpan) { time.Sleep(time.Minute) }

func TestAStuckExporterRepeatsNoStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var texts atomic.Int64
		got := traced(t, stuckExporter{tracetest.NewSpanRecorder()}, func(context.Context) (bool, error) { return texts.Add(1) > 0, nil })
		time.Sleep(time.Hour) // until the last export gives up
		if texts.Load() != 1 || got.State != job.Succeeded {
			t.Errorf("%d texts were sent: %+v", texts.Load(), got)
		}
	})
}

func TestSpansShowNeitherAPostponementAsAnErrorNorAURLsSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := []error{retry.Postpone(time.Minute), errors.New("https://sms.example/send?key=hunter2 is down"), nil}
		spans := tracetest.NewSpanRecorder()
		traced(t, spans, func(context.Context) (bool, error) { return true, answers[len(spans.Ended())/2] })

		if len(spans.Ended()) != 6 {
			t.Fatalf("%d spans, want two for each answer", len(spans.Ended()))
		}
		for i, span := range spans.Ended() {
			status := span.Status()
			if (status.Code == codes.Error) != (i/2 == 1) || strings.Contains(status.Description, "hunter2") {
				t.Errorf("span %d, %s, has the status %+v", i, span.Name(), status)
			}
		}
	})
}
