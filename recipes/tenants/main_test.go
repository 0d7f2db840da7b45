package main

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/recipes/api/apitest"
)

func TestABrokenShopHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mended := time.Now().Add(2 * time.Hour)
		server := apitest.Serve(t, func(path, _ string) int {
			if path == "/shops/broken" && time.Now().Before(mended) {
				return http.StatusUnauthorized
			}
			return http.StatusOK
		})
		stack := handlertest.New(t, push, config, handlertest.Options{Clock: true})
		for i := range 20 {
			stack.Send(update{Shop: "broken", ID: strconv.Itoa(i)})
		}
		stack.Run(time.Hour)
		stack.Send(update{Shop: "sound", ID: "1"})
		stack.Run(time.Second)
		if got := server.Effects(); got != "/shops/sound" {
			t.Errorf("got %s", got)
		}
		stack.Drain()
		if n := strings.Count(server.Effects(), "broken"); n != 20 || len(stack.DeadLetters()) > 0 {
			t.Errorf("%d of 20 updates arrived", n)
		}
	})
}
