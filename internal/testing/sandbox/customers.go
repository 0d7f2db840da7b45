package sandbox

import (
	"io"
	"maps"
	"net/http"
	"sync"
	"time"
)

// Customers are webhook endpoints, one for any name under /webhooks/.
type Customers struct {
	mu        sync.Mutex
	endpoints map[string]*endpoint
}

type endpoint struct {
	trouble
	keys    map[string]bool
	answers map[int]int
}

// with calls f on a customer's endpoint, under the lock.
func (c *Customers) with(customer string, f func(*endpoint)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.endpoints == nil {
		c.endpoints = map[string]*endpoint{}
	}
	if c.endpoints[customer] == nil {
		c.endpoints[customer] = &endpoint{keys: map[string]bool{}, answers: map[int]int{}}
	}
	f(c.endpoints[customer])
}

// Outage makes a customer answer 503 for d, from its next call on.
func (c *Customers) Outage(customer string, d time.Duration) {
	c.with(customer, func(e *endpoint) { e.outage(d) })
}

// Limit makes a customer answer 429, with Retry-After, past so many calls a second.
func (c *Customers) Limit(customer string, perSecond int) {
	c.with(customer, func(e *endpoint) { e.perSecond = perSecond })
}

// Answers counts a customer's answers: 201 took an event, and 200 dropped a repeat of one.
func (c *Customers) Answers(customer string) (answers map[int]int) {
	c.with(customer, func(e *endpoint) { answers = maps.Clone(e.answers) })
	return answers
}

func (c *Customers) receive(w http.ResponseWriter, r *http.Request) {
	c.with(r.PathValue("customer"), func(e *endpoint) {
		status, problem := e.admit(w)
		if key := r.Header.Get("Idempotency-Key"); problem == "" && !e.keys[key] {
			status, e.keys[key] = http.StatusCreated, true
		}
		e.answers[status]++
		w.WriteHeader(status)
		_, _ = io.WriteString(w, problem) // the caller may be gone
	})
}
