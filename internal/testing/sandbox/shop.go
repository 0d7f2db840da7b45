package sandbox

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A Shop invoices, charges, refunds, ships and mails. An invoice and a charge
// have their order's id, and every item costs 5.00. A first word can ask for a fault:
//
//	soldout-…  as an item: the order cannot be shipped
//	expired-…  as an authorization: the charge answers 402
type Shop struct {
	mu      sync.Mutex
	refunds trouble
	answers map[string]shopAnswer // by idempotency key
	items   map[string][]string   // by order
	effects []string
}

// A shopAnswer is a reply's body, and its status if that is a refusal.
type shopAnswer struct {
	ID      string `json:"id,omitempty"`
	Cents   int    `json:"cents,omitempty"`
	SoldOut string `json:"soldOut,omitempty"`
	refusal int
}

// A shopRequest has the fields of all the shop's requests.
type shopRequest struct {
	ID, Authorization string
	Cents             int
	Items             []string
	To, Subject       string
}

// Effects returns all that the shop has done, in order, such as "charge A-1 1000".
func (s *Shop) Effects() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.effects)
}

// RefundOutage makes refunds answer 503 for d, from the next one on.
func (s *Shop) RefundOutage(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refunds.outage(d)
}

// once serves act under the lock, and repeats its answer for a known idempotency key.
func (s *Shop) once(act func(http.ResponseWriter, shopRequest) shopAnswer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, ok := read[shopRequest](w, r)
		if !ok {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.answers == nil {
			s.answers, s.items = map[string]shopAnswer{}, map[string][]string{}
		}
		key := r.Header.Get("Idempotency-Key")
		answer, known := s.answers[key]
		if key == "" || !known {
			answer = act(w, request)
		}
		if answer.refusal != 0 {
			w.WriteHeader(answer.refusal)
			return
		}
		s.answers[key] = answer
		_ = json.NewEncoder(w).Encode(answer) // the caller may be gone
	}
}

func (s *Shop) invoice(_ http.ResponseWriter, r shopRequest) shopAnswer {
	s.items[r.ID] = r.Items
	s.effects = append(s.effects, "invoice "+r.ID)
	return shopAnswer{ID: r.ID, Cents: 500 * len(r.Items)}
}

func (s *Shop) charge(_ http.ResponseWriter, r shopRequest) shopAnswer {
	if fault(r.Authorization) == "expired" {
		return shopAnswer{refusal: http.StatusPaymentRequired}
	}
	s.effects = append(s.effects, fmt.Sprint("charge ", r.ID, " ", r.Cents))
	return shopAnswer{ID: r.ID}
}

func (s *Shop) refund(w http.ResponseWriter, r shopRequest) shopAnswer {
	if status, problem := s.refunds.admit(w); problem != "" {
		return shopAnswer{refusal: status}
	}
	s.effects = append(s.effects, "refund "+r.ID)
	return shopAnswer{}
}

func (s *Shop) ship(_ http.ResponseWriter, r shopRequest) shopAnswer {
	for _, item := range s.items[r.ID] {
		if fault(item) == "soldout" {
			return shopAnswer{SoldOut: item}
		}
	}
	s.effects = append(s.effects, "ship "+r.ID)
	return shopAnswer{ID: r.ID}
}

func (s *Shop) mail(_ http.ResponseWriter, r shopRequest) shopAnswer {
	s.effects = append(s.effects, "mail "+r.To+": "+r.Subject)
	return shopAnswer{}
}
