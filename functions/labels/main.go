// Labels buys one shipping label for each order, through a carrier's HTTP API.
package main

import (
	"context"
	"errors"
	"net/http"
	"os"
	"regexp"
	"time"

	"github.com/sqskit/sqskit/functions/internal/api"
	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/retry"
)

type order struct {
	Number     string `json:"order"`
	Street     string `json:"street"`
	City       string `json:"city"`
	PostalCode string `json:"postalCode"`
}

var orderNumber = regexp.MustCompile(`^[\w.-]{1,64}$`)

// Validate keeps out an order number that could not go in a header.
func (o order) Validate() error {
	if !orderNumber.MatchString(o.Number) {
		return errors.New("order must be 1 to 64 letters, digits, dots, dashes or underscores")
	}
	return nil
}

// Orders wait at the gate, and spend no attempts, while the carrier is down or throttles.
var carrierGate = handler.Gate{Name: "carrier"}

var config = handler.Config[order]{
	Name: "labels",
	Key:  func(o order) string { return o.Number },
	Gate: func(order) handler.Gate { return carrierGate },
	Retry: retry.Policy{
		MaxAttempts: 8,
		Backoff:     retry.Exponential{Initial: 15 * time.Second, Max: 10 * time.Minute},
	},
	Timeout: 10 * time.Second,
}

type shipper struct{ carrier api.Client }

// ship sends the order number as the carrier's idempotency key, so that even a
// crash between the call and its record buys no second label. The carrier
// answers an invalid postal code with 422, which is a permanent failure.
func (s shipper) ship(ctx context.Context, o order) error {
	resp, err := s.carrier.Open(ctx, api.Request{Method: http.MethodPost, Path: "/labels", IdempotencyKey: o.Number, Body: o})
	if err != nil {
		return err
	}
	resp.Body.Close()
	return nil
}

func main() {
	carrier := api.Client{URL: os.Getenv("CARRIER_URL"), Token: os.Getenv("CARRIER_TOKEN")}
	handler.Start(shipper{carrier}.ship, config)
}
