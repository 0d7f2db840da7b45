// A function whose jobs park. Each message is a customer's name.
package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/retry"
)

type visit struct{ Customer string }

func main() {
	cfg := handler.Config[visit]{
		Key:  func(v visit) string { return v.Customer },
		Gate: func(v visit) handler.Gate { return handler.Gate{Name: "door"}.For(v.Customer) },
	}
	if os.Getenv("SILENT") != "" {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	handler.Start(run, cfg)
}

// run postpones each job once. The job "bad" then fails for good.
func run(_ context.Context, v visit) error {
	if os.Mkdir(filepath.Join(os.Getenv("SEEN"), v.Customer), 0o700) == nil {
		return retry.Postpone(30 * time.Minute)
	}
	if v.Customer == "bad" {
		return retry.Mark(retry.Permanent, errors.New("no"))
	}
	return nil
}
