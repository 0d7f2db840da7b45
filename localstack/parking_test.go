//go:build integration

package localstack_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/internal/engine/gate"
)

func TestWebhooks(t *testing.T) {
	t.Parallel()
	d := deploy(t, "webhooks")
	customers, table := &d.services.Customers, idempotency.NewDynamoDB(d.DynamoDB, d.Table)
	delivered := func(customer string) int { return customers.Answers(customer)[http.StatusCreated] }

	const each = 12
	var bodies []string
	for i := range each {
		for _, customer := range []string{"acme", "globex", "initech"} {
			bodies = append(bodies, fmt.Sprintf(`{"id": "%d", "customer": %q}`, i, customer))
		}
	}
	d.ok(gate.Pause(t.Context(), table, "webhook-endpoints", "globex"))
	customers.Outage("initech", time.Hour)
	d.send("", bodies...)

	// With the queue empty, the table has the only copy of two customers' events.
	empty := 0
	d.await("an empty queue", func() bool {
		left, err := d.Depth(t.Context(), d.Queue)
		d.ok(err)
		if empty++; left > 0 {
			empty = 0
		}
		// LocalStack counts a message nowhere for the moment in which it is received.
		return empty >= 2 && delivered("acme") == each
	})
	same(d, "delivered to the customers that are shut", []int{delivered("globex"), delivered("initech")}, 0, 0)

	customers.Outage("initech", 0)
	first := d.drain()
	d.expect(first, outcome{succeeded: 2 * each})
	same(d, "messages woken, and still parked", []int{first.Woken, first.Parked}, each, each)

	d.ok(gate.Resume(t.Context(), table, "webhook-endpoints", "globex"))
	d.expect(d.drain(), outcome{succeeded: each})
	for _, customer := range []string{"acme", "globex", "initech"} {
		same(d, "events taken and repeated by "+customer, []int{delivered(customer), customers.Answers(customer)[http.StatusOK]}, each, 0)
	}
	d.checkPolicy("webhooks")
}

func (d *deployment) await(what string, done func() bool) {
	d.Helper()
	for start := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > 2*time.Minute {
			d.Fatalf("waited two minutes for %s", what)
		}
	}
}
