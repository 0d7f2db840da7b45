package main

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/job"
	"github.com/sqskit/sqskit/recipes/api/apitest"
	"github.com/sqskit/sqskit/recipes/kinds/mail"
)

func TestABillWaitsForItsDayAndCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := apitest.Serve(t, nil)
		stack := handlertest.NewRoutes(t, handler.Router{}, handlertest.Options{Clock: true}, routes...)
		ctx, client := t.Context(), stack.Client()
		if err := errors.Join(
			mail.Welcome.Send(ctx, client, mail.User{Email: "new@example.com"}),
			mail.Bill.SendAll(ctx, client, []mail.Invoice{{Number: "7"}, {Number: "8"}}, job.After(24*time.Hour)),
		); err != nil {
			t.Fatal(err)
		}

		stack.Run(time.Hour)
		if status, err := mail.Bill.Status(ctx, client, "7"); err != nil || status.Waiting != "scheduled" {
			t.Errorf("got %+v, %v", status, err)
		}
		if err := mail.Bill.Cancel(ctx, client, "8"); err != nil {
			t.Fatal(err)
		}
		stack.Drain()
		if got := server.Effects(); got != "/welcome /bill" {
			t.Errorf("got %s", got)
		}
	})
}
