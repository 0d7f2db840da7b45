//go:build browser

package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// services stands in for what the example functions call.
type services struct {
	url string

	mu      sync.Mutex
	effects []string
	mended  bool
}

func newServices(o *operator) *services {
	s := &services{}
	server := httptest.NewServer(s)
	o.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *services) mend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mended = true
}

func (s *services) expect(o *operator, effects ...string) {
	o.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := slices.Sorted(slices.Values(s.effects)); !slices.Equal(got, effects) {
		o.Errorf("the effects are %q; want %q", got, effects)
	}
}

func (s *services) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch first, rest, _ := strings.Cut(r.URL.Path[1:], "/"); first {
	case "snapshots": // version 2 is missing
		if strings.HasSuffix(rest, "/2.jsonl") && !s.mended {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, `{"id":"r1","name":"a row"}`)
	case "briefs":
		fmt.Fprint(w, `{"topic":"tides"}`)
	case "generations":
		fmt.Fprint(w, `{"output":"{\"title\":\"Tides\",\"body\":\"They turn twice a day.\"}"}`)
	case "drafts":
		fmt.Fprint(w, `{"id":"draft-1"}`)
	case "publications": // it works, and says that it did not
		s.effects = append(s.effects, "published")
		http.Error(w, "upstream timeout", http.StatusInternalServerError)
	default:
		s.sellLabel(w, r)
	}
}

func (s *services) sellLabel(w http.ResponseWriter, r *http.Request) {
	var o struct{ Order, PostalCode string }
	_ = json.NewDecoder(r.Body).Decode(&o) // then it has no postal code
	switch {
	case o.PostalCode == "99501" && !s.mended:
		w.WriteHeader(http.StatusBadRequest)
	case o.PostalCode == "96801":
		http.Error(w, "no service to Hawaii", http.StatusBadRequest)
	case len(o.PostalCode) != 5:
		http.Error(w, "invalid postal code <i>"+o.PostalCode+"</i>", http.StatusUnprocessableEntity)
	default:
		s.effects = append(s.effects, o.Order)
	}
}
