package parking

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/queue"
	"github.com/sqskit/sqskit/internal/engine/record"
)

const (
	// wakesAtOnce bounds a tick's calls. Each wake is a read, a write and a send.
	wakesAtOnce = 128
	// A job that nothing claims is sent again, ever later.
	firstResend, lastResend = 15 * time.Minute, 6 * time.Hour
	// A send that failed is tried again sooner, and at the latest after firstResend.
	firstRetry = time.Second
	// mostFailures ends a tick that cannot send at all.
	mostFailures = 20
)

// A waker sends parked jobs back to one queue, several at once.
type waker struct {
	clock   *Clock
	queue   *queue.Queue
	room    chan struct{}
	running sync.WaitGroup

	mu                sync.Mutex
	sent, failed      int
	sendErr, tableErr error // the first of each
}

func newWaker(c *Clock, q *queue.Queue) *waker {
	return &waker{clock: c, queue: q, room: make(chan struct{}, wakesAtOnce)}
}

// start begins to wake a job, to be delivered at the given time. It returns
// false once the tick should start no more.
func (k *waker) start(ctx, work context.Context, w waiter, at time.Time) bool {
	k.mu.Lock()
	hopeless := k.sent == 0 && k.failed >= mostFailures
	k.mu.Unlock()
	if hopeless || work.Err() != nil {
		return false
	}
	select {
	case k.room <- struct{}{}:
	case <-work.Done():
		return false
	}
	k.running.Go(func() {
		defer func() { <-k.room }()
		sent, sendErr, tableErr := k.wake(ctx, w, at)
		k.mu.Lock()
		defer k.mu.Unlock()
		k.sendErr, k.tableErr = cmp.Or(k.sendErr, sendErr), cmp.Or(k.tableErr, tableErr)
		if sent {
			k.sent++
		} else if sendErr != nil || tableErr != nil {
			k.failed++
		}
	})
	return true
}

func (k *waker) wait() (sent int, sendErr, tableErr error) {
	k.running.Wait()
	return k.sent, k.sendErr, k.tableErr
}

// load reads a waiter's record. It returns nil if the index was out of date, or
// if the job is not this release's or this queue's to wake.
func (k *waker) load(ctx context.Context, w waiter) (*ledger.Entry[record.Record], error) {
	ctx, cancel := context.WithTimeout(ctx, ledger.CallTimeout)
	defer cancel()
	entry := ledger.Open[record.Record](k.clock.store, w.id)
	if err := entry.Load(ctx); err != nil && !errors.Is(err, ledger.ErrUnreadable) {
		return nil, err
	}
	if r := entry.Value; r.Parked == nil || r.Parked.Queue != k.queue.ARN || r.Header().Place != w.text {
		return nil, nil
	}
	return entry, nil
}

// wake moves the job's due time on, and then sends it. The write decides between
// overlapping ticks, and a crash after it only delays the job.
func (k *waker) wake(ctx context.Context, w waiter, at time.Time) (sent bool, sendErr, tableErr error) {
	entry, err := k.load(ctx, w)
	if entry == nil {
		return false, nil, err
	}
	r, now := entry.Value.Clone(), time.Now()
	resend := k.clock.speedup.Real(doubled(firstResend, lastResend, r.Parked.Sends))
	wake := r.Send(w.id, now.Add(max(at.Sub(now), 0)+resend))
	if err := save(ctx, entry, r); ledger.Refused(err) {
		return false, nil, nil
	} else if err != nil {
		return false, nil, err
	}

	sending, cancel := context.WithTimeout(ctx, ledger.CallTimeout)
	defer cancel()
	if err := k.queue.Wake(sending, *r.Parked, wake, at); err != nil {
		// It goes behind the jobs that are due, which it would otherwise keep from their turn.
		retry := k.clock.speedup.Real(doubled(firstRetry, firstResend, r.Parked.Sends-1))
		r.Reschedule(now.Add(max(at.Sub(now), retry)))
		_ = save(ctx, entry, r) // if this fails, the job is sent again all the same
		return false, fmt.Errorf("send to %s: %w", k.queue.Name, err), nil
	}
	return true, nil, nil
}

// save insists, since a write that landed unseen would put the job off with no wake sent.
func save(ctx context.Context, entry *ledger.Entry[record.Record], r record.Record) error {
	ctx, cancel := context.WithTimeout(ctx, ledger.CallTimeout)
	defer cancel()
	return entry.Persist(ctx, r)
}

func doubled(first, most time.Duration, times int) time.Duration {
	return min(first<<min(times, 16), most)
}
