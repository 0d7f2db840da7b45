package handler

import (
	"context"
	"time"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/record"
)

// A groupHead is stored for a FIFO group whose front job has failed. SQS
// delivers a later message only once that one has left the queue, so if its
// job is not done by then, the group is stopped.
type groupHead struct {
	Record    string    `json:"record,omitempty"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Header implements [ledger.Document].
func (g groupHead) Header() ledger.Item { return ledger.Item{ExpiresAt: g.ExpiresAt} }

// A groupStop is one lane's view of its group's head.
type groupStop struct {
	entry  *ledger.Entry[groupHead]
	loaded bool
}

func (b *batch) groupOf(m message) *groupStop {
	if !b.stopGroup || !m.queue.fifo {
		return nil
	}
	return &groupStop{entry: ledger.Open[groupHead](b.store, record.ID(m.queue.scope, record.KindGroup, m.group()))}
}

// blocker returns the key of the failed job that stops this one, or "".
func (d *delivery) blocker() (string, error) {
	g := d.stop
	if g == nil {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(d.settle, ledger.CallTimeout)
	defer cancel()
	if !g.loaded {
		if err := g.entry.Load(ctx); err != nil {
			return "", err
		}
		g.loaded = true
	}
	id := g.entry.Value.Record
	if id == "" || id == d.id {
		return "", nil
	}
	head := ledger.Open[record.Record](d.store, id)
	if err := head.Load(ctx); err != nil {
		return "", err
	}
	if head.Value.State != record.None && !head.Value.Done() {
		return head.Value.Key, nil
	}
	return "", g.entry.Save(ctx, groupHead{ExpiresAt: record.Absent(time.Now()).ExpiresAt})
}

// stopGroupAt makes this delivery's unfinished job the head of its group,
// unless an earlier one is. Doing so before the job is dead covers a message
// that reaches the DLQ unseen.
func (d *delivery) stopGroupAt(rec record.Record, res result) error {
	if d.stop == nil || rec.State == record.None || res.cause.Reason == record.Blocked || !d.heldUntil.IsZero() {
		return nil
	}
	if earlier, err := d.blocker(); err != nil || earlier != "" {
		return err
	}
	head := groupHead{Record: d.id, ExpiresAt: rec.ExpiresAt}
	if stored := d.stop.entry.Value; stored.Record == head.Record && stored.ExpiresAt.Equal(head.ExpiresAt) {
		return nil
	}
	ctx, cancel := context.WithTimeout(d.settle, ledger.CallTimeout)
	defer cancel()
	return d.stop.entry.Save(ctx, head)
}
