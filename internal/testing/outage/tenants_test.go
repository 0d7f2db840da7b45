package outage

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sqskit/sqskit/handler"
)

func tenantShapes() []shape {
	return []shape{
		{"One tenant in five is broken", func(r *row) { brokenTenants(r, 1, 5) }},
		{"100 of 1,000 tenants are broken", func(r *row) { brokenTenants(r, 100, 1000) }},
		{"One of two dependencies is down", twoDependencies},
		{"A backlog three times the in-flight limit", overInFlightLimit},
		{"One tenant sends 5,000 jobs under a shared rate, and another one", fairShare},
	}
}

func healthy(j job) bool { return !strings.HasPrefix(j.Tenant, "broken") }

// brokenFor is a dependency that fails the broken tenants for a while.
func brokenFor(length time.Duration) func(job, time.Duration) error {
	return func(j job, at time.Duration) error {
		if at < length && !healthy(j) {
			return errDown
		}
		return nil
	}
}

func brokenTenants(r *row, broken, all int) {
	w := newWorld()
	w.send(scaled(10_000), 0, traffic, func(i int) string {
		if i %= all; i < broken {
			return "broken" + strconv.Itoa(i)
		}
		return strconv.Itoa(i)
	})
	w.answer = brokenFor(time.Hour)
	r.within(r.run(w).p99(healthy), 5*time.Second, "the others' p99 delay is")
}

func twoDependencies(r *row) {
	w := newWorld()
	w.send(scaled(10_000), 0, traffic, func(i int) string { return []string{"broken", "sound"}[i%2] })
	w.gate, w.answer = nil, brokenFor(time.Hour)
	w.fn = func(ctx context.Context, j job) error {
		_, err := handler.Do(ctx, handler.Step[bool]{Name: "call", Gate: handler.Gate{Name: j.Tenant}, Run: func(ctx context.Context) (bool, error) {
			return true, w.call(ctx, j)
		}})
		return err
	}
	r.within(r.run(w).p99(healthy), 5*time.Second, "the others' p99 delay is")
}

func overInFlightLimit(r *row) {
	w := newWorld()
	w.options.MaxInFlight = scaled(2000)
	w.send(3*w.options.MaxInFlight, time.Minute, time.Minute+10*time.Second, func(int) string { return "broken" })
	w.send(2000, 0, 10*time.Minute, func(i int) string { return strconv.Itoa(i % 10) })
	w.answer = brokenFor(traffic)
	delays := r.run(w).delays(healthy)
	r.within(delays[len(delays)-1], 5*time.Second, "the others' longest delay is")
}

func fairShare(r *row) {
	w, g := newWorld(), gate
	g.Limit.Rate = 10
	w.gate = func(j job) handler.Gate { return g.For(j.Tenant) }
	w.send(scaled(5000), 0, time.Second, func(int) string { return "large" })
	// The one job comes at several times, each from another tenant.
	for i := range 8 {
		from := time.Second + time.Duration(i)*20*time.Second
		w.send(1, from, from+20*time.Second, func(int) string { return fmt.Sprint("small", i) })
	}
	delays := r.run(w).delays(func(j job) bool { return j.Tenant != "large" })
	r.within(delays[len(delays)-1], 2*time.Minute, "the one starts within")
}
