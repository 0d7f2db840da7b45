package main

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/recipes/api/apitest"
)

func TestNoCrashChargesOrShipsTwice(t *testing.T) {
	handlertest.CrashEverywhere(t, func(t *testing.T, opts handlertest.Options) {
		server := apitest.Serve(t, nil)
		stack := handlertest.New(t, checkout, config, opts)
		stack.Send(order{ID: "A-1", Cents: 1250})
		stack.Drain()
		if got := server.Effects(); got != "/charges /parcels" {
			t.Errorf("got %s", got)
		}
	})
}

func TestARefusedParcelIsRefunded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := apitest.Serve(t, func(path, _ string) int {
			if path == "/parcels" {
				return http.StatusBadRequest
			}
			return http.StatusOK
		})
		stack := handlertest.New(t, checkout, config, handlertest.Options{Clock: true})
		stack.Send(order{ID: "A-1", Cents: 1250})
		stack.Drain()
		if got, job := server.Effects(), stack.Job("A-1"); got != "/charges /refunds" || job.Step != "ship" {
			t.Errorf("got %s: %+v", got, job)
		}
	})
}
