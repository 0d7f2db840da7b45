package mapping_test

import (
	"testing"
	"testing/synctest"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/internal/sim/mapping"
)

func TestFilter(t *testing.T) {
	for _, c := range []struct{ body, kept, dropped string }{
		{`{"a": ["x", 1]}`, ` {"a": 1}`, `{"a": "1"}`},
		{`{"a": ["<x>"], "b": [null]}`, `{"a": ["y", "<x>"], "b": null}`, `{"a": "<x>"}`},
		{`{"a": {"b": [true]}}`, `{"a": [{"b": false}, {"b": true}]}`, `{"a": true}`},
		{`{"a": [{"exists": false}]}`, `{"a": {"b": 1}}`, `{"a": null}`},
		{`{"a": [{"exists": false}]}`, `{}`, `not JSON`},
		{`[{"prefix": ""}]`, `not JSON`, `{}`},
		{`{"a": [{"prefix": "a."}]}`, `{"a": "a.b"}`, `{"a": "ab"}`},
		{`{"a": [{"suffix": {"equals-ignore-case": ".png"}}]}`, `{"a": "b.PNG"}`, `{"a": ".png.gz"}`},
		{`{"a": [{"equals-ignore-case": "paid"}]}`, `{"a": "PAID"}`, `{"a": "unpaid"}`},
		{`{"a": [{"wildcard": "d/*\\*"}]}`, `{"a": "d/e/f*"}`, `{"a": "d/e/f"}`},
		{`{"a": [{"anything-but": ["x", "y"]}]}`, `{"a": "z"}`, `{}`},
		{`{"a": [{"anything-but": {"prefix": "x"}}]}`, `{"a": "yx"}`, `{"a": "xy"}`},
		{`{"a": [{"numeric": [">", 0, "<=", 5]}]}`, `{"a": 5.0}`, `{"a": 0}`},
		{`{"a": [{"cidr": "10.0.0.0/24"}]}`, `{"a": "10.0.0.7"}`, `{"a": "10.0.1.7"}`},
		{`{"c": [3], "$or": [{"a": [1]}, {"b": [2]}]}`, `{"b": 2, "c": 3}`, `{"a": 2, "c": 3}`},
	} {
		keep, err := mapping.Filter([]string{`{"body": {"never": [0]}}`, `{"body": ` + c.body + `}`})
		if err != nil {
			t.Fatal(err)
		}
		if !keep(events.SQSMessage{Body: c.kept}) || keep(events.SQSMessage{Body: c.dropped}) {
			t.Errorf("%s must keep %s and drop %s", c.body, c.kept, c.dropped)
		}
	}
	for _, pattern := range []string{``, `{}`, `{"body": {"a": "x"}}`, `{"body": []}`, `{"body": [{"like": "x"}]}`, `{"body": [{"numeric": ["~", 1]}]}`} {
		if _, err := mapping.Filter([]string{pattern}); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func TestFilteredMessagesAreDeletedUnseen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setup(t, "q", "", nil)
		f.Keep = func(m events.SQSMessage) bool { return m.Body == "1" }
		f.send(3, 0)
		f.expect(0, 1)
	})
}
