// Producer sends one job now, and one for tomorrow.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	"github.com/sqskit/sqskit/job"
	"github.com/sqskit/sqskit/recipes/kinds/mail"
)

func main() {
	ctx := context.Background()
	client, err := job.Connect(ctx, os.Getenv("QUEUE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(
		mail.Welcome.Send(ctx, client, mail.User{Email: "new@example.com"}),
		mail.Bill.Send(ctx, client, mail.Invoice{Number: "7", Email: "new@example.com"}, job.After(24*time.Hour)),
	); err != nil {
		log.Fatal(err)
	}
}
