package handler_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/job"
)

func TestAnEventsTypeIsPartOfItsIdentity(t *testing.T) {
	const body = `{"id":"inv-7"}`
	attribute := func(name string) func(string) handlertest.Message {
		return func(value string) handlertest.Message {
			return handlertest.Message{Body: body, Attributes: map[string]string{name: value}}
		}
	}
	inBody := func(format string) func(string) handlertest.Message {
		return func(value string) handlertest.Message { return handlertest.Message{Body: fmt.Sprintf(format, value)} }
	}
	notification := func(field string) func(string) handlertest.Message {
		return inBody(`{"Type":"Notification","TopicArn":"arn:aws:sns:eu-west-1:1:billing","Message":"{\"id\":\"inv-7\"}",` + field + `}`)
	}

	for name, c := range map[string]struct {
		message     func(value string) handlertest.Message
		eventBridge bool
		differs     bool
	}{
		"a type attribute":          {message: attribute("Event-Name"), differs: true},
		"a producer's own name":     {message: attribute("billingAction"), differs: true},
		"an SNS attribute":          {message: notification(`"MessageAttributes":{"kind":{"Type":"String","Value":%q}}`), differs: true},
		"the SNS subject":           {message: notification(`"Subject":%q`), differs: true},
		"EventBridge's detail-type": {message: inBody(`{"detail-type":%q,"detail":` + body + `}`), eventBridge: true, differs: true},
		"a trace header":            {message: attribute("X-Amzn-Trace-Id")},
		"a tracing vendor's state":  {message: attribute("tracestate")},
		"a time attribute":          {message: attribute("publishedAt")},
		"the SNS timestamp":         {message: notification(`"Timestamp":%q`)},
		"EventBridge's id":          {message: inBody(`{"id":%q,"detail-type":"x","detail":` + body + `}`), eventBridge: true},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T) {
				var runs tape
				stack := deployed(t, func(_ context.Context, o order) error {
					runs.add(o.ID)
					return nil
				}, config{EventBridge: c.eventBridge}, handlertest.Options{})
				stack.SendMessage(c.message("issued"))
				stack.Drain()
				stack.SendMessage(c.message("issued"))
				stack.SendMessage(c.message("voided"))
				stack.Drain()

				runs.want(t, "inv-7")
				letters := stack.DeadLetters()
				if c.differs != (len(letters) == 1) || len(letters) > 0 && letters[0].Job.Reason != job.ReasonConflict {
					t.Errorf("the dead letters are %+v", letters)
				}
			})
		})
	}
}

func TestTwoEventsInOneBatchAreNotCopies(t *testing.T) {
	scenario(t, func(t *testing.T) {
		stack := deployed(t, succeed, config{}, handlertest.Options{})
		for _, kind := range []string{"opened", "closed"} {
			stack.SendMessage(handlertest.Message{Body: `{"id":"case-1"}`, Attributes: map[string]string{"type": kind}})
		}
		stack.Drain()
		if letters := stack.DeadLetters(); len(letters) != 1 || letters[0].Job.Reason != job.ReasonConflict {
			t.Errorf("the dead letters are %+v, want one conflict", letters)
		}
	})
}
