package gate_test

import (
	"context"
	"crypto/rand"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/internal/engine/gate"
)

// A resendingTable loses the reply to the first write of the gate. Someone
// else writes the item before the client sends that write again.
type resendingTable struct {
	idempotency.Memory
	once sync.Once
}

func (s *resendingTable) Put(ctx context.Context, item idempotency.Item, replaces string) (held idempotency.Item, err error) {
	held, err = s.Memory.Put(ctx, item, replaces)
	if err == nil && item.ID == gate.ID(api.Name) {
		s.once.Do(func() {
			other := item
			other.Token = rand.Text()
			held, err = s.Memory.Put(ctx, other, item.Token)
		})
	}
	return held, err
}

func TestACallKnowsItsOwnSlotAfterALostReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d dependency
		one := handler.Gate{Name: api.Name, Limit: handler.Limit{Concurrency: 1}}
		s := handlertest.New(t, d.call, config(one), handlertest.Options{Store: &resendingTable{}})
		s.Send("a/0")
		s.Drain()
		equal(t, "receives", s.Calls().Receives, 1)
	})
}
