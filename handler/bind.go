package handler

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqskit/sqskit/internal/engine"
	"github.com/sqskit/sqskit/internal/engine/attempt"
	"github.com/sqskit/sqskit/internal/engine/codec"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/engine/tuning"
)

// A binder turns messages into the engine's tasks. It is the last place that knows T.
type binder[T any] struct {
	fn        func(context.Context, T) error
	cfg       Config[T]
	route     *engine.Route
	decoder   codec.Decoder[T]
	overrides tuning.Overrides
}

func newBinder[T any](fn func(context.Context, T) error, cfg Config[T], env environment) (binder[T], error) {
	route, err := cfg.route(env)
	return binder[T]{fn, cfg, route, codec.NewDecoder(cfg.Decode, cfg.EventBridge), env.overrides}, err
}

func (b binder[T]) bind(e codec.Envelope) engine.Task {
	t := engine.Task{Route: b.route, Policy: b.cfg.Retry}
	t.Unusable = attempt.Catch(func() error { return b.fill(&t, e) })
	t.Policy = b.overrides.Apply(t.Policy)
	return t
}

func (b binder[T]) fill(t *engine.Task, e codec.Envelope) error {
	payload, err := b.decoder.Payload(e)
	if err != nil {
		return err
	}
	v, err := b.decoder.Value(payload)
	if err != nil {
		return err
	}

	if t.Key = e.ID; b.cfg.Key != nil {
		t.Key = b.cfg.Key(v)
	}
	if t.Key == "" {
		return errors.New("the key is empty: the body lacks a field that Config.Key needs")
	}
	if t.EventType = record.EventType(e.Identity()); b.cfg.Fingerprint != nil {
		t.Fingerprint = record.Digest([]byte(b.cfg.Fingerprint(v)))
	} else {
		t.Fingerprint = record.Fingerprint([]byte(payload))
	}
	if b.cfg.RetryFor != nil {
		policy := b.cfg.RetryFor(v)
		if err := policy.Validate(); err != nil {
			return fmt.Errorf("%w: Config.RetryFor returned a bad policy: %w", engine.ErrBadCode, err)
		}
		t.Policy = policy
	}
	if b.cfg.Gate != nil {
		if t.Gate, t.Health, err = b.cfg.Gate(v).resolve(); err != nil {
			return fmt.Errorf("%w: Config.Gate: %w", engine.ErrBadCode, err)
		}
	}

	used := false
	t.Call = func(ctx context.Context) (err error) {
		if used { // the first call may have changed the value
			if v, err = b.decoder.Value(payload); err != nil {
				return err
			}
		}
		used = true
		return b.fn(ctx, v)
	}
	return nil
}
