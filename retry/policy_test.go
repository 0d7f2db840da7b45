package retry_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sqskit/sqskit/retry"
)

const s = time.Second

func TestSchedules(t *testing.T) {
	for want, backoff := range map[string]retry.Backoff{
		"[30s 30s 30s 30s 30s]":     retry.Fixed(30 * s),
		"[5s 10s 15s 20s 10m0s]":    retry.Linear{Initial: 5 * s},
		"[5s 7s 9s 10s 10s]":        retry.Linear{Initial: 5 * s, Step: 2 * s, Max: 10 * s},
		"[10s 20s 40s 1m20s 10m0s]": retry.Exponential{},
		"[1s 3s 9s 20s 20s]":        retry.Exponential{Initial: s, Factor: 3, Max: 20 * s},
		"[10s 30s 2m0s 2m0s 2m0s]":  retry.List{10 * s, 30 * s, 120 * s},
	} {
		var got []time.Duration
		for _, n := range []int{1, 2, 3, 4, math.MaxInt} {
			got = append(got, backoff.Delay(n))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%#v: got %v, want %s", backoff, got, want)
		}
	}
}

// waits fails in these classes in turn, and lists the waits, or "dead".
func waits(p retry.Policy, failures ...retry.Failure) string {
	p.Jitter = retry.NoJitter
	counts := map[retry.Class]int{}
	var out []string
	for _, f := range failures {
		counts[f.Class]++
		wait, ok := p.Next(counts, f, 0.5)
		out = append(out, map[bool]string{true: wait.String(), false: "dead"}[ok])
	}
	return strings.Join(out, " ")
}

func TestBudgets(t *testing.T) {
	transient, throttled := retry.Failure{Class: retry.Transient}, retry.Failure{Class: retry.Throttled}
	permanent, crash := retry.Failure{Class: retry.Permanent}, retry.Failure{Class: retry.Crash}
	panicked := retry.Failure{Class: retry.Crash, Panic: true}
	own := func(class retry.Class, b retry.Budget) retry.Policy {
		return retry.Policy{MaxAttempts: 3, Classes: map[retry.Class]retry.Budget{class: b}}
	}
	for i, c := range []struct{ got, want string }{
		{waits(retry.Policy{MaxAttempts: 1}, transient), "dead"},
		{waits(retry.Policy{MaxAttempts: 3}, transient, throttled, retry.Failure{Class: retry.Timeout}), "10s 20s dead"},
		{waits(retry.Policy{}, permanent, retry.Failure{Class: retry.Auth}, retry.Failure{Class: retry.Expired}), "dead dead dead"},
		{waits(retry.Policy{}, panicked, panicked), "10s dead"},
		{waits(retry.Policy{}, crash, crash, crash), "10s 20s dead"},
		{waits(retry.Policy{MaxAttempts: 1}, crash), "dead"},
		{waits(own(retry.Permanent, retry.Budget{MaxAttempts: 2}), permanent, permanent), "10s dead"},
		{waits(own(retry.Throttled, retry.Budget{MaxAttempts: 4, Backoff: retry.Fixed(s)}), throttled, throttled, throttled, transient, throttled), "1s 1s 1s 10s dead"},
		{waits(own(retry.Throttled, retry.Budget{Backoff: retry.List{s, 2 * s}}), transient, throttled, throttled), "10s 1s dead"},
		{waits(retry.Policy{}, retry.Failure{Class: retry.Throttled, Wait: time.Hour}, retry.Failure{Class: retry.Throttled, Wait: s}), "1h0m0s 20s"},
	} {
		if c.got != c.want {
			t.Errorf("case %d: got %s, want %s", i, c.got, c.want)
		}
	}
}

func TestBackoffProperties(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	duration := func() time.Duration { return time.Millisecond + time.Duration(random.Int64N(1<<random.IntN(63))) }
	for range 20_000 {
		initial, limit := duration(), duration()
		initial, limit = min(initial, limit), max(initial, limit)
		if random.IntN(10) == 0 {
			limit = math.MaxInt64
		}
		backoff := []retry.Backoff{
			retry.Fixed(limit), retry.List{initial, limit}, retry.Linear{Initial: initial, Step: duration(), Max: limit},
			retry.Exponential{Initial: initial, Factor: 1 + 9*random.Float64(), Max: limit},
		}[random.IntN(4)]
		p := retry.Policy{MaxAttempts: 1000, Backoff: backoff, Jitter: retry.Jitter(random.IntN(102) - 1)}
		n, u := 1+random.IntN(999), random.Float64()
		wait, ok := p.Next(map[retry.Class]int{retry.Transient: n}, retry.Failure{Class: retry.Transient}, u)

		full := backoff.Delay(n)
		share := map[retry.Jitter]float64{retry.FullJitter: 1}[p.Jitter]
		if p.Jitter > 0 {
			share = float64(p.Jitter) / 100
		}
		want := max(float64(full)*(1-share*u), float64(s))
		if p.Validate() != nil || !ok || full > limit || full > backoff.Delay(n+1) || wait < s || wait > max(full, s) || math.Abs(float64(wait)/want-1) > 1e-6 {
			t.Fatalf("%+v, failure %d, random %v: a wait of %v from %v", p, n, u, wait, full)
		}
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for want, p := range map[string]retry.Policy{
		"MaxAttempts is 1001":         {MaxAttempts: 1001},
		"Backoff has a wait of 30ns":  {Backoff: retry.Fixed(30)},
		"Backoff has a wait of -1s":   {Backoff: retry.Linear{Step: -s}},
		"Backoff has a Factor of 0.5": {Backoff: retry.Exponential{Factor: 0.5}},
		"Backoff has a Max of 1s":     {Backoff: retry.Exponential{Max: s}},
		"Backoff is an empty list":    {Backoff: retry.List{}},
		"Jitter is 101":               {Jitter: 101},
		"MaxAge":                      {MaxAge: 24},
		`Classes has "skip"`:          {Classes: map[retry.Class]retry.Budget{retry.Skip: {}}},
		"Classes[auth].MaxAttempts":   {Classes: map[retry.Class]retry.Budget{retry.Auth: {MaxAttempts: -1}}},
	} {
		if err := p.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
