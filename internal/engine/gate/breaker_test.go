package gate

import (
	"testing"
	"time"

	"github.com/sqskit/sqskit/internal/engine/tuning"
)

func TestProbesGrowApartAndOnlyASpeedupLiftsTheirCap(t *testing.T) {
	for _, c := range []struct {
		speedup      tuning.Speedup
		outage, want time.Duration // in real time
	}{
		{0, time.Minute, 10 * time.Second},
		{0, 200 * time.Second, 20 * time.Second},
		{0, time.Hour, 30 * time.Second},
		{1, time.Hour, 30 * time.Second},
		{100, 0, 100 * time.Millisecond},
		{60, time.Minute, 6 * time.Second},
		{60, time.Hour, 6 * time.Minute},
	} {
		m := moment{time.Now(), c.speedup}
		s := State{Open: true, Since: m.now.Add(-c.outage)}
		if got := c.speedup.Real(s.probeInterval(m)); got != c.want {
			t.Errorf("after %v at speedup %d: got %v, want %v", c.outage, c.speedup, got, c.want)
		}
	}
}
