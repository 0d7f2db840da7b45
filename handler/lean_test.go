package handler

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

func TestASecondBatchReusesEveryConnection(t *testing.T) {
	const jobs = 32
	var arrived sync.WaitGroup
	var mu sync.Mutex
	connections := map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		connections[r.RemoteAddr] = true
		mu.Unlock()
		arrived.Done()
		arrived.Wait() // so that each job needs a connection of its own
	}))
	defer server.Close()

	client := pooledHTTP()
	for range 2 {
		arrived.Add(jobs)
		var batch sync.WaitGroup
		for range jobs {
			batch.Go(func() {
				req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, http.NoBody)
				req.RequestURI = ""
				resp, err := client.Do(req)
				if err != nil {
					t.Error(err)
					arrived.Done()
					return
				}
				_ = resp.Body.Close()
			})
		}
		batch.Wait()
	}
	if len(connections) != jobs {
		t.Errorf("two batches of %d jobs made %d connections", jobs, len(connections))
	}
}
