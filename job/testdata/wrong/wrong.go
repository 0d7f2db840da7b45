// Package wrong must not compile: each of its last three calls mixes two payloads.
package wrong

import (
	"context"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/job"
)

type (
	Order  struct{ ID string }
	Refund struct{ ID string }
)

var ship = job.Kind[Order]{Name: "ship"}

func mix(ctx context.Context, refund func(context.Context, Refund) error) {
	_ = ship.Send(ctx, nil, Order{})
	_ = ship.Send(ctx, nil, Refund{})
	_ = handler.Send(ctx, "next", ship, Refund{})
	_ = handler.Route(ship, refund, handler.Config[Order]{})
}
