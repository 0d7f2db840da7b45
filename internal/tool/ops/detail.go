package ops

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// A Detail is all that is known of one job.
type Detail struct {
	Job
	// Messages are the ids of its dead letters and, last, of its run's message.
	Messages          []string  `json:"messages"`
	Attempts          []Attempt `json:"attempts"` // the first and the latest ones
	Steps             []Step    `json:"steps"`
	Started           time.Time `json:"started,omitzero"` // of an attempt that is still open
	CompensationError string    `json:"compensationError,omitempty"`

	Unsettled  string `json:"-"` // the step whose outcome is unknown
	HasEffects bool   `json:"-"` // a corrected body needs its steps kept or cleared
	run        int
}

// An Attempt is one run of the function. One with no Class succeeded.
type Attempt struct {
	Run          int         `json:"run"`
	Number       int         `json:"attempt"`
	Start        time.Time   `json:"start"`
	DurationMs   int64       `json:"durationMs"`
	Step         string      `json:"step,omitempty"`
	Class        retry.Class `json:"class,omitempty"`
	Error        string      `json:"error,omitempty"`
	Uncounted    bool        `json:"uncounted,omitempty"`
	Compensation bool        `json:"compensation,omitempty"`
}

// A Step is one step's standing: done, unknown, owed, compensated or unfinished.
type Step struct {
	Name   string          `json:"name"`
	Status string          `json:"status"`
	Result json.RawMessage `json:"result,omitempty"`
}

// Detail reads one job by its id.
func (s *Site) Detail(ctx context.Context, id string) (Detail, error) {
	entry, err := s.load(ctx, id)
	if err != nil {
		return Detail{}, err
	}
	return detailOf(jobOf(id, entry.Value, time.Now()), entry.Value), nil
}

func detailOf(j Job, r record.Record) Detail {
	d := Detail{
		Job: j, Messages: messageIDs(r), Attempts: []Attempt{}, Steps: []Step{},
		Started: r.Started, CompensationError: r.Compensation.Error, HasEffects: r.HasEffects(), run: r.Run,
	}
	if j.Halted() { // while the job runs, the step is merely in progress
		d.Unsettled = r.Unsettled()
	}
	for _, a := range r.History {
		d.Attempts = append(d.Attempts, Attempt{a.Run, a.Number, a.Start, a.Duration.Milliseconds(), a.Step, a.Class, a.Error, a.Uncounted, a.Compensation})
	}
	steps := r.Steps
	if failed := r.Cause.Step; failed != "" && !slices.ContainsFunc(steps, func(s record.Step) bool { return s.Name == failed }) {
		steps = append(slices.Clone(steps), record.Step{Name: failed})
	}
	for _, s := range steps {
		status := string(s.Status)
		switch s.Status {
		case "":
			status = "unfinished"
		case record.StepStarted:
			status = "unknown"
		}
		d.Steps = append(d.Steps, Step{s.Name, status, s.Result})
	}
	return d
}

func messageIDs(r record.Record) []string {
	ids := []string{}
	for _, m := range r.DeadLetters {
		if m.ID != r.Message.ID {
			ids = append(ids, m.ID)
		}
	}
	if r.Message.ID != "" {
		ids = append(ids, r.Message.ID)
	}
	return ids
}

// An Event is one line of a job's timeline.
type Event struct {
	Time  time.Time
	State record.State // what it led to, if anything
	Title string
	Error string
}

// Timeline tells the job's story in order.
func (d Detail) Timeline() []Event {
	events := []Event{{Time: d.FirstSent, Title: "Sent"}}
	last := Attempt{Run: 1}
	for _, a := range d.Attempts {
		if a.Run > last.Run {
			events = append(events, Event{Time: a.Start, Title: "Redriven"})
			last.Number = 0
		}
		if skipped := a.Number - last.Number - 1; skipped > 0 {
			events = append(events, Event{Title: fmt.Sprintf("Attempts %d to %d are no longer kept", last.Number+1, a.Number-1)})
		}
		events, last = append(events, a.event()), a
	}
	if d.run > last.Run {
		events = append(events, Event{Title: "Redriven"})
	}
	if len(d.Attempts) > 0 && d.FirstSent.After(d.Attempts[0].Start.Add(time.Second)) {
		events[0].Time = time.Time{} // its age was reset
	}
	switch {
	case !d.Started.IsZero():
		events = append(events, Event{d.Started, d.State, fmt.Sprintf("Attempt %d started, and has not ended", d.Attempt), ""})
	case d.State == record.Dead:
		events = append(events, Event{d.DiedAt, d.State, "Dead: " + Explain(d.Job).Meaning, d.CompensationError})
	case !d.NextAttempt.IsZero():
		events = append(events, Event{d.NextAttempt, d.State, "Next attempt due", ""})
	}
	return events
}

func (a Attempt) event() Event {
	e := Event{Time: a.Start, State: record.Retrying, Title: fmt.Sprintf("Attempt %d", a.Number), Error: a.Error}
	if a.Compensation {
		e.State, e.Title = record.Compensating, "Compensation"
	}
	switch {
	case a.Uncounted:
		e.Title += " was put off, uncounted,"
	case a.Class == retry.Skip:
		e.State, e.Title = record.Skipped, e.Title+" skipped the job"
	case a.Class != "":
		e.Title += fmt.Sprintf(" failed (%s)", a.Class)
	default:
		e.State, e.Title = record.Succeeded, e.Title+" succeeded"
	}
	if a.Step != "" && !strings.Contains(a.Error, "step "+a.Step) {
		e.Title += " in step " + a.Step
	}
	e.Title += fmt.Sprintf(" after %v", time.Duration(max(a.DurationMs, 1))*time.Millisecond)
	return e
}
