package breaker

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqskit/sqskit/idempotency"
)

// retryRate offers a fleet 10 new jobs and 50 retries a second, of which
// failPercent fail, and returns the retries admitted a second once it has settled.
func retryRate(t *testing.T, environments, failPercent int) (rate float64) {
	synctest.Test(t, func(t *testing.T) {
		store := &idempotency.Memory{}
		var fleet []*Breaker
		for range environments {
			fleet = append(fleet, New(Config{Store: store, ID: "b", Failures: 1000, Cooldown: time.Minute, Speedup: 1}))
		}
		const perSecond, seconds = 60, 180
		calls := make([]int, environments)
		for i := range perSecond * seconds {
			time.Sleep(time.Second / perSecond)
			env, fresh := i%environments, i%6 == 0
			v, err := fleet[env].Admit(t.Context(), fresh)
			if err != nil || fresh && !v.Admitted {
				t.Fatalf("a new job got %+v, %v", v, err)
			}
			if !v.Admitted {
				continue
			}
			if !fresh && i >= perSecond*seconds/2 {
				rate += 2.0 / seconds
			}
			calls[env]++
			if _, err := fleet[env].Report(t.Context(), strconv.Itoa(i), v, calls[env]*37%100 < failPercent); err != nil {
				t.Fatal(err)
			}
		}
	})
	return rate
}

func TestFewerRetriesAreAdmittedAsFailuresRise(t *testing.T) {
	for _, environments := range []int{1, 7} {
		for failPercent, want := range map[int]float64{0: 50, 10: 50, 40: 7.5, 80: 2.5} {
			if got := retryRate(t, environments, failPercent); got < 0.8*want || got > 1.2*want {
				t.Errorf("%d environments, %d%% failing: %.1f retries a second, want about %v", environments, failPercent, got, want)
			}
		}
	}
}
