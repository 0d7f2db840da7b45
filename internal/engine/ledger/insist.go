package ledger

import (
	"context"
	"time"
)

// insist repeats call, with growing pauses, until the table answers or ctx ends.
func insist(ctx context.Context, call func() error) error {
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := call()
		if err == nil || Refused(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// Insistent returns a store that repeats each failed call until its context
// ends. A repeated put is safe, since it carries the same token.
func Insistent(store Store) Store { return insistent{store} }

type insistent struct{ next Store }

func (s insistent) Get(ctx context.Context, id string) (item Item, _ error) {
	err := insist(ctx, func() (err error) {
		item, err = s.next.Get(ctx, id)
		return err
	})
	return item, err
}

func (s insistent) Put(ctx context.Context, item Item, replaces string) (held Item, _ error) {
	err := insist(ctx, func() (err error) {
		held, err = s.next.Put(ctx, item, replaces)
		return err
	})
	return held, err
}
