// Webhooks delivers events to many customers' endpoints. One that is down or
// over its quota holds up no other.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"regexp"
	"time"

	"github.com/sqskit/sqskit/functions/internal/api"
	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/retry"
)

// An event names its customer, and never an address: otherwise whoever can send
// to the queue could make the function call any host that it can reach.
type event struct {
	ID       string          `json:"id"`
	Customer string          `json:"customer"`
	Type     string          `json:"type"`
	Data     json.RawMessage `json:"data,omitempty"`
}

var name = regexp.MustCompile(`^[\w.-]{1,64}$`)

const nameRule = "1 to 64 letters, digits, dots, dashes or underscores"

// Validate keeps out an id that could not go in a header, and names that would make a key ambiguous.
func (e event) Validate() error {
	if !name.MatchString(e.ID) || !name.MatchString(e.Customer) {
		return errors.New("id and customer must each be " + nameRule)
	}
	return nil
}

// Each customer gets a breaker of its own, and a rate learned from its 429s.
var endpointGate = handler.Gate{Name: "webhook-endpoints"}

var config = handler.Config[event]{
	Name: "webhooks",
	Key:  func(e event) string { return e.Customer + ":" + e.ID },
	Gate: func(e event) handler.Gate { return endpointGate.For(e.Customer) },
	Retry: retry.Policy{
		MaxAttempts: 12,
		Backoff:     retry.Exponential{Initial: 15 * time.Second, Max: 15 * time.Minute},
	},
	Timeout: 10 * time.Second,
}

type courier struct {
	endpoints map[string]string // URLs by customer
	client    *http.Client
}

// deliver sends the event's id as the idempotency key, so that the customer can
// drop the repeat that follows a crash. It follows no redirect.
func (c courier) deliver(ctx context.Context, e event) error {
	url, ok := c.endpoints[e.Customer]
	if !ok {
		return retry.Mark(retry.Permanent, fmt.Errorf("WEBHOOK_ENDPOINTS has no customer %s", e.Customer))
	}
	resp, err := api.Client{URL: url, HTTP: c.client}.Open(ctx, api.Request{Method: http.MethodPost, IdempotencyKey: e.ID, Body: e})
	if err != nil {
		return err
	}
	resp.Body.Close()
	return nil
}

func main() {
	endpoints, err := parseEndpoints(os.Getenv("WEBHOOK_ENDPOINTS"))
	if err != nil {
		log.Fatal("WEBHOOK_ENDPOINTS: ", err)
	}
	handler.Start(courier{endpoints, http.DefaultClient}.deliver, config)
}
