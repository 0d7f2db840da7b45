package ui

import (
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/tool/ops"
	"github.com/sqskit/sqskit/retry"
)

const (
	pageSize    = 50
	shownCauses = 10
	listLetters = 200  // from each queue
	findLetters = 2000 // to look through for one of them
)

type pages struct {
	site *ops.Site
	// receiving is held by a request that hides messages, which another would then miss.
	receiving sync.Mutex
}

func newPages(site *ops.Site) http.Handler {
	p := &pages{site: site}
	routes := map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /": p.overview, "GET /letters": p.letters, "GET /job": p.job, "GET /letter": p.letter,
		"POST /redrive": p.redrive, "POST /settle": p.settle,
		"GET /style.css": func(w http.ResponseWriter, r *http.Request) error {
			http.ServeFileFS(w, r, assets, "assets/style.css")
			return nil
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := routes[r.Method+" "+r.URL.Path] // a ServeMux would redirect to paths without the token
		if route == nil {
			http.NotFound(w, r)
			return
		}
		if err := r.ParseForm(); err != nil {
			p.fail(w, http.StatusBadRequest, err)
			return
		}
		switch err := route(w, r); {
		case errors.Is(err, ops.ErrNoJob) || errors.Is(err, ops.ErrNoLetter):
			p.fail(w, http.StatusNotFound, err)
		case err != nil:
			p.fail(w, http.StatusUnprocessableEntity, err)
		}
	})
}

func (p *pages) fail(w http.ResponseWriter, status int, err error) {
	f := p.frame("That did not work", "")
	f.Problem = err.Error()
	render(w, status, "problem.html", f)
}

type overview struct {
	frame
	ops.Listing
	Filter     ops.Filter
	Filtered   bool
	Counts     []count
	Causes     []cause
	MoreCauses int
	Queues     []ops.Depth
	ScanLink   string
	NextLink   string
}

type count struct {
	State   record.State
	Jobs    int
	Partial bool // the index may lack some
}

type cause struct {
	ops.CauseCount
	ops.Explanation
	Link string
}

func (p *pages) overview(w http.ResponseWriter, r *http.Request) (err error) {
	if p.site.Store == nil {
		seeOther(w, "letters")
		return nil
	}
	q := r.Form
	v := overview{frame: p.frame("Jobs", "jobs"), Filter: ops.Filter{
		Handler: q.Get("handler"), Key: q.Get("key"), State: record.State(q.Get("state")),
		Owing:       q.Has("owing"),
		CauseFilter: ops.CauseFilter{Reason: record.Reason(q.Get("reason")), Class: retry.Class(q.Get("class")), Step: q.Get("step"), Error: q.Get("error")},
	}}
	v.Filtered = !v.Filter.IsZero()
	site := *p.site
	site.FullScan = site.FullScan || q.Has("scan")
	if v.Listing, err = site.List(r.Context(), v.Filter, q.Get("after"), pageSize); err != nil {
		return err
	}
	if v.Queues, err = site.Depths(r.Context()); err != nil {
		return err
	}

	for _, state := range ops.States() {
		n := v.Summary.States[state]
		rare := slices.Contains([]record.State{ops.Unreadable, record.Compensating, record.Skipped}, state)
		if n > 0 || !rare {
			v.Counts = append(v.Counts, count{state, n, !v.FullScan && ops.NeedsFullScan(state)})
		}
	}
	for _, c := range v.Summary.Causes[:min(len(v.Summary.Causes), shownCauses)] {
		v.Causes = append(v.Causes, cause{c, ops.Explain(ops.Job{State: c.State, Cause: c.Cause}), link("./",
			"handler", c.Handler, "state", string(c.State), "reason", string(c.Reason), "class", string(c.Class), "step", c.Step, "error", c.Error)})
	}
	v.MoreCauses = len(v.Summary.Causes) - len(v.Causes)
	if q.Set("after", v.Page.Next); v.Page.Next != "" {
		v.NextLink = "?" + q.Encode()
	}
	q.Del("after")
	q.Set("scan", "full")
	v.ScanLink = "?" + q.Encode()
	render(w, http.StatusOK, "overview.html", v)
	return nil
}

func (p *pages) letters(w http.ResponseWriter, r *http.Request) error {
	p.receiving.Lock()
	defer p.receiving.Unlock()
	look, err := p.site.Look(r.Context(), ops.Selection{}, listLetters)
	if err != nil {
		return err
	}
	f := p.frame("Dead letters", "letters")
	if r.Form.Has("sent") {
		f.Notice = "The message was sent back to its queue."
	}
	render(w, http.StatusOK, "letters.html", struct {
		frame
		ops.Look
	}{f, look})
	return nil
}
