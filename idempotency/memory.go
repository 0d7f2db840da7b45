package idempotency

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
)

// Memory is a [Store] that lasts as long as the process. The zero value is empty.
type Memory struct {
	mu    sync.Mutex
	items map[string]Item
}

// Get implements [Store].
func (m *Memory) Get(ctx context.Context, id string) (Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return detach(m.items[id]), ctx.Err()
}

// Put implements [Store].
func (m *Memory) Put(ctx context.Context, item Item, replaces string) (Item, error) {
	if err := ctx.Err(); err != nil {
		return Item{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if held := m.items[item.ID]; held.Token != replaces {
		return detach(held), nil
	}
	if m.items == nil {
		m.items = map[string]Item{}
	}
	m.items[item.ID] = detach(item)
	return item, nil
}

// List implements [Store].
func (m *Memory) List(ctx context.Context, troubleOnly bool) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		m.mu.Lock()
		items := slices.Collect(maps.Values(m.items))
		m.mu.Unlock()
		for _, item := range items {
			if err := ctx.Err(); err != nil {
				yield(Item{}, err)
				return
			}
			if (item.Trouble || !troubleOnly) && !yield(detach(item), nil) {
				return
			}
		}
	}
}

func detach(item Item) Item {
	item.Data = slices.Clone(item.Data)
	return item
}
