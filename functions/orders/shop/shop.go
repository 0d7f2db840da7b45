// Package shop has the kinds of job that the orders function and its producers share.
package shop

import (
	"errors"
	"regexp"

	"github.com/sqskit/sqskit/job"
)

// Handler is the function's name in the table, by which a producer finds a job's status.
const Handler = "orders"

// Each kind has its own keys, so one order's id names all three of its jobs.
var (
	Place  = job.Kind[Order]{Name: "place", Key: func(o Order) string { return o.ID }}
	Remind = job.Kind[Reminder]{Name: "remind", Key: func(r Reminder) string { return r.Order }}
	Pay    = job.Kind[Payment]{Name: "pay", Key: func(p Payment) string { return p.Order }}
)

// An Order is what a customer wants. A long one travels through S3.
type Order struct {
	ID       string   `json:"id"`
	Customer string   `json:"customer"`
	Items    []string `json:"items"`
}

// A Reminder asks a customer to pay.
type Reminder struct {
	Order    string `json:"order"`
	Customer string `json:"customer"`
}

// A Payment is the customer's consent to a charge, as the payment provider recorded it.
type Payment struct {
	Order         string `json:"order"`
	Authorization string `json:"authorization"`
}

var name = regexp.MustCompile(`^[\w.-]{1,64}$`)

const nameRule = "1 to 64 letters, digits, dots, dashes or underscores"

// Validate is called before an order is sent, and again when it arrives.
func (o Order) Validate() error {
	if len(o.Items) == 0 {
		return errors.New("an order needs an item")
	}
	return Reminder{Order: o.ID, Customer: o.Customer}.Validate()
}

// Validate keeps out names that could not go in a mail's subject or address.
func (r Reminder) Validate() error {
	if !name.MatchString(r.Order) || !name.MatchString(r.Customer) {
		return errors.New("the order's id and its customer must each be " + nameRule)
	}
	return nil
}

// Validate refuses a payment that could never be charged.
func (p Payment) Validate() error {
	if !name.MatchString(p.Order) || p.Authorization == "" {
		return errors.New("a payment needs an authorization, and an order's id of " + nameRule)
	}
	return nil
}
