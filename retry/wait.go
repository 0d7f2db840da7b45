package retry

import (
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// longestWait, 136 years, can be added to any time without overflow.
const longestWait = math.MaxUint32 * time.Second

// A number of seconds in this range, the years 1998 to 2286, is Unix time.
const firstUnixTime, lastUnixTime = 9e8, 1e10

// wait returns how long a response of the given class asks its client to wait.
func (r reply) wait(class Class) time.Duration {
	if wait, ok := r.statedWait(); ok {
		return wait
	}
	limits := r.limits()
	switch {
	case slices.ContainsFunc(limits, limit.spent):
		limits = slices.DeleteFunc(limits, func(l limit) bool { return !l.spent() })
	case class != Throttled:
		return 0 // many servers describe their limits in every response
	case r.says(gitHubSecondaryLimit):
		return time.Minute // the headers describe the primary limit
	}
	var latest time.Duration
	for _, l := range limits {
		reset, _ := parseWait(l.reset, r.now)
		latest = max(latest, reset)
	}
	return latest
}

// statedWait returns the wait that the server gave for this very request.
func (r reply) statedWait() (time.Duration, bool) {
	for _, name := range millisecondHeaders {
		if ms, ok := parseNumber(r.get(name)); ok {
			return seconds(ms / 1000), true
		}
	}
	if wait, ok := parseWait(r.get("Retry-After"), r.now); ok {
		return wait, true
	}
	var body struct {
		RetryAfter json.RawMessage `json:"retry_after"`
	}
	_ = json.Unmarshal([]byte(r.body), &body) // any other body states no wait
	return parseWait(strings.Trim(string(body.RetryAfter), `"`), r.now)
}

// A limit is a rate limit as headers describe it. Either field may be empty.
type limit struct{ remaining, reset string }

func (l limit) spent() bool {
	n, err := strconv.ParseFloat(l.remaining, 64)
	return err == nil && n <= 0
}

func (r reply) limits() []limit {
	limits := parseRateLimit(strings.Join(r.header.Values("RateLimit"), ","))
	for _, names := range limitHeaders {
		limits = append(limits, limit{r.get(names.remaining), r.get(names.resets...)})
	}
	return limits
}

// parseRateLimit reads the IETF's header: `"day";r=0;t=30, "hour";r=5;t=9`, or
// an earlier draft's `limit=100, remaining=0, reset=30`.
func parseRateLimit(header string) []limit {
	var limits []limit
	var earlier limit
	for item := range strings.SplitSeq(header, ",") {
		var l limit
		for parameter := range strings.SplitSeq(item, ";") {
			switch name, value, _ := strings.Cut(strings.TrimSpace(parameter), "="); name {
			case "r":
				l.remaining = value
			case "t":
				l.reset = value
			case "remaining":
				earlier.remaining = value
			case "reset":
				earlier.reset = value
			}
		}
		limits = append(limits, l)
	}
	return append(limits, earlier)
}

// parseWait reads seconds, Unix time in seconds or milliseconds, a duration such
// as 6m0s, or a date. A time that has passed is a wait of zero.
func parseWait(s string, now time.Time) (time.Duration, bool) {
	until := func(at time.Time) time.Duration { return min(max(at.Sub(now), 0), longestWait) }
	if n, ok := parseNumber(s); ok {
		for _, ms := range []float64{n * 1000, n} {
			if ms >= firstUnixTime*1000 && ms < lastUnixTime*1000 {
				return until(time.UnixMilli(int64(math.Round(ms)))), true
			}
		}
		return seconds(n), true
	}
	if d, err := time.ParseDuration(s); err == nil && d >= 0 {
		return min(d, longestWait), true
	}
	if at, err := http.ParseTime(s); err == nil {
		return until(at), true
	}
	for _, layout := range []string{time.RFC3339, time.RFC1123Z} {
		if at, err := time.Parse(layout, s); err == nil {
			return until(at), true
		}
	}
	return 0, false
}

// parseNumber reads a finite number that is not negative.
func parseNumber(s string) (float64, bool) {
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil && n >= 0 && !math.IsInf(n, 0)
}

func seconds(n float64) time.Duration {
	if n >= longestWait.Seconds() {
		return longestWait
	}
	return time.Duration(math.Round(n * float64(time.Second)))
}
