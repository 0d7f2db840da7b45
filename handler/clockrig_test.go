package handler_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/retry"
)

// newClockRig returns a rig whose clock has just ticked.
func newClockRig(t *testing.T, cfg config, fn func(context.Context, order) error) *rig {
	r := newRig(t, cfg, fn)
	r.tick()
	return r
}

// inTurn returns a function that gives these errors one by one, and then succeeds.
func inTurn(errs ...error) func(context.Context, order) error {
	return func(context.Context, order) (err error) {
		if len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	}
}

var errInAnHour = retry.Postpone(time.Hour)

// redeploy replaces the handler. The queue stays, and store stands for the table.
func (r *rig) redeploy(cfg config, store idempotency.Store, fn func(context.Context, order) error) {
	r.Helper()
	cfg.Logger, cfg.Metrics = quietly(cfg).Logger, io.Discard
	var err error
	if r.handler, err = handler.New(fn, cfg, r.sqs, store); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) tryTick() error {
	ctx, cancel := context.WithTimeout(r.Context(), r.timeout)
	defer cancel()
	return r.handler.Tick(ctx, r.arn)
}

// A wake is a message that the clock has sent, with the time at which SQS shows it.
type wake struct {
	*msg
	due time.Time
}

// tick runs the clock once, and returns what it sent.
func (r *rig) tick() (wakes []wake) {
	r.Helper()
	if err := r.tryTick(); err != nil {
		r.Fatal(err)
	}
	for _, in := range r.sqs.sent {
		m := raw(*in.MessageBody)
		m.attributes = map[string]events.SQSMessageAttribute{}
		for name, a := range in.MessageAttributes {
			m.attributes[name] = events.SQSMessageAttribute{DataType: *a.DataType, StringValue: a.StringValue, BinaryValue: a.BinaryValue}
		}
		wakes = append(wakes, wake{m, time.Now().Add(time.Duration(in.DelaySeconds) * time.Second)})
	}
	r.sqs.sent = nil
	return wakes
}

// nextWake ticks once a minute until the clock sends a message, and returns that once it is due.
func (r *rig) nextWake() *msg {
	r.Helper()
	for range 24 * 60 {
		time.Sleep(time.Minute)
		if wakes := r.tick(); len(wakes) > 0 {
			equal(r.T, "wakes in one tick", len(wakes), 1)
			time.Sleep(time.Until(wakes[0].due))
			return wakes[0].msg
		}
	}
	r.Fatal("the clock sent nothing for a day")
	return nil
}

// again returns a new message with the body and attributes of m, sent a second
// later. That is what a redrive gives, and a send that the SDK repeats.
func again(m *msg) *msg {
	next := resend(m)
	next.attributes = m.attributes
	return next
}

// park delivers m, and wants its job to leave the queue for the table.
func (r *rig) park(key string, m *msg) {
	r.Helper()
	r.want("ack", m)
	r.wantParked(key, true)
}

func (r *rig) wantParked(key string, parked bool) {
	r.Helper()
	if job := r.job(key); (job.Parked != nil) != parked {
		r.Fatalf("parked is not %t for %+v", parked, job)
	}
}

func textAttribute(s string) events.SQSMessageAttribute {
	return events.SQSMessageAttribute{DataType: "String", StringValue: &s}
}
