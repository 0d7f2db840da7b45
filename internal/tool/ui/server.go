// Package ui is the review page: HTML rendered on the server, with no script
// and no outside asset.
package ui

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sqskit/sqskit/internal/tool/ops"
)

// maxForm holds a body of 1 MiB, indented and percent-encoded.
const maxForm = 8 << 20

// A Server is the page, being served.
type Server struct {
	URL string // with the token

	http  *http.Server
	pages *pages
	stop  context.CancelFunc
}

// Start serves site's page on a port of 127.0.0.1, or on any if port is 0.
// Requests and actions are cancelled when ctx ends.
func Start(ctx context.Context, site *ops.Site, port uint16) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	token, pages := rand.Text(), newPages(ctx, site)
	s := &Server{
		pages: pages, stop: stop,
		URL: fmt.Sprintf("http://%s/%s/", listener.Addr(), token),
		http: &http.Server{
			Handler:           guard(token, pages),
			ReadHeaderTimeout: 10 * time.Second,
			BaseContext:       func(net.Listener) context.Context { return ctx },
		},
	}
	go s.http.Serve(listener) //nolint:errcheck // it retries what it can, and ends with Close
	return s, nil
}

// Close lets requests and actions release the messages that they hold, and stops.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	s.stop()
	err := errors.Join(s.http.Shutdown(ctx), s.http.Close())
	s.pages.tasks.work.Wait()
	return err
}

// guard admits only the person who has the address. The token is the path's
// first segment, because a cookie would also go to every other local port.
func guard(token string, next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(http.StripPrefix("/"+token, next), maxForm))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")

		// Any port will do, so that an SSH tunnel works.
		host := (&url.URL{Host: r.Host}).Hostname()
		given, _, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, host):
			http.Error(w, "This page answers only to 127.0.0.1 and localhost.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 || !slash:
			http.Error(w, "Open the whole address that sqskit printed.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
