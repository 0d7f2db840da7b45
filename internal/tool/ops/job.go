package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/record"
)

// These states are never stored. They come from reading a record.
const (
	Stalled    record.State = "stalled"
	Unreadable record.State = "unreadable"
)

// States lists what a [Job] can be, the most urgent first.
func States() []record.State {
	return []record.State{record.Dead, Stalled, Unreadable, record.Compensating, record.Retrying, record.Running, record.Succeeded, record.Skipped}
}

// NeedsFullScan reports whether the index of failed jobs can miss a job in this state.
func NeedsFullScan(state record.State) bool {
	return !slices.Contains([]record.State{record.Dead, record.Compensating, record.Retrying}, state)
}

// A Job is one line of a listing.
type Job struct {
	ID      string       `json:"id"`
	Handler string       `json:"handler"`
	Key     string       `json:"key"`
	State   record.State `json:"state"`
	Attempt int          `json:"attempt"`
	record.Cause
	Owed        string    `json:"owed,omitempty"` // the step whose compensation a halted job still owes
	FirstSent   time.Time `json:"firstSent,omitzero"`
	NextAttempt time.Time `json:"nextAttempt,omitzero"`
	DiedAt      time.Time `json:"diedAt,omitzero"`

	settled bool // the step that it died of
}

// Halted reports whether the job goes no further without a person.
func (j Job) Halted() bool { return j.State == record.Dead || j.State == Stalled }

// Problem is the job's error, after any compensation that it owes.
func (j Job) Problem() string {
	if j.Owed != "" {
		return "[owes the compensation of " + j.Owed + "] " + j.Error
	}
	return j.Error
}

// Stray reports whether the record is of a message that has no job of its own.
func (j Job) Stray() bool { return record.KindOf(j.ID) == record.KindMessage }

func jobOf(id string, r record.Record, now time.Time) Job {
	j := Job{ID: id, State: r.State, Attempt: r.Attempt, Cause: r.Cause, FirstSent: r.FirstSent, NextAttempt: r.NextAttempt, DiedAt: r.DiedAt}
	j.Handler, j.Key, _ = strings.Cut(id, "#")
	_, j.Key, _ = strings.Cut(j.Key, "#")
	j.settled = r.Cause.Reason == record.UnknownOutcome && r.Unsettled() == ""
	if r.Stalled(now) {
		j.State = Stalled
	}
	if j.Halted() {
		j.Owed = cmp.Or(r.Owed()...)
	}
	return j
}

// holdsRecord reports whether id is that of a job or a stray message.
func holdsRecord(id string) bool {
	kind := record.KindOf(id)
	return kind == record.KindJob || kind == record.KindMessage
}

// A row is one item of the table that means something to an operator.
type row struct {
	job     Job
	record  record.Record
	breaker string // the handler, if the item is its open breaker
}

// scan streams the table, or its index of failed jobs.
func (s *Site) scan(ctx context.Context, full bool) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		if s.Store == nil {
			yield(row{}, errNoTable)
			return
		}
		now, read := time.Now(), 0
		for item, err := range s.Store.List(ctx, !full) {
			if err != nil {
				yield(row{}, err)
				return
			}
			if read++; read%1000 == 0 {
				s.progress("read %d records", read)
			}
			if r, ok := rowOf(item, now); ok && !yield(r, nil) {
				return
			}
		}
	}
}

func rowOf(item ledger.Item, now time.Time) (row, bool) {
	if isOpenBreaker(item, now) {
		handler, _, _ := strings.Cut(item.ID, "#")
		return row{breaker: handler}, true
	}
	if !holdsRecord(item.ID) {
		return row{}, false
	}
	r, err := ledger.Decode[record.Record](item)
	if err != nil {
		r = record.Record{State: Unreadable, Cause: record.Cause{Error: err.Error()}}
	}
	return row{job: jobOf(item.ID, r, now), record: r}, r.State != record.None
}

func isOpenBreaker(item ledger.Item, now time.Time) bool {
	return record.KindOf(item.ID) == record.KindBreaker && item.State == "open" && item.ExpiresAt.After(now)
}

// ErrNoJob means that the table has no record under a key or id.
var ErrNoJob = errors.New("there is no such job")

// Find returns the id of the job that ref names, by id or by key. Without a
// handler's name a key takes a scan, which tries failed jobs first.
func (s *Site) Find(ctx context.Context, handler, ref string) (string, error) {
	if holdsRecord(ref) && handler == "" {
		return ref, nil
	}
	if handler != "" {
		for _, kind := range []record.Kind{record.KindJob, record.KindMessage} {
			if d, err := s.Detail(ctx, record.ID(handler, kind, ref)); !errors.Is(err, ErrNoJob) {
				return d.ID, err
			}
		}
		return "", fmt.Errorf("%q of %s: %w", ref, handler, ErrNoJob)
	}
	key := record.ShortKey(ref)
	for _, full := range slices.Compact([]bool{s.FullScan, true}) {
		var ids []string
		for r, err := range s.scan(ctx, full) {
			if err != nil {
				return "", err
			}
			if r.breaker == "" && (r.job.Key == key || r.job.Key == ref) {
				ids = append(ids, r.job.ID)
			}
		}
		if len(ids) == 1 {
			return ids[0], nil
		} else if slices.Sort(ids); len(ids) > 1 {
			return "", fmt.Errorf("several jobs have the key %q; name one by its id: %s", ref, strings.Join(ids, ", "))
		}
	}
	return "", fmt.Errorf("%q: %w", ref, ErrNoJob)
}

// Change applies one of a record's operator changes, unless the job moves on
// first. It returns the job as it then is, or would be after a dry run.
func (s *Site) Change(ctx context.Context, id string, change func(*record.Record, time.Time) error) (Detail, error) {
	entry, err := s.load(ctx, id)
	if err != nil {
		return Detail{}, err
	}
	r, now := entry.Value.Clone(), time.Now()
	if err = change(&r, now); err == nil && !s.DryRun {
		err = entry.Save(ctx, r)
	}
	if err != nil {
		return Detail{}, fmt.Errorf("%s: %w", id, err)
	}
	return detailOf(jobOf(id, r, now), r), nil
}

func (s *Site) load(ctx context.Context, id string) (*ledger.Entry[record.Record], error) {
	if s.Store == nil {
		return nil, errNoTable
	}
	entry := ledger.Open[record.Record](s.Store, id)
	err := ErrNoJob
	if holdsRecord(id) {
		if err = entry.Load(ctx); err == nil && entry.Value.State == record.None {
			err = ErrNoJob
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	return entry, nil
}
