// A function with two kinds and no template. Each job's id says what to do.
package main

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/job"
	"github.com/sqskit/sqskit/retry"
)

type task struct{ ID string }

var (
	order  = job.Kind[task]{Name: "order", Key: func(t task) string { return t.ID }}
	remind = job.Kind[task]{Name: "remind", Key: order.Key}
	client *job.Client
)

func main() {
	var err error
	if client, err = job.Connect(context.Background(), os.Getenv("QUEUE_URL")); err != nil {
		log.Fatal(err)
	}
	loggers := map[string]*slog.Logger{
		"text":     slog.New(slog.NewTextHandler(os.Stdout, nil)),
		"warnings": slog.New(warnings{lambdacontext.NewLogger().Handler()}),
	}
	shop := func(task) handler.Gate { return handler.Gate{Name: "shop"} }
	handler.Router{Logger: loggers[os.Getenv("LOGGER")]}.Start(
		handler.Route(order, run, handler.Config[task]{Gate: shop}),
		handler.Route(remind, func(context.Context, task) error { return nil }, handler.Config[task]{}),
	)
}

type warnings struct{ slog.Handler }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func run(ctx context.Context, t task) error {
	switch {
	case t.ID == "soon":
		return remind.Send(ctx, client, t, job.After(10*time.Minute))
	case t.ID == "next month":
		return remind.Send(ctx, client, t, job.After(30*24*time.Hour))
	case t.ID == "abort":
		return handler.Abort(errors.New("sold out"))
	case t.ID == "skip":
		return retry.Mark(retry.Skip, errors.New("not ours"))
	case t.ID == "bad":
		return retry.Mark(retry.Permanent, errors.New("no"))
	case strings.HasPrefix(t.ID, "down slowly"):
		time.Sleep(1500 * time.Millisecond) // longer than from one tick to the next
		return retry.Mark(retry.Transient, errors.New("timed out"))
	case strings.HasPrefix(t.ID, "down with Retry-After"):
		return retry.After(time.Minute, retry.Mark(retry.Transient, errors.New("in maintenance")))
	case t.ID == "flaky" && handler.JobFrom(ctx).Attempt == 1, strings.HasPrefix(t.ID, "down"):
		return retry.Mark(retry.Transient, errors.New("refused"))
	}
	return nil
}
