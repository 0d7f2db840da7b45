package record

import "time"

// A Why is the reason for a wait that spends no attempt. Its text is in logs and records.
type Why string

// The reasons to wait.
const (
	WhyBusy        Why = "busy" // another attempt holds the lease
	WhyEarly       Why = "not_due"
	WhyHeld        Why = "held" // behind an earlier message of its FIFO group
	WhyNoTime      Why = "out_of_time"
	WhyPostponed   Why = "postponed"
	WhySleep       Why = "sleep"
	WhyScheduled   Why = "scheduled" // it was sent to start later
	WhyUnknownKind Why = "unknown_kind"
	WhyPayload     Why = "payload" // its S3 object could not be loaded
	WhyHook        Why = "dead_hook"
	WhyToolkit     Why = "toolkit_error"
	WhyBreaker     Why = "breaker_open"
	WhyBudget      Why = "retry_budget"
	WhyRate        Why = "rate"
	WhyConcurrency Why = "concurrency"
	WhyPaused      Why = "paused"

	// These are only in a job's history.
	WhyReplay    Why = "replay"    // the function was run to find its steps
	WhyCancelled Why = "cancelled" // the attempt had ended unseen
)

// Waiting says what an unfinished job last waited for. A finished step clears it.
type Waiting struct {
	Why   Why       `json:"why,omitempty"` // empty for a retry's backoff
	Since time.Time `json:"since,omitzero"`
	// Gate is asked before the job is claimed again.
	Gate Gate `json:"gate,omitzero"`
}

func (r *Record) stopWaiting() { r.Waiting, r.Parked = Waiting{}, nil }

// A Gate is a gate as one call meets it: its settings, and the call's key.
// The zero value is no gate.
type Gate struct {
	ID       string        `json:"id"`            // of the gate's own item; a key's item adds the key
	Key      string        `json:"key,omitempty"` // from ShortKey
	Limit    Limit         `json:"limit,omitzero"`
	PerKey   Limit         `json:"perKey,omitzero"`
	Failures int           `json:"failures,omitempty"`
	Cooldown time.Duration `json:"cooldown,omitempty"`
	// Checked says that the gate has a health check.
	Checked bool `json:"checked,omitempty"`
	// AtMostOnce says that a failed call leaves its job dead.
	AtMostOnce bool `json:"atMostOnce,omitempty"`
}

// Same reports whether both name one gate and key.
func (g Gate) Same(other Gate) bool { return g.ID == other.ID && g.Key == other.Key }

// A Limit is what a user declares of a dependency. Zero is no limit.
type Limit struct {
	Rate        float64 `json:"rate,omitempty"` // calls a second
	Concurrency int     `json:"concurrency,omitempty"`
}

// A Refusal is a gate's answer to a call that may not be made now.
type Refusal struct {
	Why  Why
	Gate Gate
	// Until is when to ask again. If it is zero the wait has no known end, and
	// the job stands in the gate's line if it can be parked.
	Until time.Time
	// Firm marks a pause or a declared limit, which a last receive may not pass.
	Firm bool
	// Opened is when the breaker opened, if that is the reason.
	Opened time.Time
}
