package local

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/internal/engine/gate"
	"github.com/sqskit/sqskit/internal/engine/record"
)

// A shard is a partition of a table's index of parked jobs.
type shard struct{ table, name string }

// A parking is what the index says of the parked jobs.
type parking struct {
	waitsFor string   // of one job that the clock is to wake; empty if there is none
	heldBy   []string // why all the others stay; complete only if there is none
	patience time.Duration
}

func (s *Stack) readParking(ctx context.Context) (p parking, err error) {
	p.patience = s.cfg.Patience
	for key := range s.shards.Range {
		if err = p.read(ctx, idempotency.NewDynamoDB(s.DynamoDB, key.(shard).table), key.(shard).name); err != nil || p.waitsFor != "" {
			break
		}
	}
	slices.Sort(p.heldBy)
	p.heldBy = slices.Compact(p.heldBy)
	return p, err
}

// read skips from line to line of a shard, as far as the first that is not held.
func (p *parking) read(ctx context.Context, table *idempotency.DynamoDB, shard string) error {
	for after := ""; ; {
		items, err := table.Waiting(ctx, shard, after, 1)
		if err != nil || len(items) == 0 {
			return err
		}
		place := record.ParsePlace(items[0].Place)
		if place.Gate == "" {
			p.waitsFor = "its time"
			return nil
		}
		held, err := p.hold(ctx, table, place)
		if held == "" {
			p.waitsFor = gateName(record.HandlerOf(place.Gate), place.Key)
			return err
		}
		p.heldBy, after = append(p.heldBy, held), place.PastLine()
	}
}

// hold says why the run does not wait for a line, or nothing if it does.
func (p *parking) hold(ctx context.Context, table idempotency.Store, line record.Place) (string, error) {
	for _, key := range slices.Compact([]string{"", line.Key}) {
		state, err := gate.Read(ctx, table, line.Gate, key)
		switch name := gateName(record.HandlerOf(line.Gate), key); {
		case err != nil:
			return "", err
		case state.Paused:
			return name + " is paused, so its jobs stay parked", nil
		case state.Open && p.patience > 0 && time.Since(state.Since) > p.patience:
			return fmt.Sprintf("the breaker of %s has been open for over %v, so the run leaves its jobs parked; is its dependency running?", name, p.patience), nil
		}
	}
	return "", nil
}
