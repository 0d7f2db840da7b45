package handler_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"strconv"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/idempotency"
)

// invoke serves the examples. It delivers each body once, and prints the log in short.
func invoke[T any](fn func(context.Context, T) error, cfg handler.Config[T], bodies ...string) {
	var logs lockedBuffer
	cfg.Logger, cfg.Metrics = slog.New(slog.NewJSONHandler(&logs, nil)), io.Discard
	h, err := handler.New(fn, cfg, &spySQS{maxReceives: 30, hidden: map[string]int32{}}, &idempotency.Memory{})
	if err != nil {
		log.Fatal(err)
	}
	for i, body := range bodies {
		if _, err := h.Handle(context.Background(), events.SQSEvent{Records: []events.SQSMessage{{
			MessageId: strconv.Itoa(i), Body: body, EventSource: "aws:sqs", EventSourceARN: "arn:aws:sqs:us-east-1:123456789012:orders.fifo",
		}}}); err != nil {
			log.Fatal(err)
		}
		for line := range strings.Lines(logs.String()) {
			fmt.Println(inShort(line))
		}
		logs.buf.Reset()
	}
}

func inShort(line string) string {
	var l struct {
		Outcome, Reason, Error string
		WaitSeconds            int
		RepairQueue            bool
	}
	if err := json.Unmarshal([]byte(line), &l); err != nil {
		log.Fatal(err)
	}
	short := l.Outcome
	if l.Outcome == "retrying" {
		short += fmt.Sprintf(" in %ds", l.WaitSeconds)
	}
	if l.Reason != "" {
		short += ", " + l.Reason
	}
	if l.RepairQueue {
		short += ", in the repair queue"
	}
	return strings.TrimSuffix(short+": "+l.Error, ": ")
}
