package gate

import (
	"testing"
	"time"
)

func TestClocksThatTickInTurnEachGetAShare(t *testing.T) {
	for clocks, least := range map[int]time.Duration{1: time.Minute, 2: 14 * time.Second, 4: 9 * time.Second, 10: time.Second} {
		var now, line time.Time
		for minute := range 10 {
			for clock := range clocks {
				end := releaseUntil(line, now)
				if share := end.Sub(line); share < least || end.Sub(now) > 2*horizon {
					t.Fatalf("in minute %d, clock %d of %d got %v, up to %v ahead", minute, clock+1, clocks, share, end.Sub(now))
				}
				line = end
			}
			now = now.Add(time.Minute)
		}
	}
}

func TestALineThatReachesFarGetsNoMore(t *testing.T) {
	var now time.Time
	if next := now.Add(2*horizon + time.Second); !releaseUntil(next, now).Before(next) {
		t.Errorf("a tick may release until %v", releaseUntil(next, now).Sub(now))
	}
}
