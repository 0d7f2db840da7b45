package rules

import (
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// patience is how long a message waits for its route to be deployed.
const patience = time.Hour

// Unready returns the wait of a message that cannot become a job yet, or the
// zero Wait once it has waited long enough. It spreads its receives over that time.
//
// A payload is waited for as long as the message lasts. It is loaded on every
// delivery, so an old message may have met its first failure only now.
func Unready(why record.Why, f Facts) Wait {
	left := f.Message.Sent.Add(f.Speedup.Real(patience)).Sub(f.Now)
	w := f.OpenEnded(why)
	if receives := f.Queue.MaxReceives - f.Message.Receives; receives > 0 && receives < 10 && left/time.Duration(receives) > w.Until.Sub(f.Now) {
		w = f.Until(why, f.Now.Add(left/time.Duration(receives)))
	}
	if left <= 0 && why != record.WhyPayload || f.cannotWait(record.Record{}, w.Until) != "" {
		return Wait{}
	}
	return w
}
