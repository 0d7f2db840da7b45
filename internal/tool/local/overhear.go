package local

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
)

// peek decodes a request, and leaves it to be read again. Its server refuses a broken one.
func peek[T any](r *http.Request, call *T) {
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, call)
	r.Body = io.NopCloser(bytes.NewReader(body))
}

// overhear serves a request, and shows the answer to listen before the caller gets it.
func overhear(next http.Handler, w http.ResponseWriter, r *http.Request, listen func(status int, body []byte)) {
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, r)
	listen(answer.Code, answer.Body.Bytes())
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // the caller may have gone
}
