package local

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
)

const longestDelay = 900 // seconds; SQS's

func isSend(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS.SendMessage")
}

// shortenDelays applies the speedup to the DelaySeconds of each message that is sent.
func (s *Stack) shortenDelays(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.cfg.Speedup > 1 && isSend(r) {
			var call map[string]json.RawMessage
			if peek(r, &call); s.shortenDelay(call) {
				body, _ := json.Marshal(call) // it was JSON
				r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			}
		}
		next.ServeHTTP(w, r)
	})
}

// shortenDelay changes a message, or each entry of a batch, and reports whether
// any had a delay. One that SQS would refuse is left for it to refuse.
func (s *Stack) shortenDelay(call map[string]json.RawMessage) (changed bool) {
	var entries []map[string]json.RawMessage
	if json.Unmarshal(call["Entries"], &entries) == nil {
		for _, e := range entries {
			changed = s.shortenDelay(e) || changed
		}
		if changed {
			call["Entries"], _ = json.Marshal(entries) // it was JSON
		}
	}
	if delay, _ := strconv.Atoi(string(call["DelaySeconds"])); delay > 0 && delay <= longestDelay {
		short := max(s.shorten(time.Duration(delay)*time.Second)/time.Second, 1)
		call["DelaySeconds"], changed = strconv.AppendInt(nil, int64(short), 10), true
	}
	return changed
}

// watchSends counts the messages that the function sends to its own queue, but for the clock's.
func (s *Stack) watchSends(next http.Handler) http.Handler {
	type message struct{ MessageAttributes map[string]json.RawMessage }
	isWake := func(m message) bool { return m.MessageAttributes[record.WakeAttribute] != nil }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			message
			QueueURL string
			Entries  []message
		}
		if isSend(r) {
			peek(r, &call)
		}
		if call.QueueURL == "" || path.Base(call.QueueURL) != s.Queue.Name || slices.ContainsFunc(append(call.Entries, call.message), isWake) {
			next.ServeHTTP(w, r)
			return
		}
		type receipt struct{ MessageID string }
		var answer struct {
			receipt
			Successful []receipt
		}
		overhear(next, w, r, func(_ int, body []byte) {
			_ = json.Unmarshal(body, &answer) // a refusal has no ids
			for _, sent := range append(answer.Successful, answer.receipt) {
				if sent.MessageID != "" {
					s.tally.update(sent.MessageID, func(h *history) { h.fromJob = true })
				}
			}
		})
	})
}
