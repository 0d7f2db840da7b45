package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/tool/ops"
)

// A jobView is a job, one of its dead letters, or both.
type jobView struct {
	frame
	ops.Detail
	Letter   *ops.Letter
	NoLetter string // why a halted job shows none
	Form     redriveForm
}

type redriveForm struct {
	Body, Steps string
	ResetAge    bool
}

// Run returns the id of the message that the job last ran with.
func (v jobView) Run() string {
	if len(v.Messages) == 0 {
		return ""
	}
	return v.Messages[len(v.Messages)-1]
}

// Explanation allows for a letter that its job does not know to be one.
func (v jobView) Explanation() ops.Explanation {
	if v.Letter != nil {
		return v.ExplainLetter(v.Letter.MessageID)
	}
	return ops.Explain(v.Job)
}

// Rows fits the editor to the body.
func (f redriveForm) Rows() int { return min(max(strings.Count(f.Body, "\n")+2, 5), 24) }

func (p *pages) job(w http.ResponseWriter, r *http.Request) (err error) {
	var v jobView
	if v.Detail, err = p.site.Detail(r.Context(), r.Form.Get("id")); err != nil {
		return err
	}
	v.frame = p.frame(v.Key, "jobs")
	switch {
	case v.Halted() && r.Form.Get("sent") == v.Run():
		v.Notice, v.Refresh = "Sent back. Waiting for the function to take it. If you changed its key, it is now another job.", true
	case v.Halted():
		if l, err := p.find(r.Context(), v.Messages...); err != nil {
			v.NoLetter = err.Error()
			v.Refresh = time.Since(v.DiedAt) < time.Minute // it is still using up its receives
		} else {
			v.edit(l)
		}
		if r.Form.Has("sent") {
			v.Problem = "It was sent back, and died again."
		}
	default:
		v.Refresh = v.State != record.Succeeded && v.State != record.Skipped
	}
	render(w, http.StatusOK, "job.html", v)
	return nil
}

func (p *pages) find(ctx context.Context, ids ...string) (ops.Letter, error) {
	p.receiving.Lock()
	defer p.receiving.Unlock()
	return p.site.Letter(ctx, findLetters, ids...)
}

func (v *jobView) edit(l ops.Letter) {
	v.Letter, v.Form = &l, redriveForm{Body: ops.Editable(l.Body), ResetAge: v.Reason == record.Expired}
}

func (p *pages) letter(w http.ResponseWriter, r *http.Request) error {
	v, err := p.letterView(r.Context(), r.Form.Get("id"))
	if err == nil {
		render(w, http.StatusOK, "job.html", v)
	}
	return err
}

func (p *pages) letterView(ctx context.Context, id string) (jobView, error) {
	v := jobView{frame: p.frame(id, "letters")}
	l, err := p.find(ctx, id)
	if err != nil {
		return v, err
	}
	v.Job = l.Job
	if d, err := p.site.Detail(ctx, l.Job.ID); err == nil { // without a record, the letter says all there is
		v.Detail = d
	}
	v.Title = cmp.Or(v.Key, id)
	v.edit(l)
	return v, nil
}

func (p *pages) redrive(w http.ResponseWriter, r *http.Request) error {
	id := r.PostForm.Get("id")
	form := redriveForm{Body: r.PostForm.Get("body"), Steps: r.PostForm.Get("steps"), ResetAge: r.PostForm.Has("reset-age")}
	p.receiving.Lock()
	out, err := p.site.Redrive(r.Context(), ops.Redrive{Selection: ops.Selection{IDs: []string{id}}, Body: &form.Body, Steps: form.Steps, ResetAge: form.ResetAge})
	p.receiving.Unlock()
	if len(out.Left) > 0 {
		err = errors.Join(errors.New("Not sent: "+out.Left[0].Why+"."), err)
	}
	if err != nil {
		// Whatever went wrong, the edit must not be lost.
		v, lookErr := p.letterView(r.Context(), id)
		if lookErr != nil {
			v.Letter = &ops.Letter{MessageID: id}
		}
		v.Form, v.Problem = form, err.Error()
		render(w, http.StatusUnprocessableEntity, "job.html", v)
		return nil
	}
	if job := out.Done[0].Job; record.KindOf(job) == record.KindJob && r.PostForm.Get("run") != "" {
		seeOther(w, link("job", "id", job, "sent", r.PostForm.Get("run")))
	} else {
		seeOther(w, "letters?sent")
	}
	return nil
}

func (p *pages) settle(w http.ResponseWriter, r *http.Request) error {
	form := r.PostForm
	_, err := p.site.Change(r.Context(), form.Get("id"), func(rec *record.Record, now time.Time) error {
		var result json.RawMessage
		if given := strings.TrimSpace(form.Get("result")); given != "" {
			result = json.RawMessage(given)
		}
		if outcome := form.Get("outcome"); outcome != "done" && outcome != "not-done" || form.Get("step") != rec.Unsettled() {
			return errors.New("say whether the step whose outcome is unknown took effect")
		}
		return rec.Settle(form.Get("step"), form.Get("outcome") == "done", result, now)
	})
	if err == nil {
		seeOther(w, link("job", "id", form.Get("id")))
	}
	return err
}
