package ui

import (
	"errors"
	"net/http"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// This file has the two routes that act on one "id" within the request, and
// tell a failure by its status. Programs may post to them; the page's own forms go to act.

func (p *pages) redriveDirectly(w http.ResponseWriter, r *http.Request) error {
	form := r.PostForm
	form["letter"] = []string{form.Get("id")}
	if err := p.turn(r.Context()); err != nil {
		return err
	}
	defer p.receiving.Release(1)
	out, err := redrive(r.Context(), p.site, form)
	if len(out.Left) > 0 {
		err = errors.Join(errors.New("not sent: "+out.Left[0].Why), err)
	}
	switch {
	case err != nil:
		p.fail(w, r, http.StatusUnprocessableEntity, err)
	case record.KindOf(out.Done[0].Job) == record.KindJob && form.Get("run") != "":
		seeOther(w, link("job", "id", out.Done[0].Job))
	default:
		seeOther(w, "letters")
	}
	return nil
}

// settleDirectly names no version of the job, so it never changes an earlier answer.
func (p *pages) settleDirectly(w http.ResponseWriter, r *http.Request) error {
	form := r.PostForm
	_, err := p.site.Change(r.Context(), form.Get("id"), func(rec *record.Record, now time.Time) error {
		if form.Get("step") != rec.Unsettled() {
			return errors.New("say whether the step whose outcome is unknown took effect")
		}
		return settle(rec, form, now)
	})
	if err == nil {
		seeOther(w, link("job", "id", form.Get("id")))
	}
	return err
}
