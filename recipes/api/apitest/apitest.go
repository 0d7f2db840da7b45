// Package apitest answers the recipes' calls in memory, so that virtual time can run.
package apitest

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// A Server acts once for each idempotency key.
type Server struct {
	status func(path, body string) int

	mu      sync.Mutex
	keys    map[string]bool
	effects []string
}

// Serve takes the calls of [http.DefaultClient] until the test ends. status
// gives each answer, and may be nil for 200.
func Serve(t *testing.T, status func(path, body string) int) *Server {
	s := &Server{status: status, keys: map[string]bool{}}
	http.DefaultClient.Transport = s
	t.Cleanup(func() { http.DefaultClient.Transport = nil })
	return s
}

// RoundTrip implements [http.RoundTripper].
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	status, key := http.StatusOK, req.Header.Get("Idempotency-Key")
	if s.status != nil && !s.keys[key] {
		status = s.status(req.URL.Path, string(body))
	}
	if status == http.StatusOK && !s.keys[key] {
		s.keys[key], s.effects = true, append(s.effects, req.URL.Path)
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
}

// Effects returns the paths of the calls that took effect, in order and with spaces between.
func (s *Server) Effects() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.effects, " ")
}
