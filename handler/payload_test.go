package handler_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/job"
)

// A bucket holds the one object b/k. Until the time in failsUntil, it gives fault.
type bucket struct {
	object     string
	fault      error
	failsUntil time.Time
}

func (b *bucket) Load(_ context.Context, name, key string) ([]byte, error) {
	switch {
	case name != "b" || key != "k":
		return nil, errBad
	case time.Now().Before(b.failsUntil):
		return nil, b.fault
	}
	return []byte(b.object), nil
}

func (b *bucket) Save(_ context.Context, body []byte) (name, key string, _ error) {
	b.object = string(body)
	return "b", "k", nil
}

const javaPointer = `["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":"b","s3Key":"k"}]`

func TestEachExtendedClientsPointerIsLoadedThroughAnOutage(t *testing.T) {
	for client, c := range map[string]struct{ body, attribute, value string }{
		"Java":   {javaPointer, "SQSLargePayloadSize", "10"},
		"Python": {`["com.amazon.sqs.javamessaging.MessageS3Pointer", {"s3BucketName": "b", "s3Key": "k"}]`, "ExtendedPayloadSize", "10"},
		"SNS":    {fmt.Sprintf(`{"Type":"Notification","TopicArn":"arn","MessageId":"n","Message":%q}`, javaPointer), "ExtendedPayloadSize", "10"},
		".NET":   {`{"S3BucketName":"b","S3Key":"k"}`, "SQSLargePayloadSize", "10"},
		"Node":   {"k", "S3MessageBodyKey", "(b)k"},
	} {
		t.Run(client, func(t *testing.T) {
			scenario(t, func(t *testing.T) {
				var runs tape
				router := handler.Router{
					Payloads: &bucket{`{"id":"a","op":"ship"}`, errDown, time.Now().Add(30 * time.Minute)},
					KindOf:   func(e handler.Envelope) string { return e.Field("op") },
				}
				s := deployRoutes(t, router, handlertest.Options{}, handler.Route(shipKind, noting(&runs), config{}))
				s.SendMessage(handlertest.Message{Body: c.body, Attributes: map[string]string{c.attribute: c.value}})
				s.wantEnd(job.Succeeded, "", 0)
				runs.want(t, "ship:a")
				equal(t, "attempts", s.Job("a").Attempts, 1)
			})
		})
	}
}

func TestAPointerThatCannotBeLoadedIsDeadAndCanBeRedriven(t *testing.T) {
	for fault, after := range map[error]time.Duration{errBad: 0, errDown: 2 * time.Hour} {
		scenario(t, func(t *testing.T) {
			b, began := &bucket{`{"id":"a"}`, fault, time.Now().Add(oneDay)}, time.Now()
			s := deployed(t, succeed, config{Payloads: b}, handlertest.Options{})
			s.SendMessage(handlertest.Message{Body: javaPointer})
			s.Drain()
			got, took := s.DeadLetters()[0].Job, time.Since(began)
			if got.Reason != job.ReasonBadBody || !strings.Contains(got.Error, fault.Error()) || took < after || took > 2*after+time.Minute {
				t.Errorf("after %v, got %+v", took, got)
			}
			b.failsUntil = time.Time{}
			s.Redrive()
			s.Drain()
			equal(t, "after a redrive", s.Job("a").State, job.Succeeded)
		})
	}
}

func TestAnOldMessageOutlastsAFailedLoad(t *testing.T) {
	scenario(t, func(t *testing.T) {
		b := &bucket{`{"id":"a"}`, errDown, time.Now().Add(3*time.Hour + time.Minute)}
		s := deployed(t, succeed, config{Payloads: b}, handlertest.Options{})
		s.SendMessage(handlertest.Message{Body: javaPointer})
		time.Sleep(3 * time.Hour) // in a backlog
		s.Drain()
		equal(t, "the job", s.Job("a").State, job.Succeeded)
	})
}

func TestALargeJobIsSentAsAPointerAndCanBeParked(t *testing.T) {
	scenario(t, func(t *testing.T) {
		var runs tape
		large := order{ID: "a", Note: strings.Repeat("x", 100<<10)}
		b := &bucket{fault: errDown}
		s := deployRoutes(t, handler.Router{Payloads: b}, handlertest.Options{Clock: true}, handler.Route(shipKind, func(ctx context.Context, o order) error {
			equal(t, "the message's body", handler.JobFrom(ctx).Message.Body, javaPointer)
			runs.add(fmt.Sprint(o == large))
			return nil
		}, config{}))
		err := shipKind.Send(t.Context(), s.Client(), large, job.After(time.Hour))
		s.Run(time.Minute)
		equal(t, fmt.Sprint("parked, after ", err), s.Job("a").Parked, true)
		b.failsUntil = time.Now().Add(90 * time.Minute) // its wake meets an outage
		s.wantEnd(job.Succeeded, "", 0)
		runs.want(t, "true")
	})
}

func TestTheDefaultRoutesHookHearsOfAMissingPayload(t *testing.T) {
	scenario(t, func(t *testing.T) {
		m, old := &mourner{}, shipKind
		old.Default = true
		s := deployRoutes(t, handler.Router{Payloads: &bucket{"", errBad, time.Now().Add(oneDay)}}, handlertest.Options{}, handler.Route(old, succeed, config{OnDead: m.hook}))
		s.SendMessage(handlertest.Message{Body: javaPointer})
		s.Drain()
		m.heard.want(t, "ship//bad_body/false")
	})
}
