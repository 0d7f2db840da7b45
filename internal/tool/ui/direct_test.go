package ui

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/sqskit/sqskit/internal/engine/record"
)

func TestAProgramCanRedrive(t *testing.T) {
	inBubble(t, record.StepDone, func(t *testing.T, f fixture) {
		f.do("redrive", url.Values{}, http.StatusUnprocessableEntity, "such message")
		form := url.Values{"id": {f.letter}, "run": {f.letter}, "body": {`{"memo": 1}`}}
		f.do("redrive", form, http.StatusUnprocessableEntity, "keep or clear")
		form.Set("steps", "keep")
		if next := f.do("redrive", form, http.StatusSeeOther).Header().Get("Location"); next != link("job", "id", jobID) {
			t.Errorf("it leads to %s", next)
		}
		if sent := f.queues.Peek("orders"); len(sent) != 1 || *sent[0].Body != `{"memo":1}` {
			t.Errorf("sent %+v", sent)
		}
	})
}

func TestAProgramCanSettleOnce(t *testing.T) {
	inBubble(t, record.StepStarted, func(_ *testing.T, f fixture) {
		form := url.Values{"id": {jobID}, "step": {markup}}
		f.do("settle", form, http.StatusUnprocessableEntity, "whether")
		form.Set("outcome", "done")
		f.do(f.do("settle", form, http.StatusSeeOther).Header().Get("Location"), nil, http.StatusOK, "is now settled")
		form.Set("outcome", "not-done")
		f.do("settle", form, http.StatusUnprocessableEntity, "whether")
		f.do("settle", url.Values{"id": {"x"}}, http.StatusNotFound)
	})
}

func TestJobsAreFilteredByStep(t *testing.T) {
	inBubble(t, record.StepDone, func(_ *testing.T, f fixture) {
		f.do(link("./", "step", "other"), nil, http.StatusOK, "No job")
		f.do(link("./", "step", markup), nil, http.StatusOK, link("job", "id", jobID))
	})
}
