package handler

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// A task is a message bound to the user's function. It is the last place that
// knows T. Its key and fingerprint are fixed before the function can change
// the value.
type task struct {
	unusable    error // why the message cannot become a job
	key         string
	fingerprint string
	policy      retry.Policy
	call        func(context.Context) error
}

type decoder[T any] struct {
	Config[T]
	fn   func(context.Context, T) error
	body bodyType
}

func newDecoder[T any](fn func(context.Context, T) error, cfg Config[T]) decoder[T] {
	d := decoder[T]{Config: cfg, fn: fn, body: bodyTypeOf[T]()}
	if d.Decode == nil {
		d.Decode = func(body []byte) (T, error) { return decodeBody[T](d.body, body) }
	}
	return d
}

func (d decoder[T]) task(m events.SQSMessage) task {
	t := task{policy: d.Retry}
	t.unusable = catch(func() error { return d.fill(&t, m) })
	return t
}

func (d decoder[T]) fill(t *task, m events.SQSMessage) error {
	payload, id, err := d.unwrap(m)
	if err != nil {
		return err
	}
	v, err := d.value(payload)
	if err != nil {
		return err
	}

	if t.key = id; d.Key != nil {
		t.key = d.Key(v)
	}
	if t.key == "" {
		return errors.New("the key is empty: the body lacks a field that Config.Key needs")
	}
	if d.Fingerprint != nil {
		t.fingerprint = record.Digest([]byte(d.Fingerprint(v)))
	} else {
		t.fingerprint = record.Fingerprint([]byte(payload))
	}
	if d.RetryFor != nil {
		policy := d.RetryFor(v)
		if err := policy.Validate(); err != nil {
			return fmt.Errorf("Config.RetryFor returned a bad policy: %w", err)
		}
		t.policy = policy
	}

	used := false
	t.call = func(ctx context.Context) (err error) {
		if used { // the first call may have changed the value
			if v, err = d.value(payload); err != nil {
				return err
			}
		}
		used = true
		return d.fn(ctx, v)
	}
	return nil
}

// unwrap takes the envelopes off, and returns the id that best identifies the message.
func (d decoder[T]) unwrap(m events.SQSMessage) (payload, id string, err error) {
	payload, id = m.Body, m.MessageId
	if inner, snsID, ok := unwrapSNS(payload); ok {
		if id = cmp.Or(snsID, id); !d.body.isSNSEnvelope() {
			payload = inner
		}
	}
	if isS3Test(payload) {
		return "", "", errS3Test
	}
	if d.EventBridge {
		payload, err = eventDetail(payload)
	}
	return payload, id, err
}

func (d decoder[T]) value(payload string) (T, error) {
	v, err := d.Decode([]byte(payload))
	if err == nil {
		err = validate(&v)
	}
	return v, err
}
