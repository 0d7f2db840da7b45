package main

import (
	"log/slog"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/recipes/api/apitest"
)

func TestABacklogKeepsToTheQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, calls := time.Now(), map[time.Duration]int{}
		var last time.Duration
		apitest.Serve(t, func(string, string) int {
			last = time.Since(start)
			calls[last/(10*time.Second)]++
			return http.StatusOK
		})
		quiet := config
		quiet.Logger = slog.New(slog.DiscardHandler)
		stack := handlertest.New(t, upload, quiet, handlertest.Options{Clock: true, Environments: 5})
		for i := range 1000 {
			stack.Send(contact{Email: strconv.Itoa(i) + "@example.com"})
		}
		stack.Drain()

		var all int
		for _, n := range calls {
			if all += n; n > 110 {
				t.Errorf("%d calls in 10 s", n)
			}
		}
		if all != 1000 || last > 110*time.Second {
			t.Errorf("%d calls in %v", all, last)
		}
	})
}
