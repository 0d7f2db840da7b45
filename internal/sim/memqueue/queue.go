package memqueue

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"time"

	"github.com/sqskit/sqskit/internal/queueinfo"
)

// A queue keeps a hidden message in hidden. A visible one is in ready unless
// an earlier message of its FIFO group is still in the queue.
type queue struct {
	name string
	settings

	messages map[string]*message // by id
	hidden   timeline
	ready    timeline
	byAge    timeline
	inFlight int                 // hidden by a receive, not by a delay
	tails    map[string]*message // the last of each FIFO group

	sent     map[dedupKey]receipt // FIFO sends of the last five minutes
	sentKeys []dedupEntry         // the same, oldest first

	changed chan struct{} // closed when waiting receivers should look again
}

func newQueue(name string, set settings) *queue {
	visibility := func(m *message) (time.Time, *int) { return m.visibleAt, &m.slot }
	return &queue{
		name:     name,
		settings: set,
		messages: map[string]*message{},
		hidden:   timeline{key: visibility},
		ready:    timeline{key: visibility},
		byAge:    timeline{key: func(m *message) (time.Time, *int) { return m.sent, &m.ageSlot }},
		tails:    map[string]*message{},
		sent:     map[dedupKey]receipt{},
	}
}

func (q *queue) arn() string { return arnPrefix + q.name }

// advance deletes what has outlived retention and shows what has come due.
func (q *queue) advance(now time.Time) {
	retention := q.seconds("MessageRetentionPeriod")
	for m := q.byAge.first(); m != nil && now.Sub(m.sent) >= retention; m = q.byAge.first() {
		q.remove(m)
	}
	for m := q.hidden.first(); m != nil && !m.visibleAt.After(now); m = q.hidden.first() {
		q.unschedule(m)
		q.schedule(m, m.visibleAt, now)
	}
	for len(q.sentKeys) > 0 && now.Sub(q.sentKeys[0].at) >= dedupWindow {
		delete(q.sent, q.sentKeys[0].key)
		q.sentKeys = q.sentKeys[1:]
	}
}

// nextChange is when time alone may next make a message receivable.
func (q *queue) nextChange(limit time.Time) time.Time {
	if m := q.hidden.first(); m != nil {
		limit = earlier(limit, m.visibleAt)
	}
	if m := q.byAge.first(); m != nil { // its expiry may free a FIFO group
		limit = earlier(limit, m.sent.Add(q.seconds("MessageRetentionPeriod")))
	}
	return limit
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (q *queue) add(m *message, delay time.Duration, now time.Time) {
	q.messages[m.id] = m
	heap.Push(&q.byAge, m)
	if queueinfo.IsFIFO(q.name) {
		if m.prev = q.tails[m.group]; m.prev != nil {
			m.prev.next = m
		}
		q.tails[m.group] = m
	}
	q.schedule(m, now.Add(delay), now)
}

func (q *queue) remove(m *message) {
	q.unschedule(m)
	heap.Remove(&q.byAge, m.ageSlot)
	delete(q.messages, m.id)
	if m.prev != nil {
		m.prev.next = m.next
	}
	switch {
	case m.next != nil:
		m.next.prev = m.prev
		q.offer(m.next)
	case m.prev != nil:
		q.tails[m.group] = m.prev
	default:
		delete(q.tails, m.group)
	}
	m.prev, m.next = nil, nil
	q.wake()
}

// schedule makes a message that is in no timeline visible at the given time.
func (q *queue) schedule(m *message, visibleAt, now time.Time) {
	m.visibleAt = visibleAt
	if visibleAt.After(now) {
		m.place = &q.hidden
		heap.Push(m.place, m)
		if !m.received.IsZero() {
			q.inFlight++
		}
	}
	q.offer(m)
	q.wake()
}

// offer makes m ready if it is visible and first in its group.
func (q *queue) offer(m *message) {
	if m.place == nil && m.prev == nil {
		m.place = &q.ready
		heap.Push(m.place, m)
	}
}

func (q *queue) unschedule(m *message) {
	if m.place == &q.hidden && !m.received.IsZero() {
		q.inFlight--
	}
	if m.place != nil {
		heap.Remove(m.place, m.slot)
		m.place = nil
	}
}

func (q *queue) watch() <-chan struct{} {
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed
}

func (q *queue) wake() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

func (q *queue) inOrder() []*message {
	return slices.SortedFunc(maps.Values(q.messages), func(a, b *message) int { return cmp.Compare(a.serial, b.serial) })
}

// A timeline is a heap of messages, earliest first and then by arrival.
type timeline struct {
	items []*message
	key   func(*message) (when time.Time, index *int)
}

func (t *timeline) first() *message {
	if len(t.items) == 0 {
		return nil
	}
	return t.items[0]
}

func (t *timeline) put(i int, m *message) {
	t.items[i] = m
	_, index := t.key(m)
	*index = i
}

func (t *timeline) Len() int { return len(t.items) }

func (t *timeline) Less(i, j int) bool {
	a, _ := t.key(t.items[i])
	b, _ := t.key(t.items[j])
	return cmp.Or(a.Compare(b), cmp.Compare(t.items[i].serial, t.items[j].serial)) < 0
}

func (t *timeline) Swap(i, j int) {
	a, b := t.items[i], t.items[j]
	t.put(i, b)
	t.put(j, a)
}

func (t *timeline) Push(m any) {
	t.items = append(t.items, nil)
	t.put(len(t.items)-1, m.(*message))
}

func (t *timeline) Pop() any {
	last := len(t.items) - 1
	m := t.items[last]
	t.items = slices.Delete(t.items, last, last+1)
	return m
}
