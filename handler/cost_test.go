package handler_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/retry"
)

const uuid = "059f36b4-87a3-44ab-83d2-661975830a7d"

// kilobytes returns an item's size as DynamoDB bills it, rounded up.
func kilobytes(item idempotency.Item) int {
	const names = 60 // of the attributes, with the numbers
	size := len(item.ID) + len(item.Token) + len(item.State) + len(item.Data) + names
	if item.Trouble {
		size += len("trouble") + len(item.ID)
	}
	return (size + 1023) / 1024
}

func TestAFreshMessageCostsTwoSmallWrites(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{Breaker: &handler.Breaker{}}, succeed)
		r.arn = "arn:aws:sqs:us-east-1:123456789012:" + strings.Repeat("q", 80)
		r.store.hook = func(_ context.Context, _ string, item idempotency.Item) error {
			if kilobytes(item) > 1 || item.Trouble {
				t.Errorf("an item of %d KB, in the index: %t", kilobytes(item), item.Trouble)
			}
			return nil
		}
		m := send(strings.Repeat("k", 5000))
		m.id = uuid
		time.Sleep(123456789) // times at their full length
		r.want("ack", m)
		r.store.calls.want(t, "put:running put:succeeded")
		r.sqs.calls.want(t, "")
	})
}

// A meter bills the calls about one record.
type meter struct {
	held                                          idempotency.Item
	puts, writeUnits, indexUnits, gets, readUnits int
}

func (m *meter) note(_ context.Context, call string, item idempotency.Item) error {
	if call == "get" {
		m.gets++
		m.readUnits += (kilobytes(m.held) + 3) / 4
		return nil
	}
	units := max(kilobytes(item), kilobytes(m.held))
	m.puts++
	m.writeUnits += units
	if item.Trouble || m.held.Trouble {
		m.indexUnits += units
	}
	m.held = item
	return nil
}

func TestTheDocsHaveWhatAJobCosts(t *testing.T) {
	doc, err := os.ReadFile("../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	down := errors.New(strings.Repeat("e", 100))
	for name, job := range map[string]struct {
		failures int
		err      error
	}{
		"Healthy": {}, "Retried once": {1, down}, "Dead at once": {1, retry.Mark(retry.Permanent, down)}, "Dead after 10 attempts": {10, down},
	} {
		var row string
		scenario(t, func(t *testing.T) {
			r := newRig(t, config{}, func(ctx context.Context, _ order) error {
				if time.Sleep(123456789); handler.JobFrom(ctx).Attempt <= job.failures {
					return job.err
				}
				return nil
			})
			var bill meter
			r.store.hook = bill.note
			m, hidden := send(uuid), 0
			for m.id = uuid; m.receives < r.sqs.maxReceives; hidden++ {
				seconds, err := strconv.Atoi(r.deliver(m))
				if err != nil { // acknowledged
					break
				}
				time.Sleep(time.Duration(seconds) * time.Second)
			}
			row = fmt.Sprintf("| %s | %d | %d | %d | %d | %d | %d | %d |", name, m.receives, hidden, bill.puts, bill.writeUnits, bill.indexUnits, bill.gets, bill.readUnits)
		})
		if !strings.Contains(string(doc), row) {
			t.Errorf("docs/performance.md lacks the row\n%s", row)
		}
	}
}
