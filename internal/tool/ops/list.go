package ops

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

const (
	maxPage   = 10_000
	maxCauses = 1000 // past these, causes are counted without their text
)

// A Page is some of the jobs that match a filter, the newest first.
type Page struct {
	Jobs  []Job  `json:"jobs"`
	Total int    `json:"total"`          // on all pages
	Next  string `json:"next,omitempty"` // continues the listing
}

// A Summary counts the jobs that match a filter.
type Summary struct {
	States       map[record.State]int `json:"states"`
	Causes       []CauseCount         `json:"causes"` // of unfinished jobs, the most common first
	Owing        int                  `json:"owing"`  // halted jobs with a compensation that is not done
	OpenBreakers []string             `json:"openBreakers"`
}

// A CauseCount is the jobs that are in one state for one cause. Where their
// errors differ, a * stands for the part that does.
type CauseCount struct {
	Handler string       `json:"handler"`
	State   record.State `json:"state"`
	record.Cause
	Jobs int `json:"jobs"`
}

// A Listing is the result of one pass over the table.
type Listing struct {
	Page    Page
	Summary Summary
	// FullScan is false if only the index of failed jobs was read. It lacks
	// finished jobs, and those still in their first attempt.
	FullScan bool
}

// List returns up to limit matching jobs that come after an earlier page's
// Next, and a summary of all that match. It keeps at most two pages in memory.
func (s *Site) List(ctx context.Context, f Filter, after string, limit int) (Listing, error) {
	if limit < 1 || limit > maxPage {
		return Listing{}, fmt.Errorf("the limit must be 1 to %d", maxPage)
	}
	from, err := parseCursor(after)
	if err = cmp.Or(f.validate(), err); err != nil {
		return Listing{}, err
	}
	l := Listing{FullScan: s.FullScan || f.State != "" && NeedsFullScan(f.State)}
	t, now, ahead := newTally(), time.Now(), 0
	l.Page.Jobs = []Job{}
	trim := func() {
		slices.SortFunc(l.Page.Jobs, newestFirst)
		l.Page.Jobs = l.Page.Jobs[:min(limit, len(l.Page.Jobs))]
	}
	for r, err := range s.scan(ctx, l.FullScan) {
		switch {
		case err != nil:
			return Listing{}, err
		case r.breaker != "":
			t.breakers[r.breaker] = true
		case f.matches(r.job, now):
			l.Page.Total++
			t.add(r.job)
			if after == "" || newestFirst(from, r.job) < 0 {
				ahead++
				if l.Page.Jobs = append(l.Page.Jobs, r.job); len(l.Page.Jobs) >= 2*limit {
					trim()
				}
			}
		}
	}
	if trim(); ahead > limit {
		l.Page.Next = cursorOf(l.Page.Jobs[limit-1])
	}
	if !l.FullScan {
		err = s.readBreakers(ctx, t.breakers)
	}
	l.Summary = t.summary()
	return l, err
}

// readBreakers asks for each handler's breaker, since the index has none.
func (s *Site) readBreakers(ctx context.Context, open map[string]bool) error {
	for handler := range open {
		item, err := s.Store.Get(ctx, record.ID(handler, record.KindBreaker, ""))
		if err != nil {
			return err
		}
		open[handler] = isOpenBreaker(item, time.Now())
	}
	return nil
}

// newestFirst orders by what does not change as a job goes on, so pages do not shift.
func newestFirst(a, b Job) int {
	return cmp.Or(b.FirstSent.Compare(a.FirstSent), strings.Compare(a.ID, b.ID))
}

func cursorOf(j Job) string {
	return base64.RawURLEncoding.EncodeToString([]byte(j.FirstSent.Format(time.RFC3339Nano) + " " + j.ID))
}

func parseCursor(cursor string) (j Job, err error) {
	if cursor == "" {
		return j, nil
	}
	raw, _ := base64.RawURLEncoding.DecodeString(cursor) // then the time does not parse
	sent, id, _ := strings.Cut(string(raw), " ")
	if j.FirstSent, err = time.Parse(time.RFC3339Nano, sent); err != nil {
		return j, fmt.Errorf("%q is not from an earlier page", cursor)
	}
	j.ID = id
	return j, nil
}

type tally struct {
	owing    int
	states   map[record.State]int
	causes   map[CauseCount]*CauseCount // by their pattern, with no count
	breakers map[string]bool            // of every handler seen
}

func newTally() *tally {
	return &tally{states: map[record.State]int{}, causes: map[CauseCount]*CauseCount{}, breakers: map[string]bool{}}
}

func (t *tally) add(j Job) {
	if j.Owed != "" {
		t.owing++
	}
	t.states[j.State]++
	if _, seen := t.breakers[j.Handler]; !seen {
		t.breakers[j.Handler] = false
	}
	if j.State == record.Succeeded || j.State == record.Skipped || j.State == record.Running && j.Error == "" {
		return
	}
	key := CauseCount{Handler: j.Handler, State: j.State, Cause: j.Cause}
	if key.Error = pattern(j.Error); t.causes[key] == nil && len(t.causes) >= maxCauses {
		key.Error, j.Error = "", ""
	}
	c := t.causes[key]
	if c == nil {
		c = &CauseCount{Handler: j.Handler, State: j.State, Cause: j.Cause}
		t.causes[key] = c
	}
	if c.Jobs++; c.Error != j.Error {
		c.Error = key.Error
	}
}

func (t *tally) summary() Summary {
	s := Summary{Owing: t.owing, States: t.states, Causes: []CauseCount{}, OpenBreakers: []string{}}
	for _, c := range t.causes {
		s.Causes = append(s.Causes, *c)
	}
	slices.SortFunc(s.Causes, func(a, b CauseCount) int {
		return cmp.Or(b.Jobs-a.Jobs, cmp.Compare(a.Handler, b.Handler), cmp.Compare(a.State, b.State),
			cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Step, b.Step), cmp.Compare(a.Error, b.Error))
	})
	for _, handler := range slices.Sorted(maps.Keys(t.breakers)) {
		if t.breakers[handler] {
			s.OpenBreakers = append(s.OpenBreakers, handler)
		}
	}
	return s
}
