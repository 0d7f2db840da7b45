package handler_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// decoded returns what the function gets for a body, as JSON, or else why it gets nothing.
func decoded[T any](t *testing.T, cfg handler.Config[T], body string) string {
	var got []byte
	r := newRigOf(t, cfg, func(_ context.Context, v T) (err error) {
		got, err = json.Marshal(v)
		return err
	})
	m := raw(body)
	if answer := r.deliver(m); got == nil {
		return answer + ": " + r.stray(m).Cause.Error
	}
	return string(got)
}

func sns(message string) string {
	text, _ := json.Marshal(message)
	return `{"Type":"Notification","MessageId":"1","TopicArn":"arn:aws:sns:us-east-1:1:t","Subject":null,"Timestamp":"2026-01-02T03:04:05.000Z","Message":` + string(text) + `}`
}

type checked struct{ N int64 }

func (c *checked) Validate() error {
	if c.N < 0 {
		return errors.New("N is negative")
	}
	return nil
}

func TestBodies(t *testing.T) {
	type embedding struct{ order }
	const s3 = `{"Records":[{"eventSource":"aws:s3","s3":{"object":{"key":"a+b%2B%C3%A9%2520.txt"}}}]}`
	const s3Test = `{"Service":"Amazon S3","Event":"s3:TestEvent","Bucket":"b"}`
	csv := config{Decode: func(body []byte) (order, error) {
		if id, note, ok := strings.Cut(string(body), ","); ok {
			return order{id, note}, nil
		}
		return order{}, retry.Mark(retry.Skip, errors.New("a heartbeat"))
	}}
	byID := config{Key: func(o order) string { return idempotency.Key(o.ID, o.Note) }}

	for i, c := range []struct{ got, want string }{
		{decoded(t, config{}, `{"ID":"a","more":1}`), `{"id":"a"}`},
		{decoded(t, config{}, `{"id":""}`), `{"id":""}`},
		{decoded(t, config{}, ` null `), "0: the body is null"},
		{decoded(t, config{}, `{}`), "0: the body has none of the fields of handler_test.order (id, note)"},
		{decoded(t, config{}, `{"order_id":"a"}`), "0: the body has none of the fields"},
		{decoded(t, config{}, `{"id":7}`), "0: the body does not decode as JSON into handler_test.order"},
		{decoded(t, config{}, `{"id":"a"}{"id":"b"}`), "0: the body has more text"},
		{decoded(t, byID, `{"id":"a"}`), "0: the key is empty"},
		{decoded(t, handler.Config[*order]{}, `null`), "0: the body is null"},
		{decoded(t, handler.Config[*order]{}, `{"x":1}`), "0: the body has none of the fields"},
		{decoded(t, handler.Config[embedding]{}, `{"id":""}`), `{"id":""}`},
		{decoded(t, handler.Config[embedding]{}, `{"order":{}}`), "0: the body has none of the fields"},
		{decoded(t, handler.Config[string]{}, `null`), `"null"`},
		{decoded(t, handler.Config[[]byte]{}, `hi`), `"aGk="`},
		{decoded(t, handler.Config[json.RawMessage]{}, `[1]`), `[1]`},
		{decoded(t, handler.Config[map[string]any]{}, `{"n":9007199254740993}`), `{"n":9007199254740993}`},
		{decoded(t, handler.Config[checked]{}, `{"N":9007199254740993}`), `{"N":9007199254740993}`},
		{decoded(t, handler.Config[checked]{}, `{"N":-1}`), "0: N is negative"},
		{decoded(t, handler.Config[*checked]{}, `{"N":-1}`), "0: N is negative"},
		{decoded(t, config{}, sns(`{"id":"a"}`)), `{"id":"a"}`},
		{decoded(t, config{}, sns("plain text")), "0: the body does not decode"},
		{decoded(t, config{}, `{"id":"a","TopicArn":"t","Message":"m"}`), `{"id":"a"}`},
		{decoded(t, handler.Config[string]{}, sns("plain text")), `"plain text"`},
		{decoded(t, handler.Config[events.SNSEntity]{}, sns("plain text")), `"Message":"plain text"`},
		{decoded(t, csv, sns("a,b")), `{"id":"a","note":"b"}`},
		{decoded(t, csv, "ping"), "ack: a heartbeat"},
		{decoded(t, config{EventBridge: true}, `{"id":"event","detail":{"id":"a"}}`), `{"id":"a"}`},
		{decoded(t, config{EventBridge: true}, sns(`{"detail":{"id":"a"}}`)), `{"id":"a"}`},
		{decoded(t, config{EventBridge: true}, `{"id":"a"}`), "0: the body is not an EventBridge event"},
		{decoded(t, handler.Config[events.S3Event]{}, s3), `"urlDecodedKey":"a b+é%20.txt"`},
		{decoded(t, handler.Config[events.S3Event]{}, s3Test), "ack: S3 sent this event"},
		{decoded(t, handler.Config[events.S3Event]{}, sns(s3Test)), "ack: S3 sent this event"},
	} {
		if !strings.Contains(c.got, c.want) {
			t.Errorf("case %d: got %s, want %s", i, c.got, c.want)
		}
	}
}

func TestWithNoKeyTheMessageIDIsUsed(t *testing.T) {
	scenario(t, func(t *testing.T) {
		runs := 0
		r := newRigOf(t, handler.Config[string]{}, func(context.Context, string) error { runs++; return nil })
		m := raw("text")
		r.follow(m, "ack ack")
		r.want("ack", raw("text"))
		r.want("ack ack", raw(sns("text")), raw(sns("text")))
		equal(t, "runs", runs, 3)
	})
}

func FuzzBody(f *testing.F) {
	for _, body := range []string{`{"id":"a"}`, `null`, `{}`, `[`, sns(`{"id":"a"}`), `{"id":"\ud800"}`, "\xff", `{"Event":"s3:TestEvent"}`} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		r := newRig(t, config{}, succeed)
		m := raw(body)
		answer, runs, stray := r.deliver(m), r.runs.take(), r.stray(m)
		switch {
		case answer == "ack" && len(runs) == 1 && runs[0] != "" && r.job(runs[0]).Done():
		case answer == "ack" && len(runs) == 0 && stray.State == record.Skipped:
		case answer == "0" && len(runs) == 0 && stray.Cause.Reason == record.BadBody && !strings.HasPrefix(stray.Cause.Error, "panic"):
		default:
			t.Errorf("it answered %s after running %q, and recorded %+v", answer, runs, stray)
		}
	})
}
