// Demo runs the labels function through an outage, a rate limit, duplicates
// and a redrive, and fails unless the carrier sold one label for each good order.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sqskit/sqskit/internal/testing/sandbox"
	"github.com/sqskit/sqskit/internal/tool/local"
	"github.com/sqskit/sqskit/internal/tool/msgfile"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := demo(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(ctx context.Context) error {
	orders, err := readOrders("functions/labels/messages.jsonl")
	if err != nil {
		return err
	}
	services := sandbox.New()
	server := httptest.NewServer(services)
	defer server.Close()

	stack, err := local.Start(ctx, local.Config{
		Template: "template.yaml", Function: "labels", Env: sandbox.Env(server.URL),
		Speedup: local.DefaultSpeedup, OnEvent: local.Printer(os.Stdout),
	})
	if err != nil {
		return err
	}
	defer stack.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("it took over a minute"))
	defer cancel()

	const outage, rate = 4 * time.Second, 12
	fmt.Printf("\n== Sending %d messages. The carrier is down for %v, then takes %d calls a second.\n\n", len(orders), outage, rate)
	services.Carrier.Outage(outage)
	services.Carrier.Limit(rate)
	if err := stack.Send(ctx, orders); err != nil {
		return err
	}
	if err := drain(ctx, stack); err != nil {
		return err
	}

	fmt.Print("\n== The carrier now serves Alaska. Redriving the DLQ, as the console does.\n\n")
	services.Carrier.OpenAlaska()
	if _, err := stack.Redrive(ctx); err != nil {
		return err
	}
	if err := drain(ctx, stack); err != nil {
		return err
	}

	left, err := stack.Depth(ctx, stack.DLQ)
	if err != nil {
		return err
	}
	answers := services.Carrier.Statuses()
	fmt.Printf("\n== The carrier's count: %d labels sold, %d asked for twice; it answered 503 %d times, 429 %d times and 422 %d times.\n",
		answers[http.StatusCreated], answers[http.StatusOK],
		answers[http.StatusServiceUnavailable], answers[http.StatusTooManyRequests], answers[http.StatusUnprocessableEntity])
	if err := judge(orders, services.Carrier.Labels(), answers[http.StatusOK], left); err != nil {
		return err
	}
	fmt.Printf("Every good order has exactly one label. The %d with no valid postal code wait in the DLQ.\n", left)
	return nil
}

func drain(ctx context.Context, stack *local.Stack) error {
	summary, err := stack.Drain(ctx)
	summary.Print(os.Stdout)
	return errors.Join(err, context.Cause(ctx))
}

func readOrders(path string) ([]msgfile.Message, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return msgfile.Read(path, file, "")
}
