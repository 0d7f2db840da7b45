package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/engine/tuning"
	"github.com/sqskit/sqskit/internal/tool/msgfile"
	"github.com/sqskit/sqskit/internal/tool/ops"
)

// An action is something that a form can ask for, by the field "do".
type action struct {
	Verb, Past string
	// Noun is what it counts: a letter, a job or a message. One on letters receives them.
	Noun string
	// Effect says what happens, and Final that it cannot be undone.
	Effect     string
	Final      bool
	parkedOnly bool
	run        work
}

type work func(context.Context, *ops.Site, url.Values) (result, error)

// A result is what an action did, in a sentence or thing by thing.
type result struct {
	ops.Outcome
	said string
}

const letter, job = "letter", "job"

var actions = map[string]action{
	"redrive": {
		Verb: "Redrive", Past: "Redrove", Noun: letter, run: redrive,
		Effect: "Each goes back to its queue, and its job starts a new run with fresh attempts.",
	},
	"discard": {
		Verb: "Discard", Past: "Discarded", Noun: letter, Final: true, run: discard(false),
		Effect: "Each is deleted, and its work is not done. A new message with its key could still run the job.",
	},
	"give-up": {
		Verb: "Cancel and discard", Past: "Cancelled and discarded", Noun: letter, Final: true, run: discard(true),
		Effect: "Each is deleted, and its job is cancelled: it never runs, and a FIFO group that it stopped goes on. If the job has steps to undo, the letter stays for a redrive to do that.",
	},
	"cancel": {
		Verb: "Cancel", Past: "Cancelled", Noun: job, Final: true, run: changeAll((*record.Record).Abandon),
		Effect: "No step of it starts again, and the function undoes its finished steps. A dead letter stays in its queue.",
	},
	"forget": {
		Verb: "Forget", Past: "Forgot", Noun: job, Final: true, run: changeAll((*record.Record).Forget),
		Effect: "Its key then runs as new, from the first step, even if it had succeeded. A FIFO group that it stopped goes on.",
	},
	"run-now": {
		Verb: "Run now", Past: "Woke", Noun: job, parkedOnly: true, run: wake(true),
		Effect: "Each parked job goes back to its queue, and its backoff or delay ends. A gate or a sleep still holds it.",
	},
	"wake": {
		Verb: "Wake", Past: "Woke", Noun: job, parkedOnly: true, run: wake(false),
		Effect: "Each parked job goes back to a queue. One that is not due yet waits on.",
	},
	"settle": {Verb: "Settle", run: changeOne("The step is settled.", settle)},
	"new-key": {
		Verb: "Change the downstream key of", Noun: job, Final: true,
		Effect: "The provider then takes the next call for a new one. If the last did take effect, it takes effect twice.",
		run: changeOne("It has a new downstream key.", func(r *record.Record, form url.Values, now time.Time) error {
			return r.NewKey(form.Get("for-step"), now)
		}),
	},
	"amend": {
		Verb: "Amend", Noun: job, run: changeOne("It will take a corrected message.", amend),
		Effect: "A message with its key and another payload is then taken as its correction, and not as a conflict. Nothing is sent.",
	},
	"pause":  {Verb: "Pause", run: operate(ops.Pause)},
	"resume": {Verb: "Resume", run: operate(ops.Resume)},
	"reset":  {Verb: "Reset", run: operate(ops.Reset)},
	"send":   {Verb: "Send", Past: "Sent", Noun: "message", run: submit},
}

// actionOf returns a form's action. One on many must say which, so that no empty form means all.
func actionOf(form url.Values) (action, error) {
	a, known := actions[form.Get("do")]
	switch {
	case !known:
		return a, fmt.Errorf("there is no action %q", form.Get("do"))
	case !form.Has("all") && (a.Noun == letter && selectionOf(form).All() || a.Noun == job && filterOf(form).IsZero()):
		return a, errNothingChosen
	}
	return a, nil
}

// count returns how many things the action would be about.
func (a action) count(ctx context.Context, site *ops.Site, form url.Values) (int, error) {
	if a.Noun == letter {
		return site.CountLetters(ctx, selectionOf(form))
	}
	f := jobsOf(form)
	f.Parked = f.Parked || a.parkedOnly
	return site.Count(ctx, f)
}

