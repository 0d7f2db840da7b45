package handlertest

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"golang.org/x/sync/semaphore"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/internal/queueinfo"
	"github.com/sqskit/sqskit/internal/sim/mapping"
)

// Drain processes messages until the queue is empty. It fails the test if a
// message was lost: neither acknowledged nor in the dead-letter queue.
func (s *Stack[T]) Drain() {
	s.t.Helper()
	s.poll(s.t.Context(), func() bool { return s.depth(s.queue) == 0 })
	if lost := s.sent.Load() - s.deleted.Load() - s.depth(s.dlq); lost > 0 {
		s.t.Errorf("handlertest: %d messages outlived the queues' 14 days of retention", lost)
	}
}

// Run processes messages for d, and then until the invocations under way have
// ended. Other goroutines may send meanwhile.
func (s *Stack[T]) Run(d time.Duration) {
	ctx, cancel := context.WithTimeout(s.t.Context(), d)
	defer cancel()
	s.poll(ctx, func() bool { return false })
}

func (s *Stack[T]) depth(q queue) int64 {
	n, err := queueinfo.Depth(context.Background(), s.sqs, q.url)
	if err != nil {
		panic(err) // the queue is ours
	}
	return int64(n)
}

func (s *Stack[T]) poll(ctx context.Context, finished func() bool) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	client := &poller{faultyQueue: faultyQueue{s.sqs, s.faults}, turn: semaphore.NewWeighted(1), deleted: &s.deleted}
	var pollers sync.WaitGroup
	for i, env := range s.environments {
		m := mapping.Mapping{
			Client: client, QueueURL: s.queue.url, QueueARN: s.queue.arn,
			BatchSize: s.opts.BatchSize, ReportFailures: true, Invoke: env.invoke,
		}
		pollers.Go(func() {
			time.Sleep(time.Duration(i)) // they line up in the same order every time
			for ctx.Err() == nil && !finished() {
				if _, err := m.Poll(ctx, mapping.MaxWait); err != nil && ctx.Err() == nil && !errors.Is(err, errInjected) {
					s.t.Errorf("handlertest: %v", err)
					break
				}
			}
			stop()
		})
	}
	pollers.Wait()
}

// A poller is Lambda's side of the queue. Environments receive in turn, so
// that the scheduler does not choose among them.
type poller struct {
	faultyQueue
	turn    *semaphore.Weighted
	deleted *atomic.Int64
}

func (p *poller) ReceiveMessage(ctx context.Context, in *sqs.ReceiveMessageInput, _ ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error) {
	if err := p.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.turn.Release(1)
	return p.Server.ReceiveMessage(ctx, in)
}

func (p *poller) DeleteMessageBatch(ctx context.Context, in *sqs.DeleteMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.DeleteMessageBatchOutput, error) {
	if p.faults.strikes(p.faults.QueueErrors, "delete "+*in.Entries[0].ReceiptHandle) {
		return nil, errInjected
	}
	out, err := p.Server.DeleteMessageBatch(context.WithoutCancel(ctx), in)
	if err == nil {
		p.deleted.Add(int64(len(out.Successful)))
	}
	return out, err
}

// An environment is one process, which a crash replaces.
type environment struct {
	boot    func() (*handler.Handler, error)
	timeout time.Duration
	faults  *injector
	handler *handler.Handler
}

func (e *environment) start() (err error) {
	e.handler, err = e.boot()
	return err
}

func (e *environment) invoke(_ context.Context, event events.SQSEvent) ([]byte, error) {
	first := event.Records[0].MessageId
	if e.faults.strikes(e.faults.Throttles, "throttle "+first) {
		return nil, errInjected
	}
	ctx, cancel := context.WithTimeout(context.Background(), e.timeout)
	defer cancel()
	ctx = withProcess(ctx, cancel)

	response, err := e.handler.Handle(ctx, event)
	if len(response.BatchItemFailures) < len(event.Records) {
		e.faults.point(ctx, "before acknowledging "+first)
	}
	if ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), e.start())
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(response)
}
