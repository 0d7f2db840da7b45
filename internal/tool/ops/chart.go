package ops

import (
	"maps"
	"slices"
	"time"

	"github.com/sqskit/sqskit/retry"
)

const chartBars = 30

// A Chart is failures and waits over time. It knows only what the records that
// were read still hold, so a wait that has ended is not in it.
type Chart struct {
	Start          time.Time `json:"start"`
	MinutesEachBar int       `json:"minutesEachBar"`
	// Failures counts the attempts that failed in each bar's time.
	Failures []int `json:"failures"`
	// Waiting counts the jobs that wait now, and already did by each bar's end.
	Waiting []int `json:"waiting"`
}

// minutes counts by Unix minute, so that a chart's span need not be known beforehand.
type minutes map[int]struct{ failures, waits int }

func minuteOf(t time.Time) int { return int(t.Unix() / 60) }

func (m minutes) add(r row) {
	for _, a := range r.record.History {
		if a.Class != "" && a.Class != retry.Skip && !a.Start.IsZero() {
			n := m[minuteOf(a.Start)]
			n.failures++
			m[minuteOf(a.Start)] = n
		}
	}
	if since := r.job.Waiting.Since; !since.IsZero() {
		n := m[minuteOf(since)]
		n.waits++
		m[minuteOf(since)] = n
	}
}

func (m minutes) chart(now time.Time) Chart {
	if len(m) == 0 {
		return Chart{}
	}
	last := minuteOf(now)
	width := max(last-slices.Min(slices.Collect(maps.Keys(m))), 0)/chartBars + 1
	first := last + 1 - width*chartBars
	c := Chart{Start: time.Unix(int64(first)*60, 0).UTC(), MinutesEachBar: width, Failures: make([]int, chartBars), Waiting: make([]int, chartBars)}
	for minute, n := range m {
		bar := min((minute-first)/width, chartBars-1) // another clock may be ahead
		c.Failures[bar] += n.failures
		c.Waiting[bar] += n.waits
	}
	for i := 1; i < chartBars; i++ {
		c.Waiting[i] += c.Waiting[i-1]
	}
	return c
}