// jobsOf returns the jobs that a form acts on. Only a job that is named can be a finished one.
func jobsOf(form url.Values) ops.Filter {
	f := filterOf(form)
	f.Unfinished = len(f.Jobs) == 0
	return f
}

func redrive(ctx context.Context, site *ops.Site, form url.Values) (result, error) {
	r := ops.Redrive{Selection: selectionOf(form), Steps: form.Get("steps"), Job: form.Get("becomes"), AsIs: form.Has("as-is"), ResetAge: form.Has("reset-age")}
	if form.Has("body") {
		r.Body = new(form.Get("body"))
	}
	if rate := form.Get("rate"); rate != "" {
		if _, err := fmt.Sscan(rate, &r.Rate); err != nil {
			return result{}, fmt.Errorf("the rate %q is not a number", rate)
		}
	}
	out, err := site.Redrive(ctx, r)
	return result{Outcome: out}, err
}

func discard(cancel bool) work {
	return func(ctx context.Context, site *ops.Site, form url.Values) (result, error) {
		out, err := site.Discard(ctx, selectionOf(form), cancel)
		return result{Outcome: out}, err
	}
}

func wake(now bool) work {
	return func(ctx context.Context, site *ops.Site, form url.Values) (result, error) {
		out, err := site.Wake(ctx, ops.Wake{Filter: filterOf(form), Now: now, To: strings.TrimSpace(form.Get("to"))})
		return result{Outcome: out}, err
	}
}

func changeAll(change ops.Change) work {
	return func(ctx context.Context, site *ops.Site, form url.Values) (result, error) {
		if form.Has("version") { // it is from the job's own page
			_, err := site.Change(ctx, form.Get("job"), change.If(form.Get("version")))
			return result{said: "That is done."}, err
		}
		out, err := site.ChangeAll(ctx, jobsOf(form), change)
		return result{Outcome: out}, err
	}
}

// changeOne changes a job only if it is still as its page showed it.
func changeOne(said string, change func(*record.Record, url.Values, time.Time) error) work {
	return func(ctx context.Context, site *ops.Site, form url.Values) (result, error) {
		c := ops.Change(func(r *record.Record, now time.Time) error { return change(r, form, now) })
		_, err := site.Change(ctx, form.Get("job"), c.If(form.Get("version")))
		return result{said: said}, err
	}
}

func settle(r *record.Record, form url.Values, now time.Time) error {
	var result json.RawMessage
	if given := strings.TrimSpace(form.Get("result")); given != "" {
		result = json.RawMessage(given)
	}
	outcome := form.Get("outcome")
	if outcome != "done" && outcome != "not-done" {
		return errors.New("say whether the step took effect")
	}
	return r.Settle(form.Get("step"), outcome == "done", result, now)
}

func amend(r *record.Record, form url.Values, now time.Time) error {
	steps := form.Get("steps")
	if steps != "keep" && steps != "clear" {
		return errors.New("say whether to keep or clear its finished steps")
	}
	return r.Amend(steps == "keep", now)
}

func operate(verb ops.GateVerb) work {
	return func(ctx context.Context, site *ops.Site, form url.Values) (result, error) {
		c, err := site.Operate(ctx, verb, strings.TrimSpace(form.Get("gate")), form.Get("gate-key"))
		return result{said: c.String()}, err
	}
}

func submit(ctx context.Context, site *ops.Site, form url.Values) (result, error) {
	sub := ops.Submission{Queue: form.Get("queue"), Kind: strings.TrimSpace(form.Get("kind")), Group: strings.TrimSpace(form.Get("group"))}
	var bodyErr, afterErr error
	sub.Messages, bodyErr = msgfile.Read("the body", strings.NewReader(form.Get("body")), "")
	if after := strings.TrimSpace(form.Get("delay")); after != "" {
		var delay time.Duration
		delay, afterErr = tuning.ParseDuration(after)
		sub.Start = time.Now().Add(delay)
	}
	if err := cmp.Or(bodyErr, afterErr); err != nil {
		return result{}, err
	}
	out, err := site.Submit(ctx, sub)
	return result{Outcome: out}, err
}
