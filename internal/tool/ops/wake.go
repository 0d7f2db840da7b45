package ops

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/parking"
	"github.com/sqskit/sqskit/internal/engine/queue"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/queueinfo"
)

// resendAfter is when the clock sends a woken job again, if nothing has taken it.
const resendAfter = 15 * time.Minute

// A Wake says which parked jobs to send back, and how.
type Wake struct {
	Filter
	// Now ends each job's backoff, postponement or delayed start. A sleep and a gate still hold it.
	Now bool
	// To names a queue to send them to, in place of their own.
	To string
}

// Wake sends parked jobs back, as the clock does. The record is written first
// and holds the message until SQS has it, so a job is never nowhere.
func (s *Site) Wake(ctx context.Context, w Wake) (Outcome, error) {
	k := &waker{Site: s, Wake: w, routes: map[[2]string]route{}}
	if w.To != "" {
		to, err := s.describe(ctx, w.To)
		switch {
		case err != nil:
			return Outcome{}, err
		case to.FIFO():
			return Outcome{}, fmt.Errorf("%s is a FIFO queue, and parked jobs come from standard ones", to.Name)
		case len(to.sources) > 0:
			return Outcome{}, fmt.Errorf("%s is a DLQ", to.Name)
		}
		k.to = to.arn
	}
	w.Parked = len(w.Jobs) == 0 // a job that is named gets its reason
	return s.each(ctx, w.Filter, k.wake)
}

type waker struct {
	*Site
	Wake
	to string // an ARN

	mu     sync.Mutex
	routes map[[2]string]route // by handler and queue
}

// A route is where the parked jobs of one handler and queue go.
type route struct {
	arn, url string
	clock    parking.Heartbeat
	err      error
}

func (k *waker) wake(ctx context.Context, id string, entry *ledger.Entry[record.Record]) error {
	before := entry.Value
	if before.Parked == nil {
		return refusal{notParked(jobOf(id, before, time.Now()))}
	}
	to := k.route(ctx, record.HandlerOf(id), before.Parked.Queue)
	if to.err != nil {
		return to.err
	}
	var wake record.Wake
	r, err := k.apply(ctx, entry, func(r *record.Record, now time.Time) error {
		if k.Now {
			r.Wait(now, time.Time{})
		}
		wake = r.Send(id, now.Add(resendAfter))
		r.Parked.Queue = to.arn // only there is the wake matched
		r.Note(record.Action{Verb: record.VerbWake}, now)
		return nil
	})
	if err != nil || k.DryRun {
		return err
	}
	out, err := k.SQS.SendMessage(ctx, queue.WakeInput(to.url, *r.Parked, wake, time.Now()))
	if err != nil {
		// It is parked either way. This only gives it back its queue and its place.
		_, _ = k.apply(ctx, entry, func(r *record.Record, _ time.Time) error {
			sends := r.Parked.Sends
			*r = before.Clone()
			r.Parked = new(*before.Parked)
			r.Parked.Sends = sends // the wake may have been sent all the same
			return nil
		})
		return fmt.Errorf("it stays parked: send to %s: %w", queueinfo.Name(to.arn), err)
	}
	if to.clock.Live(time.Now()) {
		return nil
	}
	// With no clock, a job that is not due yet waits on the queue, and nothing else would unpark it.
	_, err = k.apply(ctx, entry, func(r *record.Record, _ time.Time) error {
		r.HandOver(aws.ToString(out.MessageId), wake)
		return nil
	})
	if errors.Is(err, ledger.ErrOvertaken) { // the function has taken it
		return nil
	}
	return err
}

func notParked(j Job) error {
	if j.Waiting.Why != "" {
		return errors.New("it waits on its queue, where SQS hides its message until the wait ends")
	}
	return fmt.Errorf("it is %s, not parked", j.State)
}

func (k *waker) route(ctx context.Context, handler, from string) route {
	k.mu.Lock()
	defer k.mu.Unlock()
	r, known := k.routes[[2]string{handler, from}]
	if !known {
		r.err = k.findRoute(ctx, &r, handler, from)
		k.routes[[2]string{handler, from}] = r
	}
	return r
}

// findRoute refuses to move a job where another handler may take it, since
// that would run it as new. Naming the handler is the operator's word that none will.
func (k *waker) findRoute(ctx context.Context, r *route, handler, from string) (err error) {
	if r.arn = from; k.to != "" {
		r.arn = k.to
	}
	name := queueinfo.Name(r.arn)
	if r.clock, err = k.heartbeat(ctx, handler, name); err != nil {
		return err
	}
	if r.arn != from && k.Handler == "" {
		own, err := k.heartbeat(ctx, handler, queueinfo.Name(from))
		switch {
		case err != nil:
			return err
		case r.clock.At.IsZero():
			return refusal{fmt.Errorf("no clock shows that %s is consumed by a handler with the Name %q, and any other would run it as a new job; if it is, name the handler", name, handler)}
		case own.Recent(time.Now()):
			return refusal{fmt.Errorf("the clock of its own queue, %s, still runs; to move it all the same, name the handler", queueinfo.Name(from))}
		}
	}
	r.url, err = k.urlOf(ctx, r.arn)
	if _, gone := errors.AsType[*types.QueueDoesNotExist](err); gone {
		return refusal{fmt.Errorf("its queue, %s, is gone; name one to send it to", name)}
	}
	return err
}
