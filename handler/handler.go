package handler

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"golang.org/x/sync/semaphore"

	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/internal/engine/breaker"
	"github.com/sqskit/sqskit/internal/engine/record"
)

// SQS is the part of [*sqs.Client] that a handler calls, and only when a job
// fails or must wait. It needs sqs:ChangeMessageVisibility and
// sqs:GetQueueAttributes on the source queue, and sqs:SendMessage on the
// repair queue, if there is one.
type SQS interface {
	ChangeMessageVisibilityBatch(context.Context, *sqs.ChangeMessageVisibilityBatchInput, ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error)
	GetQueueAttributes(context.Context, *sqs.GetQueueAttributesInput, ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error)
	SendMessage(context.Context, *sqs.SendMessageInput, ...func(*sqs.Options)) (*sqs.SendMessageOutput, error)
}

// A Handler runs one function on SQS events. It is safe for concurrent use.
type Handler struct {
	settings
	decode func(events.SQSMessage) task
	sqs    SQS
	store  idempotency.Store

	// turns is shared by running jobs, and held whole by one that is suspected
	// of having killed a process.
	turns *semaphore.Weighted

	mu       sync.Mutex
	queues   map[string]*queue           // by ARN
	breakers map[string]*breaker.Breaker // by handler name
}

const wholeProcess = math.MaxInt32

// New returns a handler that uses the given client and store, for programs that
// need more than [Start]. It makes no call. Its error names the bad field or
// environment variable.
func New[T any](fn func(context.Context, T) error, cfg Config[T], client SQS, store idempotency.Store) (*Handler, error) {
	s, err := cfg.settings()
	switch {
	case err != nil:
		return nil, fmt.Errorf("handler: %w", err)
	case fn == nil || client == nil || store == nil:
		return nil, errors.New("handler: New needs a function, an SQS client and a store")
	}
	return &Handler{
		settings: s,
		decode:   newDecoder(fn, cfg).task,
		sqs:      client,
		store:    store,
		turns:    semaphore.NewWeighted(wholeProcess),
		queues:   map[string]*queue{},
		breakers: map[string]*breaker.Breaker{},
	}, nil
}

// Handle processes one batch, and lists every message that must not be
// deleted. It returns before ctx's deadline, whatever the function or AWS
// does. Its only error is for an event that is not from SQS.
func (h *Handler) Handle(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	if event.Records == nil {
		return events.SQSEventResponse{}, errors.New("handler: the event is not from SQS: it has no Records")
	}
	messages := make([]message, len(event.Records))
	for i, raw := range event.Records {
		q, err := h.queueOf(raw)
		if err != nil {
			return events.SQSEventResponse{}, fmt.Errorf("handler: the event is not from SQS: record %d %w", i, err)
		}
		messages[i] = newMessage(raw, q)
	}
	return h.runBatch(ctx, messages), nil
}

func (h *Handler) queueOf(raw events.SQSMessage) (*queue, error) {
	switch {
	case raw.EventSource != "aws:sqs":
		return nil, fmt.Errorf("has the eventSource %q", raw.EventSource)
	case raw.MessageId == "":
		return nil, errors.New("has no messageId")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if q := h.queues[raw.EventSourceARN]; q != nil {
		return q, nil
	}
	q, err := newQueue(raw.EventSourceARN, h.name)
	if err != nil {
		return nil, err
	}
	if h.breaker != nil && h.breakers[q.scope] == nil {
		h.breakers[q.scope] = breaker.New(breaker.Config{
			Store: h.store, ID: record.ID(q.scope, record.KindBreaker, ""),
			Failures: h.breaker.Failures, Cooldown: h.breaker.Cooldown, Speedup: int(h.speedup),
		})
	}
	q.breaker = h.breakers[q.scope]
	h.queues[raw.EventSourceARN] = q
	return q, nil
}
