package api

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sqskit/sqskit/retry"
)

func TestARedirectIsNeitherSuccessNorNoEffect(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("POST /labels", http.RedirectHandler("/maintenance", http.StatusFound))
	mux.HandleFunc("GET /maintenance", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("POST /publications", http.RedirectHandler("/not-there-yet", http.StatusSeeOther))
	server := httptest.NewServer(mux)
	defer server.Close()
	c := Client{URL: server.URL}

	if resp, err := c.Open(t.Context(), Request{Method: http.MethodPost, Path: "/labels"}); err == nil {
		resp.Body.Close()
		t.Error("a POST that was turned into a GET counts as done")
	}
	if _, err := Call[int](t.Context(), c, Request{Method: http.MethodPost, Path: "/publications"}); retry.Classify(err).NoEffect {
		t.Errorf("a POST that was accepted is marked NoEffect: %v", err)
	}
}
