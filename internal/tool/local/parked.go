package local

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/internal/engine/gate"
	"github.com/sqskit/sqskit/internal/engine/record"
)

// A shard is a partition of a table's index of parked jobs.
type shard struct{ table, name string }

// watchParking notes the shards in which the function parks jobs. Only its
// writes tell them: the names of its handler and its table are in its code.
func (s *Stack) watchParking(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".PutItem") {
			var call struct {
				TableName string
				Item      struct {
					Shard struct{ S string } `json:"wait_shard"`
				}
			}
			if peek(r, &call); call.Item.Shard.S != "" {
				s.shards.Store(shard{call.TableName, call.Item.Shard.S}, true)
			}
		}
		next.ServeHTTP(w, r)
	})
}

// peek decodes a request, and leaves it to be read again. Its server refuses a broken one.
func peek[T any](r *http.Request, call *T) {
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, call)
	r.Body = io.NopCloser(bytes.NewReader(body))
}

// A parking is what the index says of the parked jobs.
type parking struct {
	waitsFor string   // of one job that the clock is to wake; empty if there is none
	paused   []string // the gates at which all the others wait; complete only if there is none
}

func (s *Stack) readParking(ctx context.Context) (p parking, err error) {
	for key := range s.shards.Range {
		if err = p.read(ctx, idempotency.NewDynamoDB(s.DynamoDB, key.(shard).table), key.(shard).name); err != nil || p.waitsFor != "" {
			break
		}
	}
	slices.Sort(p.paused)
	p.paused = slices.Compact(p.paused)
	return p, err
}

// read skips from line to line of a shard, as far as the first that is not paused.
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
		paused, err := pausedAt(ctx, table, place)
		if paused == "" {
			p.waitsFor = gateName(record.HandlerOf(place.Gate), place.Key)
			return err
		}
		p.paused, after = append(p.paused, paused), place.PastLine()
	}
}

// pausedAt names the gate or the key whose pause holds a line, if any does.
func pausedAt(ctx context.Context, table idempotency.Store, line record.Place) (string, error) {
	for _, key := range slices.Compact([]string{"", line.Key}) {
		if state, err := gate.Read(ctx, table, line.Gate, key); err != nil {
			return "", err
		} else if state.Paused {
			return gateName(record.HandlerOf(line.Gate), key), nil
		}
	}
	return "", nil
}
