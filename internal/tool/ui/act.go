package ui

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/sqskit/sqskit/internal/tool/ops"
)

// This file takes every action the same way: confirm, act, and then its task's page.

// quick is how long a post waits for its action, so that a short one shows no progress page.
const quick = 3 * time.Second

// shownLeft bounds the examples of each reason for which things were left.
const shownLeft = 20

type confirmation struct {
	frame
	action
	Count int
	Exact bool // the things are named
	Form  url.Values
	Back  string
}

func (p *pages) confirm(w http.ResponseWriter, r *http.Request) (err error) {
	v := confirmation{frame: p.frame(r, "Confirm", ""), Back: p.local(r.Form.Get("back"))}
	if v.action, err = actionOf(r.Form); err == nil {
		v.Count, err = v.count(r.Context(), p.actor(r.Form), r.Form)
	}
	if err != nil {
		return err
	}
	v.Exact = v.Noun == job || r.Form.Has("letter")
	v.Form = maps.Clone(r.Form)
	v.Form.Set("nonce", v.nonce)
	render(w, http.StatusOK, "confirm.html", v)
	return nil
}

// actor returns the site as an action works on it.
func (p *pages) actor(form url.Values) *ops.Site {
	site := *p.site
	site.FullScan = site.FullScan || form.Has("scan")
	return &site
}

func (p *pages) act(w http.ResponseWriter, r *http.Request) error {
	form := r.PostForm
	a, err := actionOf(form)
	if err != nil {
		return err
	}
	t := p.tasks.start(a, form, func(ctx context.Context, progress func(string)) (result, error) {
		if a.Noun == letter {
			progress("waiting for other work on the dead letters")
			if err := p.receiving.Acquire(ctx, 1); err != nil {
				return result{}, context.Cause(ctx)
			}
			defer p.receiving.Release(1)
		}
		progress("starting")
		site := p.actor(form)
		site.Progress = progress
		return a.run(ctx, site, form)
	})
	select {
	case <-t.ended:
	case <-time.After(quick):
	case <-r.Context().Done():
	}
	seeOther(w, p.pageOf(t.standing()))
	return nil
}

// pageOf returns the address that shows how a task stands.
func (p *pages) pageOf(s standing) string {
	switch {
	case !s.Ended || !s.single():
		return link("task", "task", s.ID)
	case s.Worked():
		return p.local(cmp.Or(s.Form.Get("next"), s.Form.Get("back")), "task", s.ID)
	}
	return p.local(s.Form.Get("back"), "task", s.ID)
}

type report struct {
	frame
	Left []leftFor
	Back string
}

// leftFor is the things that were left for one reason.
type leftFor struct {
	Why   string
	Count int
	Some  []ops.Handled
}

func (p *pages) task(w http.ResponseWriter, r *http.Request) error {
	v := report{frame: p.frame(r, "Progress", "")}
	switch s := v.After; {
	case s.ID == "":
		return errors.New("this page no longer knows that action; the jobs show what came of it")
	case s.Ended && s.single():
		seeOther(w, p.pageOf(s))
		return nil
	}
	v.Title, v.Running, v.Refresh, v.Back = v.After.Verb, nil, !v.After.Ended, p.local(v.After.Form.Get("back"))
	byWhy := map[string]leftFor{}
	for _, h := range v.After.Left {
		l := byWhy[h.Why]
		if l.Why, l.Count = h.Why, l.Count+1; len(l.Some) < shownLeft {
			l.Some = append(l.Some, h)
		}
		byWhy[h.Why] = l
	}
	v.Left = slices.SortedFunc(maps.Values(byWhy), func(a, b leftFor) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Why, b.Why)) })
	render(w, http.StatusOK, "task.html", v)
	return nil
}

func (p *pages) stop(w http.ResponseWriter, r *http.Request) error {
	if t := p.tasks.get(r.Form.Get("task")); t != nil {
		t.stop(errors.New("it was stopped, and the rest is as it was"))
	}
	seeOther(w, link("task", "task", r.Form.Get("task")))
	return nil
}
