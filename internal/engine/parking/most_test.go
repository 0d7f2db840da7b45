package parking

import (
	"flag"
	"testing"
	"testing/synctest"
	"time"
)

// TestTheMostThatOneTickWakes is a measurement. It is no benchmark only because
// those cannot run in virtual time.
func TestTheMostThatOneTickWakes(t *testing.T) {
	if flag.Lookup("test.bench").Value.String() == "" {
		t.Skip("it runs with the benchmarks")
	}
	for _, name := range []string{"due", "one line"} {
		synctest.Test(t, func(t *testing.T) {
			const jobs = 130_000
			a := parked(t, jobs, shapes[name])
			a.latency, a.forgetful = 10*time.Millisecond, true
			summary, err := a.tick(30 * time.Second)
			if err != nil || summary.Woken == jobs {
				t.Fatalf("%s: got %+v, %v; want a tick that runs out of time", name, summary, err)
			}
			a.wantEachSentOnce(t, summary.Woken)
			t.Logf("%s: %d jobs in %d calls", name, summary.Woken, a.calls.Load())
		})
	}
}
