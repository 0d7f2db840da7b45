package handler_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/internal/engine/record"
)

func TestTheFirstAttemptGetsAResultAsItIsStored(t *testing.T) {
	type charge struct {
		Fields map[string]any
		secret string
	}
	scenario(t, func(t *testing.T) {
		var got tape
		r := newRig(t, config{}, func(ctx context.Context, _ order) error {
			c, err := handler.Do(ctx, handler.Step[charge]{Name: "a", Run: func(context.Context) (charge, error) {
				return charge{map[string]any{"id": 9007199254740993}, "lost"}, nil
			}})
			got.add(fmt.Sprint(c.Fields["id"], "/", c.secret))
			return cmp.Or(err, errDown)
		})
		r.follow(send("k"), "10 20")
		got.want(t, "9007199254740993/ 9007199254740993/")
	})
}

func TestAResultThatNoLongerDecodesUndoesNothing(t *testing.T) {
	scenario(t, func(t *testing.T) {
		s := &saga{atMostOnce: "c", fail: map[string]error{"c": errDown}}
		r := newRig(t, config{}, s.run)
		m := send("k")
		r.want("0", m)
		settle := func(result string) {
			r.operate("k", func(rec *record.Record) error { return rec.Settle("c", true, json.RawMessage(result), time.Now()) })
		}
		settle(`"two"`)
		r.want("0", resend(m))
		r.wantDead(r.job("k"), record.BadResult, "does not decode")
		equal(t, "compensations owed", len(r.job("k").Owed()), 0)
		settle("2")
		r.want("ack", resend(m))
		s.effects.want(t, "a b")
	})
}

func TestAResultThatCannotBeKeptIsNeitherUndoneNorRunAgain(t *testing.T) {
	type result struct {
		Text string
		Err  fmt.Stringer // encodes, and cannot be decoded
	}
	for _, bad := range []result{{Text: strings.Repeat("x", 256<<10)}, {Err: time.Second}} {
		scenario(t, func(t *testing.T) {
			var effects tape
			r := newRig(t, config{}, func(ctx context.Context, _ order) error {
				_, err := handler.Do(ctx, handler.Step[result]{
					Name: "a", Run: func(context.Context) (result, error) { effects.add("run"); return bad, nil },
					Compensate: func(context.Context, result) error { effects.add("undo"); return nil },
				})
				return err
			})
			m := send("k")
			for range 2 {
				r.want("0", m)
				r.wantDead(r.job("k"), record.BadResult, "it has run, but its result")
				m = resend(m)
			}
			effects.want(t, "run")
		})
	}
}
