//go:build scale

package ops

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// Run these with: go test -tags scale -run Scale ./internal/tool/...

func TestScaleRedriveOneCauseAmong20000(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const letters = 20_000
		w, causes := newWorld(t, setup{}), []string{"bad zip", "bad zip code", "bad zip code prefix", "bad street"}
		chosen := map[string]bool{}
		var sel Selection
		for i := range letters {
			key := fmt.Sprint(i)
			r := record.Record{State: record.Dead, Run: 1, Cause: record.Cause{Reason: record.Rejected, Error: "order " + key + ": " + causes[i%len(causes)]}}
			r.Message.ID = *must(w.server.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &w.dlq, MessageBody: &key})).MessageId
			must(w.Store.Put(t.Context(), itemOf(jobID(key), r), ""))
			if i%len(causes) == 0 {
				chosen[key], sel.Cause = true, causeOf(jobOf(jobID(key), r, time.Now())).id()
			}
		}

		// It is killed after a send and before its delete, and releases nothing.
		deletes := 0
		w.SQS = spy{SQS: w.server, before: func(call string) error {
			if call == "delete" {
				deletes++
			}
			if deletes > 2500 {
				return errors.New("killed")
			}
			return nil
		}}
		if out, err := w.Redrive(t.Context(), Redrive{Selection: sel, Rate: maxRate}); err == nil || len(out.Done) != 2500 {
			t.Fatalf("it did %d: %v", len(out.Done), err)
		}
		time.Sleep(3 * time.Hour)
		w.SQS = w.server
		must(w.Redrive(t.Context(), Redrive{Selection: sel, Rate: maxRate}))

		sent, stayed := map[string]bool{}, 0
		for _, m := range w.server.Peek(w.source) {
			if sent[*m.Body] = true; !chosen[*m.Body] {
				t.Fatalf("%s is of another cause", *m.Body)
			}
		}
		for _, m := range w.server.Peek(w.dlq) {
			if !chosen[*m.Body] {
				stayed++
			}
		}
		if left := len(w.server.Peek(w.dlq)); len(sent) != len(chosen) || stayed != letters-len(chosen) || left > stayed+1 {
			t.Errorf("%d of %d were sent; %d are left, %d of other causes", len(sent), len(chosen), left, stayed)
		}
	})
}
