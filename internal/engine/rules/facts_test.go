package rules

import (
	"testing"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// docs/steps.md has this table, under "Downstream keys".
func TestStepFailed(t *testing.T) {
	type failure = retry.Failure
	const failed, unknown = record.DoubtFailed, record.DoubtUnknown
	for _, c := range []struct {
		name      string
		before    record.Doubt
		failure   failure
		cancelled bool
		want      string
	}{
		{"a refusal changes the key", "", failure{Class: retry.Permanent}, false, "ship:open/new key"},
		{"but not after a call that may have taken effect", failed, failure{Class: retry.Permanent}, false, "ship:failed"},
		{"it does answer for a call that nobody saw", unknown, failure{Class: retry.Permanent}, false, "ship:failed"},
		{"an uncertain answer is no refusal", "", failure{Class: retry.Permanent, Uncertain: true}, false, "ship:unknown"},
		{"nor is the error of a cancelled call", "", failure{Class: retry.Permanent}, true, "ship:unknown"},
		{"unless it had no effect", "", failure{Class: retry.Timeout, NoEffect: true}, true, "ship:open"},
		{"a passing failure may have taken effect", "", failure{Class: retry.Transient}, false, "ship:failed"},
		{"and settles no earlier doubt", unknown, failure{Class: retry.Timeout}, false, "ship:unknown"},
		{"a throttle did nothing", "", failure{Class: retry.Throttled}, false, "ship:open"},
		{"nor did a bad credential", "", failure{Class: retry.Auth}, false, "ship:open"},
		{"or a postponement", "", failure{Class: retry.Transient, Postponed: true}, false, "ship:open"},
		{"none of which settles a doubt", unknown, failure{Class: retry.Throttled}, false, "ship:unknown"},
	} {
		r := given{running, steps(unknownShip)}.situation().job // as it is during the call
		StepFailed(&r, "ship", c.before, c.failure, c.cancelled)
		if got := stepText(r.Step("ship")); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestLast(t *testing.T) {
	for _, c := range []struct {
		name                           string
		given                          given
		last, lastAttempt, crashMayEnd bool
	}{
		{"a first attempt", given{running}, false, false, false},
		{"the ninth", given{running, failedBefore(retry.Transient, 8)}, false, false, false},
		{"the tenth", given{running, failedBefore(retry.Transient, 9)}, true, true, true},
		{"after a crash", given{running, failedBefore(retry.Crash, 1), interrupted}, false, false, true},
		{"after two crashes", given{running, failedBefore(retry.Crash, 2)}, false, false, true},
		{"the last receive", given{running, lastReceive}, true, false, true},
		{"the last receive, with a clock", given{running, lastReceive, clock}, false, false, true},
		{"the last before those kept for compensations", given{running, steps(charge), receive(27)}, true, false, true},
		{"a retry that would be too old", given{running, maxAge(69 * second)}, true, false, true},
		{"one that would be just in time", given{running, maxAge(70 * second)}, false, false, true},
		{"a retry too near the retention", given{running, age(4 * day)}, true, false, false},
		{"a step's own last attempt", given{running, steps(triedShip), inStep("ship"), ownPolicy(2)}, true, true, false},
		{"a step with attempts of its own left", given{running, maxAttempts(1), inStep("ship"), ownPolicy(2)}, false, false, true},
		{"a step on the job's last attempt", given{running, failedBefore(retry.Transient, 9), inStep("ship")}, true, true, true},
		{"a compensation's fourth, at any age", given{compensating, undoFailed(3), maxAge(second)}, false, false, true},
		{"its fifth", given{compensating, undoFailed(4)}, true, true, false},
	} {
		s := c.given.situation()
		step, own := s.ending.Cause.Step, s.ending.Policy
		got := [...]bool{s.facts.Last(s.job, step, own), s.facts.LastAttempt(s.job, step, own), s.facts.CrashMayEnd(s.job)}
		if want := [...]bool{c.last, c.lastAttempt, c.crashMayEnd}; got != want {
			t.Errorf("%s: Last, LastAttempt and CrashMayEnd are %v, want %v", c.name, got, want)
		}
	}
}

func TestTimeNeeded(t *testing.T) {
	if got := TimeNeeded(5*second, 28*second); got != 5*second {
		t.Errorf("a short timeout needs %v, want all of it", got)
	}
	if got := TimeNeeded(minute, 28*second); got != 21*second {
		t.Errorf("a long timeout needs %v, want three quarters of the time for work", got)
	}
}
