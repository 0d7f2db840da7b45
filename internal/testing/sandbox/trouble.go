package sandbox

import (
	"net/http"
	"time"
)

// A trouble is a service's outage and its quota. The zero value admits every call.
type trouble struct {
	downFor   time.Duration
	downSince time.Time // zero until the outage's first call

	perSecond int
	second    time.Time
	used      int
}

func (t *trouble) outage(d time.Duration) { t.downFor, t.downSince = d, time.Time{} }

// admit counts a call. It returns 200, or the status and the text of a refusal.
func (t *trouble) admit(w http.ResponseWriter) (status int, problem string) {
	now := time.Now()
	if t.downSince.IsZero() {
		t.downSince = now
	}
	if now.Sub(t.second) >= time.Second {
		t.second, t.used = now, 0
	}
	switch t.used++; {
	case now.Sub(t.downSince) < t.downFor:
		return http.StatusServiceUnavailable, "down for maintenance"
	case t.perSecond > 0 && t.used > t.perSecond:
		w.Header().Set("Retry-After", "1")
		return http.StatusTooManyRequests, "rate limit reached"
	}
	return http.StatusOK, ""
}
