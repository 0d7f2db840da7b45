package main

import (
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/internal/testing/sandbox"
)

func deploy(t *testing.T, opts handlertest.Options) (*handlertest.Stack[event], *sandbox.Customers) {
	services := sandbox.New()
	endpoints, err := parseEndpoints(sandbox.Env("http://sandbox")["WEBHOOK_ENDPOINTS"])
	if err != nil {
		t.Fatal(err)
	}
	opts.Clock = true
	return handlertest.New(t, courier{endpoints, services.Client()}.deliver, config, opts), &services.Customers
}

func events(customer string, n int) (list []event) {
	for i := range n {
		list = append(list, event{ID: strconv.Itoa(i), Customer: customer, Type: "order.shipped"})
	}
	return list
}

func TestALongOutageAtOneCustomerHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack, customers := deploy(t, handlertest.Options{MaxReceiveCount: 5})
		customers.Outage("acme", 4*time.Hour)
		stack.Send(events("acme", 30)...)
		stack.Run(time.Hour)

		stack.Send(events("globex", 30)...)
		stack.Run(5 * time.Second)
		if n := customers.Answers("globex")[http.StatusCreated]; n != 30 {
			t.Errorf("the healthy customer has %d of 30 events after 5 s", n)
		}
		stack.Drain()
		if answers := customers.Answers("acme"); answers[http.StatusCreated] != 30 || answers[http.StatusOK] != 0 {
			t.Errorf("answers: %v; dead letters: %v", answers, stack.DeadLetters())
		}
	})
}

func TestACustomersQuotaIsLearned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack, customers := deploy(t, handlertest.Options{})
		customers.Limit("acme", 2)
		stack.Send(events("acme", 600)...)
		stack.Drain()
		if answers := customers.Answers("acme"); answers[http.StatusCreated] != 600 || answers[http.StatusTooManyRequests] > 60 {
			t.Errorf("answers: %v; %d dead letters", answers, len(stack.DeadLetters()))
		}
	})
}

func TestAMessageCannotChooseItsAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack, customers := deploy(t, handlertest.Options{})
		stack.Send(event{ID: "1", Customer: "stranger"}, event{ID: "2", Customer: "http://sandbox/webhooks/stranger"})
		stack.Drain()
		if job := stack.Job("stranger:1"); job.Reason != "rejected" || len(stack.DeadLetters()) != 2 || len(customers.Answers("stranger")) != 0 {
			t.Errorf("%+v; dead letters: %v", job, stack.DeadLetters())
		}
	})
}

func TestNoCrashLosesAnEvent(t *testing.T) {
	handlertest.CrashEverywhere(t, func(t *testing.T, opts handlertest.Options) {
		stack, customers := deploy(t, opts)
		stack.Pause(endpointGate.Name, "acme")
		stack.Send(events("acme", 1)...)
		stack.Run(10 * time.Minute)
		stack.Resume(endpointGate.Name, "acme")
		stack.Drain()
		if answers := customers.Answers("acme"); answers[http.StatusCreated] != 1 {
			t.Errorf("answers: %v; dead letters: %v", answers, stack.DeadLetters())
		}
	})
}
