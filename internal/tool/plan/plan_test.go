package plan

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sqskit/sqskit/retry"
)

const s = time.Second

var (
	standard = Trigger{Timeout: 30 * s, BatchSize: 10}
	fifo     = Trigger{Timeout: 30 * s, BatchSize: 10, FIFO: true}
)

func TestSchedule(t *testing.T) {
	p := For(retry.Policy{MaxAttempts: 4, Backoff: retry.List{10 * s, 20 * s, 40 * s}, Jitter: 20}, standard)
	if want := []Retry{{8 * s, 10 * s, 10 * s}, {16 * s, 20 * s, 30 * s}, {32 * s, 40 * s, 70 * s}}; !slices.Equal(p.Retries, want) {
		t.Errorf("got %v, want %v", p.Retries, want)
	}
}

func TestNeeds(t *testing.T) {
	type needs struct {
		attempts        int
		horizon         time.Duration
		least, receives int
		fits            bool
	}
	minute := retry.Fixed(time.Minute)
	for _, tc := range []struct {
		name    string
		policy  retry.Policy
		trigger Trigger
		want    needs
	}{
		{"default", retry.Policy{}, standard, needs{10, (630 + 3*600 + 300) * s, 13, 30, true}},
		{"one attempt", retry.Policy{MaxAttempts: 1}, standard, needs{1, 30 * s, 4, 20, true}},
		{"FIFO", retry.Policy{MaxAttempts: 4}, fifo, needs{4, 10 * (70 + 120) * s, 43, 60, true}},
		{"a day's wait takes three receives", retry.Policy{MaxAttempts: 2, Backoff: retry.Fixed(day)}, standard, needs{2, day + 60*s, 7, 25, true}},
		{"age ends it", retry.Policy{Backoff: minute, Jitter: retry.NoJitter, MaxAge: 150 * s}, standard, needs{3, 210 * s, 6, 25, true}},
		{"age bounds jittered waits", retry.Policy{Backoff: minute, MaxAge: 150 * s}, standard, needs{10, 240 * s, 13, 30, true}},
		{
			"a class adds its own attempts",
			retry.Policy{MaxAttempts: 3, Backoff: minute, Classes: map[retry.Class]retry.Budget{retry.Throttled: {MaxAttempts: 5}}},
			standard, needs{7, 570 * s, 10, 25, true},
		},
		{
			"a class waits longer",
			retry.Policy{MaxAttempts: 3, Backoff: minute, Classes: map[retry.Class]retry.Budget{retry.Timeout: {Backoff: retry.Fixed(time.Hour)}}},
			standard, needs{3, 7290 * s, 6, 25, true},
		},
		{"too many receives", retry.Policy{MaxAttempts: 100, Backoff: minute}, fifo, needs{100, 89400 * s, 1003, 1000, false}},
		{"too long", retry.Policy{MaxAttempts: 2, Backoff: retry.Fixed(12 * day)}, standard, needs{2, 12*day + 60*s, 29, 45, false}},
	} {
		p := For(tc.policy, tc.trigger)
		if got := (needs{p.Attempts(), p.Horizon, p.LeastReceives, p.Receives, p.Fits() == nil}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", tc.name, got, tc.want)
		}
	}
}

func TestAbsurdWaitsDoNotOverflow(t *testing.T) {
	p := For(retry.Policy{MaxAttempts: 1000, Backoff: retry.Fixed(math.MaxInt64)}, fifo)
	if p.Total < 365*day || p.Horizon < p.Total || p.Fits() == nil {
		t.Errorf("total %v, horizon %v, fits: %v", p.Total, p.Horizon, p.Fits())
	}
}

func TestFormat(t *testing.T) {
	for d, want := range map[time.Duration]string{0: "0s", 150 * s: "2m 30s", 4 * day: "4d", day + 1500*time.Millisecond: "1d 2s"} {
		if got := Format(d); got != want {
			t.Errorf("Format(%v) = %q, want %q", d, got, want)
		}
	}
}
