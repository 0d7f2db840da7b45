package main

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqskit/sqskit/functions/internal/api"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/internal/testing/sandbox"
)

func deploy(t *testing.T, opts handlertest.Options) (*handlertest.Stack[order], *sandbox.Carrier) {
	services := sandbox.New()
	return handlertest.New(t, shipper{api.Client{HTTP: services.Client()}}.ship, config, opts), &services.Carrier
}

func TestALongOutageKillsNoOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack, carrier := deploy(t, handlertest.Options{Clock: true})
		carrier.Outage(4 * time.Hour) // longer than 30 receives would last
		want := map[string]int{}
		for _, number := range []string{"1", "2", "3", "4", "5", "6", "7", "8"} {
			stack.Send(order{Number: number, PostalCode: "97205"})
			want[number] = 1
		}
		stack.Drain()
		if got := carrier.Labels(); !maps.Equal(got, want) {
			t.Errorf("labels: %v; dead letters: %v", got, stack.DeadLetters())
		}
	})
}

func TestBadOrdersAreDeadAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack, carrier := deploy(t, handlertest.Options{})
		stack.Send(order{Number: "1", PostalCode: "N/A"}, order{Number: "2\r\nX: y", PostalCode: "97205"})
		stack.Drain()
		if job := stack.Job("1"); job.Reason != "rejected" || job.Attempts != 1 || len(stack.DeadLetters()) != 2 || len(carrier.Labels()) != 0 {
			t.Errorf("%+v; dead letters: %v", job, stack.DeadLetters())
		}
	})
}

func TestNoCrashBuysASecondLabel(t *testing.T) {
	handlertest.CrashEverywhere(t, func(t *testing.T, opts handlertest.Options) {
		stack, carrier := deploy(t, opts)
		stack.Send(order{Number: "1", PostalCode: "97205"})
		stack.Drain()
		if n := carrier.Labels()["1"]; n != 1 {
			t.Errorf("%d labels", n)
		}
	})
}
