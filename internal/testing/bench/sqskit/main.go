// Sqskit is the benchmark's contender with sqskit's defaults.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/sqskit/sqskit/handler"
)

type order struct {
	ID   string `json:"id"`
	Fail bool   `json:"fail"`
	Note string `json:"note"`
}

func work(_ context.Context, o order) error {
	if time.Sleep(20 * time.Millisecond); o.Fail {
		return errors.New("the dependency is down")
	}
	return nil
}

func main() {
	handler.Start(work, handler.Config[order]{Key: func(o order) string { return o.ID }})
}
