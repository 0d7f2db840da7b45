package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/record"
)

const maxCauses = 1000 // past these, causes are counted without their text

// A Summary counts the jobs that match a filter.
type Summary struct {
	States       map[record.State]int `json:"states"`
	Causes       []CauseCount         `json:"causes"` // of unfinished jobs, the most common first
	Owing        int                  `json:"owing"`  // halted jobs with a compensation that is not done
	HooksOwed    int                  `json:"hooksOwed"`
	OpenBreakers []string             `json:"openBreakers"`
	Chart        Chart                `json:"chart,omitzero"`
}

// A CauseCount is the jobs that are in one state for one cause. Where their
// errors differ, a * stands for the part that does.
type CauseCount struct {
	// ID selects these jobs in a filter. It is empty where rare causes are counted together.
	ID      string       `json:"id,omitempty"`
	Handler string       `json:"handler"`
	Kind    string       `json:"kind,omitempty"`
	State   record.State `json:"state"`
	record.Cause
	Jobs int `json:"jobs"`
}

// causeOf returns what the jobs of one cause have in common.
func causeOf(j Job) CauseCount {
	c := CauseCount{Handler: j.Handler, Kind: j.Kind, State: j.State, Cause: j.Cause}
	c.Error = pattern(j.Error)
	return c
}

func (c CauseCount) id() string {
	return record.Digest(fmt.Appendf(nil, "%q %q %q %q", c.Handler, c.Kind, c.State, c.Cause))[:10]
}

type tally struct {
	owing, hooks int
	states       map[record.State]int
	causes       map[CauseCount]*CauseCount // by causeOf
	breakers     map[string]bool            // of every handler seen
	minutes      minutes
}

func newTally() *tally {
	return &tally{states: map[record.State]int{}, causes: map[CauseCount]*CauseCount{}, breakers: map[string]bool{}, minutes: minutes{}}
}

func (t *tally) add(r row) {
	j := r.job
	if j.Owed != "" {
		t.owing++
	}
	if j.HookOwed {
		t.hooks++
	}
	t.states[j.State]++
	t.minutes.add(r)
	if _, seen := t.breakers[j.Handler]; !seen {
		t.breakers[j.Handler] = false
	}
	if j.Halted() || !j.halted && !j.Finished() && j.Error != "" {
		t.addCause(j)
	}
}

func (t *tally) addCause(j Job) {
	key := causeOf(j)
	rare := t.causes[key] == nil && len(t.causes) >= maxCauses
	if rare {
		key.ID, key.Error, j.Error = "rare", "", ""
	}
	c := t.causes[key]
	if c == nil {
		c = &CauseCount{Handler: j.Handler, Kind: j.Kind, State: j.State, Cause: j.Cause}
		if t.causes[key] = c; !rare {
			c.ID = key.id()
		}
	}
	if c.Jobs++; c.Error != j.Error {
		c.Error = key.Error
	}
}

func (t *tally) addBreaker(item ledger.Item, now time.Time) {
	if record.KindOf(item.ID) == record.KindBreaker && item.State == "open" && item.ExpiresAt.After(now) {
		t.breakers[record.HandlerOf(item.ID)] = true
	}
}

// readBreakers asks for each handler's breaker, since the index has none.
func (s *Site) readBreakers(ctx context.Context, t *tally) error {
	for handler := range t.breakers {
		item, err := s.Store.Get(ctx, record.ID(handler, record.KindBreaker, ""))
		if err != nil {
			return err
		}
		t.addBreaker(item, time.Now())
	}
	return nil
}

func (t *tally) summary(now time.Time) Summary {
	s := Summary{Owing: t.owing, HooksOwed: t.hooks, States: t.states, Causes: []CauseCount{}, OpenBreakers: []string{}, Chart: t.minutes.chart(now)}
	for _, c := range t.causes {
		s.Causes = append(s.Causes, *c)
	}
	slices.SortFunc(s.Causes, func(a, b CauseCount) int {
		return cmp.Or(b.Jobs-a.Jobs, cmp.Compare(a.Handler, b.Handler), cmp.Compare(a.State, b.State),
			cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Step, b.Step), cmp.Compare(a.Error, b.Error), cmp.Compare(a.ID, b.ID))
	})
	for _, handler := range slices.Sorted(maps.Keys(t.breakers)) {
		if t.breakers[handler] {
			s.OpenBreakers = append(s.OpenBreakers, handler)
		}
	}
	return s
}
