// Package handlertest runs a function on the real handler, with an in-memory
// queue, dead-letter queue and store. Under [testing/synctest], days of
// backoff take milliseconds:
//
//	func TestShip(t *testing.T) {
//		synctest.Test(t, func(t *testing.T) {
//			stack := handlertest.New(t, ship, config, handlertest.Options{})
//			stack.Send(Order{ID: "A-1"})
//			stack.Drain()
//			if job := stack.Job("A-1"); job.State != "succeeded" {
//				t.Errorf("got %+v", job)
//			}
//		})
//	}
//
// Network I/O stops the virtual clock, so give the function in-memory
// dependencies. [Faults] injects seeded failures, and [CrashEverywhere] finds
// effects that a crash would repeat.
package handlertest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/internal/queueinfo"
	"github.com/sqskit/sqskit/internal/sim/memqueue"
)

// Options describes the queue and the function's deployment. The zero value is
// a standard queue set up as in sqskit's own template.
type Options struct {
	FIFO              bool
	RepairQueue       bool          // implied by Config.RepairQueue
	MaxReceiveCount   int           // default 30
	VisibilityTimeout time.Duration // default 3 min
	FunctionTimeout   time.Duration // default 30 s
	BatchSize         int           // default 10
	Environments      int           // Lambda environments that poll; default 1

	// Seed determines message ids, jitter and faults.
	Seed   uint64
	Faults Faults

	crashes *crashPlan
}

// A Message is sent as it is, for bodies that are not a T, and for FIFO groups.
type Message struct {
	Body       string
	Group      string // on a FIFO queue, by default one group for all
	Attributes map[string]string
}

// A Stack is a function with its queues and store. Messages are processed only
// during [Stack.Drain] and [Stack.Run]. Its methods fail the test on an error.
type Stack[T any] struct {
	t      testing.TB
	opts   Options
	name   string
	sqs    *memqueue.Server
	store  idempotency.Memory
	faults *injector

	queue, dlq, repair queue
	environments       []*environment
	sent, deleted      atomic.Int64
}

type queue struct{ url, arn string }

// New deploys fn. Unless cfg says otherwise, logs go to the test's output and
// metrics nowhere.
func New[T any](tb testing.TB, fn func(context.Context, T) error, cfg handler.Config[T], opts Options) *Stack[T] {
	tb.Helper()
	opts.FunctionTimeout = cmp.Or(opts.FunctionTimeout, 30*time.Second)
	s := &Stack[T]{t: tb, opts: opts, name: cmp.Or(cfg.Name, "test"), sqs: memqueue.New(opts.Seed), faults: newInjector(opts)}

	s.dlq = s.createQueue("test-dlq", map[string]string{})
	s.queue = s.createQueue("test", map[string]string{
		"VisibilityTimeout": strconv.Itoa(int(cmp.Or(opts.VisibilityTimeout, 3*time.Minute).Seconds())),
		"RedrivePolicy":     fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, s.dlq.arn, cmp.Or(opts.MaxReceiveCount, 30)),
	})
	s.repair = s.createQueue("test-repair", map[string]string{})
	if opts.RepairQueue || cfg.RepairQueue != "" {
		cfg.RepairQueue = s.repair.url
	}

	cfg.Name, cfg.Observer = s.name, s.faults.observer(cfg.Observer)
	cfg.Metrics = cmp.Or(cfg.Metrics, io.Discard)
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.NewTextHandler(tb.Output(), nil))
	}
	cfg.Logger = slog.New(mortalLog{cfg.Logger.Handler()})
	for range cmp.Or(opts.Environments, 1) {
		env := &environment{timeout: opts.FunctionTimeout, faults: s.faults, boot: func() (*handler.Handler, error) {
			return handler.New(fn, cfg, faultyQueue{s.sqs, s.faults}, faultyStore{&s.store, s.faults})
		}}
		s.must(env.start())
		s.environments = append(s.environments, env)
	}
	return s
}

func (s *Stack[T]) createQueue(name string, attributes map[string]string) queue {
	s.t.Helper()
	attributes["MessageRetentionPeriod"] = "1209600"
	if s.opts.FIFO {
		name, attributes["FifoQueue"] = name+".fifo", "true"
	}
	out, err := s.sqs.CreateQueue(s.t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
	s.must(err)
	arn, err := queueinfo.ARN(s.t.Context(), s.sqs, *out.QueueUrl)
	s.must(err)
	return queue{url: *out.QueueUrl, arn: arn}
}

// Send sends each value as JSON, or as text if T is a string or []byte.
func (s *Stack[T]) Send(values ...T) {
	s.t.Helper()
	for _, value := range values {
		if v := reflect.ValueOf(&value).Elem(); v.Kind() == reflect.String || v.Type() == reflect.TypeFor[[]byte]() {
			s.SendMessage(Message{Body: v.Convert(reflect.TypeFor[string]()).String()})
			continue
		}
		body, err := json.Marshal(value)
		s.must(err)
		s.SendMessage(Message{Body: string(body)})
	}
}

// SendMessage sends m. FIFO deduplication never drops it, so the handler sees copies.
func (s *Stack[T]) SendMessage(m Message) {
	s.t.Helper()
	in := &sqs.SendMessageInput{QueueUrl: &s.queue.url, MessageBody: &m.Body, MessageAttributes: map[string]types.MessageAttributeValue{}}
	for name, value := range m.Attributes {
		in.MessageAttributes[name] = types.MessageAttributeValue{DataType: new("String"), StringValue: &value}
	}
	if s.opts.FIFO || m.Group != "" {
		in.MessageGroupId = new(cmp.Or(m.Group, "test"))
	}
	copies := 1
	if s.faults.strikes(s.opts.Faults.Duplicates, "duplicate") {
		copies++
	}
	for range copies {
		if n := s.sent.Add(1); s.opts.FIFO {
			in.MessageDeduplicationId = new(strconv.FormatInt(n, 10))
		}
		_, err := s.sqs.SendMessage(s.t.Context(), in)
		s.must(err)
	}
}

func (s *Stack[T]) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("handlertest: %v", err)
	}
}
