package handler_test

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/idempotency"
)

// BenchmarkHealthyBatch is the handler's own work on ten new messages, without
// the SDK. It is for profiles; "make bench" measures whole processes.
func BenchmarkHealthyBatch(b *testing.B) {
	for name, cfg := range map[string]config{
		"plain": {},
		"gated": {Gate: func(o order) handler.Gate { return handler.Gate{Name: "carrier"}.For(o.ID[:1]) }},
	} {
		b.Run(name, func(b *testing.B) {
			cfg = quietly(cfg)
			cfg.Logger, cfg.Metrics = slog.New(slog.NewJSONHandler(io.Discard, nil)), io.Discard
			h, err := handler.New(succeed, cfg, &spySQS{}, &idempotency.Memory{})
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for sent := 0; b.Loop(); {
				var event events.SQSEvent
				for range 10 {
					sent++
					event.Records = append(event.Records, events.SQSMessage{
						MessageId: fmt.Sprint(sent), Body: fmt.Sprintf(`{"id":"%036d","note":%q}`, sent, strings.Repeat("x", 440)),
						EventSource: "aws:sqs", EventSourceARN: "arn:aws:sqs:us-east-1:123456789012:orders",
					})
				}
				if response, err := h.Handle(b.Context(), event); err != nil || len(response.BatchItemFailures) > 0 {
					b.Fatal(response, err)
				}
			}
		})
	}
}
