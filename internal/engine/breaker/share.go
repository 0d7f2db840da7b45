package breaker

import (
	"context"
	"errors"
	"time"

	"github.com/sqskit/sqskit/internal/engine/ledger"
)

const (
	syncEvery   = 3 * time.Second
	syncTimeout = time.Second
	offlineFor  = 30 * time.Second // after the table fails
)

// refresh brings an old view up to date, and shares the tally if there is trouble.
func (b *Breaker) refresh(ctx context.Context, now time.Time) {
	switch {
	case now.Sub(b.synced) < b.pace.real(syncEvery):
		return
	case b.view.active(now):
		b.update(ctx, now, func(s *state) bool { return s.active(now) })
	case b.call(ctx, now, b.entry.Load) == nil:
		b.view, b.unshared = b.entry.Value, tally{}
	}
	b.synced = now
}

// update applies change to the shared state, unless change returns false or
// other environments keep writing first. It reports whether it did.
func (b *Breaker) update(ctx context.Context, now time.Time, change func(*state) bool) bool {
	for range 4 {
		next := b.view
		if next.active(now) {
			next.add(b.unshared, now, b.pace)
		}
		if !change(&next) {
			return false
		}
		err := b.call(ctx, now, func(ctx context.Context) error { return b.entry.Save(ctx, next) })
		b.synced = now
		if !errors.Is(err, ledger.ErrOvertaken) {
			b.view, b.unshared = next, tally{}
			return true
		}
		b.view = b.entry.Value
	}
	return false
}

var errOffline = errors.New("the table failed a moment ago")

func (b *Breaker) call(ctx context.Context, now time.Time, fn func(context.Context) error) error {
	if now.Before(b.offlineUntil) {
		return errOffline
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	err := fn(ctx)
	if err != nil && !errors.Is(err, ledger.ErrOvertaken) {
		b.err, b.offlineUntil = err, now.Add(offlineFor)
	}
	return err
}

func (b *Breaker) takeErr() (err error) {
	err, b.err = b.err, nil
	return err
}
