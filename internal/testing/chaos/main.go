//go:build unix

// Chaos runs real function processes while it kills and freezes them and breaks
// their calls to SQS and DynamoDB, and fails unless the guarantee held. A last
// round, without the owner check, must break it. Run it with "make chaos".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	leastMessages = 2000 // in a round, for every fault to come up
	mostMessages  = 100_000
)

func main() {
	messages := flag.Int("messages", 20_000, "how many to send, half to a standard queue and half to a FIFO queue")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *messages)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, messages int) error {
	if messages < 2*leastMessages || messages > mostMessages {
		return fmt.Errorf("-messages is %d; use %d to %d", messages, 2*leastMessages, mostMessages)
	}
	var results []result
	var errs []error
	for _, r := range []round{
		{name: "standard", messages: messages / 2},
		{name: "FIFO", messages: messages / 2, fifo: true},
		{name: "no owner check", messages: leastMessages, noOwnerCheck: true},
	} {
		limit := 3*time.Minute + time.Duration(r.messages)*50*time.Millisecond
		fmt.Printf("%s: %d messages on %d processes, for at most %v\n", r.name, r.messages, processes, limit)
		ctx, cancel := context.WithTimeoutCause(ctx, limit, errors.New("it ran out of time"))
		res, err := r.play(ctx)
		cancel()
		if err != nil {
			return errors.Join(append(errs, fmt.Errorf("%s: %w", r.name, err))...)
		}
		results, errs = append(results, res), append(errs, res.check())
	}
	return errors.Join(append(errs, printResults(os.Stdout, results))...)
}
