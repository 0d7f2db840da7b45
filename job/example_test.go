package job_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/job"
)

type Order struct{ ID string }

var Remind = job.Kind[Order]{Name: "remind", Key: func(o Order) string { return o.ID }}

// connect stands for job.Connect.
func connect() *job.Client {
	client := (&spy{}).client("orders")
	client.Store = &idempotency.Memory{}
	return client
}

func Example() {
	ctx, client := context.Background(), connect()
	if err := Remind.Send(ctx, client, Order{ID: "A-1"}, job.After(72*time.Hour)); err != nil {
		log.Fatal(err)
	}
	status, err := Remind.Status(ctx, client, "A-1")
	fmt.Println(status.State, err)

	// The order has been paid.
	if err := Remind.Cancel(ctx, client, "A-1"); err != nil {
		log.Fatal(err)
	}
	status, err = Remind.Status(ctx, client, "A-1")
	fmt.Println(status.State, err)
	// Output:
	// not_seen <nil>
	// cancelled <nil>
}

func ExampleKind_SendAll() {
	err := Remind.SendAll(context.Background(), connect(), []Order{{ID: "A-1"}, {}, {ID: "A-3"}})
	if failed, ok := errors.AsType[*job.SendError](err); ok {
		for _, unsent := range failed.Unsent {
			fmt.Println(unsent.Index, unsent.Err)
		}
	}
	// Output: 1 its key is empty
}
