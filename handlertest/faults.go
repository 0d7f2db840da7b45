package handlertest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/internal/sim/memqueue"
)

// Faults gives the chance of each fault, from 0 to 1, wherever it can happen.
type Faults struct {
	// Duplicates is the chance that a message is sent twice.
	Duplicates float64
	// Throttles is the chance that a batch is received and never invoked.
	Throttles float64
	// Crashes is the chance that the process dies at each of the points that
	// [CrashEverywhere] tries. Its contexts end, and it can start nothing more.
	Crashes float64
	// StoreErrors is the chance that a read or write of the store fails.
	StoreErrors float64
	// QueueErrors is the chance that a call to SQS fails, Lambda's deletes included.
	QueueErrors float64
	// LostReplies is the chance that a write to either takes effect and reports an error.
	LostReplies float64
}

var errInjected = errors.New("handlertest: injected fault")

// An injector draws each fault from the seed, a name for the occasion and how
// often that has come up. So the order of goroutines does not change the draw.
type injector struct {
	Faults
	seed    uint64
	crashes *crashPlan

	mu   sync.Mutex
	seen map[string]int
}

func newInjector(opts Options) *injector {
	return &injector{Faults: opts.Faults, seed: opts.Seed, crashes: opts.crashes, seen: map[string]int{}}
}

func (in *injector) number(occasion string) string {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.seen[occasion]++
	return fmt.Sprintf("%s #%d", occasion, in.seen[occasion])
}

func (in *injector) strikes(chance float64, occasion string) bool {
	if chance <= 0 {
		return false
	}
	sum := sha256.Sum256(fmt.Append(nil, in.seed, in.number(occasion)))
	return float64(binary.BigEndian.Uint32(sum[:]))/(1<<32) < chance
}

type processKey struct{}

func withProcess(ctx context.Context, kill context.CancelFunc) context.Context {
	return context.WithValue(ctx, processKey{}, kill)
}

// point is a place where the process of ctx may crash.
func (in *injector) point(ctx context.Context, name string) {
	if ctx.Err() == nil && (in.crashes != nil && in.crashes.reach(in.number(name)) || in.strikes(in.Crashes, "crash "+name)) {
		ctx.Value(processKey{}).(context.CancelFunc)()
	}
}

// A mortalLog drops what a process would log after its crash.
type mortalLog struct{ slog.Handler }

func (l mortalLog) Enabled(ctx context.Context, level slog.Level) bool {
	return !errors.Is(ctx.Err(), context.Canceled) && l.Handler.Enabled(ctx, level)
}

// observer puts a crash point on each side of every step and compensation.
func (in *injector) observer(next handler.Observer) handler.Observer {
	return func(ctx context.Context, job handler.Job) (context.Context, func(handler.Result)) {
		end := func(handler.Result) {}
		if next != nil {
			ctx, end = next(ctx, job)
		}
		if job.Step == "" {
			return ctx, end
		}
		name := "step " + job.Step + " of " + job.Key
		if job.Compensating {
			name = "compensating " + name
		}
		in.point(ctx, "before "+name)
		return ctx, func(r handler.Result) {
			in.point(ctx, "after "+name)
			end(r)
		}
	}
}

// write makes a call that has an effect, with all that can go wrong around it.
func write[R any](ctx context.Context, in *injector, errorChance float64, name string, call func() (R, error)) (none R, _ error) {
	if in.point(ctx, "before "+name); ctx.Err() != nil || in.strikes(errorChance, name) {
		return none, cmp.Or(ctx.Err(), errInjected)
	}
	result, err := call()
	if in.point(ctx, "after "+name); ctx.Err() != nil || in.strikes(in.LostReplies, "reply to "+name) {
		return none, cmp.Or(ctx.Err(), errInjected)
	}
	return result, err
}

type faultyStore struct {
	idempotency.Store
	faults *injector
}

func (s faultyStore) Get(ctx context.Context, id string) (idempotency.Item, error) {
	if s.faults.strikes(s.faults.StoreErrors, "reading "+id) {
		return idempotency.Item{}, errInjected
	}
	return s.Store.Get(ctx, id)
}

func (s faultyStore) Put(ctx context.Context, item idempotency.Item, replaces string) (idempotency.Item, error) {
	_, subject, _ := strings.Cut(item.ID, "#")
	name := "writing " + strings.Replace(subject, "#", " ", 1) + " as " + cmp.Or(item.State, "empty")
	return write(ctx, s.faults, s.faults.StoreErrors, name, func() (idempotency.Item, error) { return s.Store.Put(ctx, item, replaces) })
}

type faultyQueue struct {
	*memqueue.Server
	faults *injector
}

func (q faultyQueue) GetQueueAttributes(ctx context.Context, in *sqs.GetQueueAttributesInput, _ ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error) {
	if q.faults.strikes(q.faults.QueueErrors, "reading the queue's settings") {
		return nil, errInjected
	}
	return q.Server.GetQueueAttributes(ctx, in)
}

func (q faultyQueue) SendMessage(ctx context.Context, in *sqs.SendMessageInput, _ ...func(*sqs.Options)) (*sqs.SendMessageOutput, error) {
	return write(ctx, q.faults, q.faults.QueueErrors, "sending to the repair queue", func() (*sqs.SendMessageOutput, error) {
		return q.Server.SendMessage(ctx, in)
	})
}

// ChangeMessageVisibilityBatch is no crash point: it follows the last write,
// and a dead message would add one for each of its receives.
func (q faultyQueue) ChangeMessageVisibilityBatch(ctx context.Context, in *sqs.ChangeMessageVisibilityBatchInput, _ ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error) {
	name := "hiding " + *in.Entries[0].ReceiptHandle
	if ctx.Err() != nil || q.faults.strikes(q.faults.QueueErrors, name) {
		return nil, errInjected
	}
	out, err := q.Server.ChangeMessageVisibilityBatch(ctx, in)
	if q.faults.strikes(q.faults.LostReplies, "reply to "+name) {
		return nil, errInjected
	}
	return out, err
}
