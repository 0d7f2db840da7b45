package local

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/sqskit/sqskit/internal/text"
)

const maxResponse = 6 << 20 // Lambda's

// runtimeAPI serves one process, as described at
// https://docs.aws.amazon.com/lambda/latest/dg/runtimes-api.html
type runtimeAPI struct {
	*http.Server
	arn     string
	asked   chan struct{} // the process waits for an invocation
	offered chan *invocation
	current atomic.Pointer[invocation]
}

type invocation struct {
	id       string
	payload  []byte
	deadline time.Time
	answered chan answer
}

type answer struct {
	body []byte
	err  error
}

// serve serves h on a free loopback port, which is the result's Addr.
func serve(ctx context.Context, h http.Handler) (*http.Server, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Addr: l.Addr().String(), Handler: h}
	go server.Serve(l) //nolint:errcheck // it ends with Close
	return server, nil
}

func newRuntimeAPI(ctx context.Context, arn string) (api *runtimeAPI, err error) {
	api = &runtimeAPI{arn: arn, asked: make(chan struct{}, 1), offered: make(chan *invocation, 1)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /2018-06-01/runtime/invocation/next", api.next)
	mux.HandleFunc("POST /2018-06-01/runtime/invocation/{id}/{result}", api.result)
	api.Server, err = serve(ctx, mux)
	return api, err
}

// offer hands an invocation to a process that has asked for one.
func (api *runtimeAPI) offer(payload []byte, deadline time.Time) <-chan answer {
	inv := &invocation{id: rand.Text(), payload: payload, deadline: deadline, answered: make(chan answer, 1)}
	api.current.Store(inv)
	select {
	case api.offered <- inv:
	default: // it took back its request, and will time out
	}
	return inv.answered
}

func (api *runtimeAPI) next(w http.ResponseWriter, r *http.Request) {
	select {
	case api.asked <- struct{}{}:
	default:
	}
	select {
	case inv := <-api.offered:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", inv.id)
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(inv.deadline.UnixMilli(), 10))
		w.Header().Set("Lambda-Runtime-Invoked-Function-Arn", api.arn)
		_, _ = w.Write(inv.payload) // if the process has gone, Invoke sees that
	case <-r.Context().Done():
	}
}

func (api *runtimeAPI) result(w http.ResponseWriter, r *http.Request) {
	var a answer
	a.body, a.err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxResponse))
	if a.err != nil {
		a.err = fmt.Errorf("read the function's response (at most 6 MB): %w", a.err)
	} else if r.PathValue("result") == "error" {
		var report struct{ ErrorMessage string }
		if json.Unmarshal(a.body, &report) != nil {
			report.ErrorMessage = string(a.body)
		}
		a = answer{err: fmt.Errorf("the function failed: %s", text.Clip(report.ErrorMessage, 1000))}
	}
	inv := api.current.Load()
	if inv == nil || inv.id != r.PathValue("id") || !api.current.CompareAndSwap(inv, nil) {
		http.Error(w, `{"errorType":"InvalidRequestID"}`, http.StatusBadRequest)
		return
	}
	inv.answered <- a
	w.WriteHeader(http.StatusAccepted)
}
