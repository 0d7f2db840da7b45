package handler

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/metrics"
)

var errInvocationEnding = errors.New("the invocation is about to end")

// A batch is one invocation. Its last moments, the reserve, are shared out so
// that nothing can keep it from answering:
//
//	work ends   functions abandoned   table calls end   SQS calls end   deadline
//	    |--------- 25% ---------|------ 35% ------|------ 30% -----|- 10% -|
type batch struct {
	*Handler
	messages []message
	measured metrics.Set

	deadline  time.Time
	work      context.Context // for the user's function
	abandonAt time.Time
	settle    context.Context // for recording what it did

	boarding sync.Mutex
	flights  map[string]*flight // by record id and fingerprint
}

func (h *Handler) runBatch(ctx context.Context, messages []message) events.SQSEventResponse {
	deadline, reserve := ledger.Deadline(ctx)
	leaving := func(percent time.Duration) time.Time { return deadline.Add(-reserve * percent / 100) }
	// They nest, so that a cancellation has ended every call before a function sees it.
	hide, stopHide := context.WithDeadlineCause(ctx, leaving(10), errInvocationEnding)
	defer stopHide()
	settle, stopSettle := context.WithDeadlineCause(hide, leaving(40), errInvocationEnding)
	defer stopSettle()
	work, stopWork := context.WithDeadlineCause(settle, leaving(100), errInvocationEnding)
	defer stopWork()

	b := &batch{
		Handler: h, messages: messages, flights: map[string]*flight{},
		deadline: deadline, work: work, abandonAt: leaving(75), settle: settle,
	}
	results := b.collect(b.start(), leaving(35))
	b.hide(hide, results)
	b.flushMetrics(hide)

	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	listed := map[string]bool{} // SQS can deliver one message twice in a batch
	for i, res := range results {
		if id := messages[i].raw.MessageId; !res.ack && !listed[id] {
			listed[id] = true
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: id})
		}
	}
	return response
}

// aside bounds a call that a job can do without, so that time is left to record the job.
func (b *batch) aside() (context.Context, context.CancelFunc) {
	end, _ := b.settle.Deadline()
	return context.WithTimeout(b.settle, min(time.Until(end)/3, 2*time.Second))
}

type indexedResult struct {
	index int
	result
}

// start runs the lanes on a bounded number of goroutines.
func (b *batch) start() <-chan indexedResult {
	lanes := b.lanes()
	done := make(chan indexedResult, len(b.messages))
	workers := min(len(lanes), b.concurrency)
	var taken atomic.Int64
	for first := range workers {
		go func() {
			growStack()
			for i := first; i < len(lanes); i = workers + int(taken.Add(1)) - 1 {
				b.runLane(lanes[i], i != first, done)
			}
		}()
	}
	return done
}

// lanes splits the batch into sequences that may run in parallel: FIFO groups,
// or single messages.
func (b *batch) lanes() [][]int {
	type group struct {
		queue *queue
		id    string
	}
	var lanes [][]int
	laneOf := map[group]int{}
	for i, m := range b.messages {
		g := group{m.queue, m.group()}
		if lane, ok := laneOf[g]; ok {
			lanes[lane] = append(lanes[lane], i)
			continue
		}
		if m.queue.fifo {
			laneOf[g] = len(lanes)
		}
		lanes = append(lanes, []int{i})
	}
	return lanes
}

// runLane delivers a lane's messages in order. One that has to come back holds the rest.
func (b *batch) runLane(lane []int, late bool, done chan<- indexedResult) {
	group := b.groupOf(b.messages[lane[0]])
	var held time.Time
	for n, i := range lane {
		d := &delivery{batch: b, message: b.messages[i], stop: group, late: late || n > 0, heldUntil: held}
		res := d.deliver()
		if held.IsZero() && !res.ack && !res.buried {
			held = cmp.Or(res.until, time.Now())
		}
		done <- indexedResult{i, res}
	}
}

// collect gathers results until the given time. A message without one is failed.
func (b *batch) collect(done <-chan indexedResult, until time.Time) []result {
	results := make([]result, len(b.messages))
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	for missing := len(results); missing > 0; missing-- {
		select {
		case r := <-done:
			results[r.index] = r.result
		case <-timer.C:
			b.toolkitError("settle the batch", errors.New("a call or a hook did not return in time"))
			return results
		}
	}
	return results
}

func (b *batch) flushMetrics(ctx context.Context) {
	if len(b.messages) == 0 {
		return
	}
	q := b.messages[0].queue
	if q.breaker != nil {
		var open int64
		if q.breaker.Open(ctx) {
			open = 1
		}
		b.measured.Observe(metrics.BreakerOpen, open)
	}
	if err := b.measured.Flush(b.metrics, cmp.Or(lambdacontext.FunctionName, q.scope)); err != nil {
		b.toolkitError("write metrics", err)
	}
}
