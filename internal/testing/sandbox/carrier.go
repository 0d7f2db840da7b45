package sandbox

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Carrier sells labels. It answers 422 for a postal code that is not five
// digits, or that starts with 99 until [Carrier.OpenAlaska].
type Carrier struct {
	mu      sync.Mutex
	trouble trouble
	alaska  bool

	byKey    map[string]string
	labels   map[string]int
	statuses map[int]int
}

var postalCode = regexp.MustCompile(`^\d{5}$`)

// Outage answers 503 for d, from the next call on.
func (c *Carrier) Outage(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trouble.outage(d)
}

// Limit answers 429, with Retry-After, past so many calls a second. Zero lifts it.
func (c *Carrier) Limit(perSecond int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trouble.perSecond = perSecond
}

// OpenAlaska makes postal codes that start with 99 valid.
func (c *Carrier) OpenAlaska() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alaska = true
}

// Labels returns the number of labels sold for each order.
func (c *Carrier) Labels() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.labels)
}

// Statuses counts the answers given: 201 sold a label, and 200 repeated one
// for a known idempotency key.
func (c *Carrier) Statuses() map[int]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.statuses)
}

func (c *Carrier) createLabel(w http.ResponseWriter, r *http.Request) {
	o, ok := read[struct{ Order, PostalCode string }](w, r)
	if !ok {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.labels == nil {
		c.byKey, c.labels, c.statuses = map[string]string{}, map[string]int{}, map[int]int{}
	}
	key := r.Header.Get("Idempotency-Key")
	status, problem := c.trouble.admit(w)
	switch {
	case problem != "":
	case !postalCode.MatchString(o.PostalCode):
		status, problem = http.StatusUnprocessableEntity, "invalid postal code"
	case strings.HasPrefix(o.PostalCode, "99") && !c.alaska:
		status, problem = http.StatusUnprocessableEntity, "postal code outside this account's zones"
	case key == "" || c.byKey[key] == "":
		status = http.StatusCreated
		c.labels[o.Order]++
		c.byKey[key] = "label-" + strconv.Itoa(c.statuses[status]+1)
	}
	c.statuses[status]++
	field := "id"
	if problem != "" {
		field = "error"
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	reply(w, field, cmp.Or(problem, c.byKey[key]))
}
