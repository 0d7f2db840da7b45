package main

import (
	"testing"
	"testing/synctest"

	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/recipes/api/apitest"
)

func TestTheOldCodeRunsAndItsErrorIsFinal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := apitest.Serve(t, nil)
		stack := handlertest.New(t, adapt, config, handlertest.Options{})
		stack.Send("[1,2]", "[]")
		stack.Drain()
		if letters := stack.DeadLetters(); server.Effects() != "/reports" || len(letters) != 1 || letters[0].Job.Attempts != 1 {
			t.Errorf("got %s, and %+v", server.Effects(), letters)
		}
	})
}
