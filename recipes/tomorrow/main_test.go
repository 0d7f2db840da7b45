package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/recipes/api/apitest"
)

func TestTheSurveyComesADayLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := apitest.Serve(t, nil)
		stack := handlertest.New(t, follow, config, handlertest.Options{Clock: true})
		stack.Send(trial{Account: "acme"})
		stack.Run(24*time.Hour - time.Second)
		if got := server.Effects(); got != "/trials" || !stack.Job("acme").Parked {
			t.Errorf("got %s: %+v", got, stack.Job("acme"))
		}
		stack.Run(6 * time.Second)
		if got, receives := server.Effects(), stack.Calls().Receives; got != "/trials /surveys" || receives != 2 {
			t.Errorf("got %s after %d receives", got, receives)
		}
	})
}
