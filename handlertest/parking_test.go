package handlertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/retry"
)

// A harbour is a dependency that keeps every parcel waiting. Parcels are numbered.
type harbour struct {
	opens time.Time // until then, shipping fails

	mu      sync.Mutex
	first   map[string]time.Time       // each parcel's first call for each step
	effects map[string]map[string]bool // the downstream keys of each parcel's step
}

func newHarbour(closedFor time.Duration) *harbour {
	return &harbour{opens: time.Now().Add(closedFor), first: map[string]time.Time{}, effects: map[string]map[string]bool{}}
}

// seized parcels are refused for good, and their refunds have to wait too.
func seized(parcel int) bool { return parcel%10 == 7 }

func (h *harbour) run(ctx context.Context, parcel int) error {
	for _, name := range []string{"pay", "clear", "ship"} {
		step := handler.Step[int]{Name: name, Run: func(ctx context.Context) (int, error) { return 0, h.act(ctx, parcel, name) }}
		switch name {
		case "pay":
			step.Compensate = func(ctx context.Context, _ int) error { return h.act(ctx, parcel, "refund") }
		case "ship":
			step.Gate = handler.Gate{Name: "harbour"}
		}
		if _, err := handler.Do(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (h *harbour) act(ctx context.Context, parcel int, name string) error {
	key, effect := handler.JobFrom(ctx).DownstreamKey, fmt.Sprint(parcel, name)
	defer time.Sleep(10 * time.Millisecond)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.first[effect].IsZero() {
		h.first[effect], h.effects[effect] = time.Now(), map[string]bool{}
	}
	switch left := 10*time.Minute - time.Since(h.first[effect]); {
	case name == "clear" && left > 0:
		return retry.Postpone(left)
	case name == "refund" && left > 0:
		return retry.After(left, errors.New("busy"))
	case name == "ship" && time.Now().Before(h.opens):
		return errors.New("closed")
	case name == "ship" && seized(parcel):
		return retry.Mark(retry.Permanent, errors.New("seized"))
	}
	h.effects[effect][key] = true
	return nil
}

// check wants the parcel shipped or, if it was seized, refunded and in the DLQ.
func (h *harbour) check(t *testing.T, stack *Stack[int], parcel int) {
	t.Helper()
	var got []string
	for _, name := range []string{"pay", "clear", "ship", "refund"} {
		for range h.effects[fmt.Sprint(parcel, name)] {
			got = append(got, name)
		}
	}
	job, inDLQ := stack.Job(fmt.Sprint(parcel)), false
	for _, letter := range stack.DeadLetters() {
		inDLQ = inDLQ || letter.Body == fmt.Sprint(parcel)
	}
	want := "pay clear ship: succeeded, parked false, in the DLQ false"
	if seized(parcel) {
		want = "pay clear refund: dead, parked false, in the DLQ true"
	}
	if got := fmt.Sprintf("%s: %s, parked %t, in the DLQ %t", strings.Join(got, " "), job.State, job.Parked, inDLQ); got != want {
		t.Errorf("parcel %d: %s\nwant %s\n%+v", parcel, got, want, job)
	}
}

func parcels() handler.Config[int] {
	return handler.Config[int]{Key: func(n int) string { return fmt.Sprint(n) }, Logger: slog.New(slog.DiscardHandler)}
}

func TestNoCrashLosesAParkedJob(t *testing.T) {
	for _, parcel := range []int{1, 7} {
		t.Run(fmt.Sprint("parcel ", parcel), func(t *testing.T) {
			CrashEverywhere(t, func(t *testing.T, opts Options) {
				h := newHarbour(0)
				opts.Clock = true
				stack := New(t, h.run, parcels(), opts)
				stack.Send(parcel)
				stack.Drain()
				h.check(t, stack, parcel)
				if opts.crashes.at == "" && stack.Calls().Sends == 0 {
					t.Error("the job was never parked")
				}
			})
		})
	}
}

func TestNoCrashLosesAJobInALine(t *testing.T) {
	CrashEverywhere(t, func(t *testing.T, opts Options) {
		runs, cfg := 0, parcels()
		cfg.Gate = func(int) handler.Gate { return handler.Gate{Name: "harbour"}.For("north") }
		opts.Clock = true
		stack := New(t, func(context.Context, int) error { runs++; return nil }, cfg, opts)
		stack.Pause("harbour", "north")
		stack.Send(1)
		stack.Run(5 * time.Minute)
		if job := stack.Job("1"); runs > 0 || opts.crashes.at == "" && !job.Parked {
			t.Errorf("%d runs during the pause, and %+v", runs, job)
		}
		stack.Resume("harbour", "north")
		stack.Drain()
		if job := stack.Job("1"); job.State != "succeeded" || len(stack.DeadLetters()) > 0 {
			t.Errorf("got %+v", job)
		}
	})
}

func TestNoFaultLosesAParkedJob(t *testing.T) {
	const count = 20
	for name, opts := range map[string]Options{
		"duplicates and overlapping ticks": {Faults: Faults{Duplicates: 0.5}},
		"throttles and missing ticks":      {Faults: Faults{Throttles: 0.3}},
		"lost replies":                     {Faults: Faults{LostReplies: 0.2}},
		"errors":                           {Faults: Faults{StoreErrors: 0.05, QueueErrors: 0.1}},
		"a lagging index":                  {IndexLag: 20 * time.Minute},
		"all of them, and crashes": {IndexLag: 3 * time.Minute, Faults: Faults{
			Duplicates: 0.2, Throttles: 0.1, LostReplies: 0.05, StoreErrors: 0.02, QueueErrors: 0.05, Crashes: 0.002,
		}},
	} {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(name, ", seed ", seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					h, cfg := newHarbour(40*time.Minute), parcels()
					cfg.Retry.Classes = map[retry.Class]retry.Budget{retry.Crash: {MaxAttempts: 10}}
					opts.Seed, opts.Clock, opts.Environments, opts.BatchSize = seed, true, 3, 4
					stack := New(t, h.run, cfg, opts)
					for parcel := range count {
						stack.Send(parcel)
					}
					stack.Drain()
					for parcel := range count {
						h.check(t, stack, parcel)
					}
					if sends := stack.Calls().Sends; sends < count {
						t.Errorf("only %d wakes were sent", sends)
					}
				})
			})
		}
	}
}

func TestALongPostponementIsOnTime(t *testing.T) {
	for seed, wait := range []time.Duration{301 * time.Second, 17*time.Minute + 1234*time.Millisecond, 13*time.Hour + 59*time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var calls []time.Time
			stack := New(t, func(context.Context, int) error {
				if calls = append(calls, time.Now()); len(calls) == 1 {
					return retry.Postpone(wait)
				}
				return nil
			}, parcels(), Options{Clock: true, Seed: uint64(seed), IndexLag: 10 * time.Second, Retention: time.Hour})
			stack.Send(1)
			stack.Drain()
			if late := calls[1].Sub(calls[0]) - wait; late < 0 || late > 5*time.Second || stack.Calls().Receives != 2 {
				t.Errorf("a wait of %v ended %v late, with %+v", wait, late, stack.Calls())
			}
		})
	}
}

func TestFewReceivesDoNotLimitAttempts(t *testing.T) {
	for _, receives := range []int{1, 2, 5} {
		synctest.Test(t, func(t *testing.T) {
			runs := 0
			stack := New(t, func(context.Context, int) error { runs++; return errors.New("down") }, parcels(), Options{Clock: true, MaxReceiveCount: receives})
			stack.Send(1)
			stack.Drain()
			if letters := stack.DeadLetters(); runs != 10 || len(letters) != 1 || letters[0].Job.Reason != "exhausted" {
				t.Errorf("maxReceiveCount %d: %d runs, and %+v", receives, runs, letters)
			}
		})
	}
}

func TestAJobAtAnOpenBreakerDiesAfterMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 30
		down, cfg := true, parcels()
		cfg.Gate, cfg.MaxWait = func(int) handler.Gate { return handler.Gate{Name: "harbour"} }, 3*time.Hour
		stack := New(t, func(context.Context, int) error {
			if down {
				return errors.New("closed")
			}
			return nil
		}, cfg, Options{Clock: true})
		for parcel := range count {
			stack.Send(parcel)
		}
		stack.Run(cfg.MaxWait - time.Minute)
		if letters := stack.DeadLetters(); len(letters) > 0 {
			t.Errorf("dead before their time: %+v", letters)
		}
		stack.Run(30 * time.Minute)
		letters := stack.DeadLetters()
		for _, letter := range letters {
			if letter.Job.Reason != "waited_too_long" || !strings.Contains(letter.Job.Error, "at the gate harbour") {
				t.Errorf("got %+v", letter)
			}
		}
		if len(letters) != count {
			t.Errorf("%d are dead, want %d", len(letters), count)
		}

		down = false
		stack.Redrive()
		stack.Drain()
		for parcel := range count {
			if job := stack.Job(fmt.Sprint(parcel)); job.State != "succeeded" {
				t.Errorf("after the redrive, parcel %d is %+v", parcel, job)
			}
		}
	})
}

func TestAWakeKeepsAllButItsLineage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const trace = "Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=1"
		var seen []string
		stack := New(t, func(ctx context.Context, _ int) error {
			m := handler.JobFrom(ctx).Message
			a := m.MessageAttributes
			seen = append(seen, fmt.Sprintf("%q %s %d %s %s %s %x %s", m.Body, m.Attributes["MessageGroupId"], len(a),
				a["weight"].DataType, *a["weight"].StringValue, a["seal"].DataType, a["seal"].BinaryValue, m.Attributes["AWSTraceHeader"]))
			if len(seen) < 3 {
				return retry.Postpone(time.Hour)
			}
			return nil
		}, parcels(), Options{Clock: true})
		_, err := stack.sqs.SendMessage(t.Context(), &sqs.SendMessageInput{
			QueueUrl: &stack.queue.url, MessageBody: new(" 1\r\n"), MessageGroupId: new("north"),
			MessageAttributes: map[string]types.MessageAttributeValue{
				"weight": {DataType: new("Number.kg"), StringValue: new("1.5")}, "seal": {DataType: new("Binary"), BinaryValue: []byte{0, 255}},
			},
			MessageSystemAttributes: map[string]types.MessageSystemAttributeValue{
				"AWSTraceHeader": {DataType: new("String"), StringValue: new(trace + ";Lineage=15:a87bd80c:0")},
			},
		})
		stack.must(err)
		stack.Drain()
		want := `" 1\r\n" north 2 Number.kg 1.5 Binary 00ff ` + trace
		if len(seen) != 3 || seen[1] != want || seen[2] != want {
			t.Errorf("got %q\nwant twice %q", seen, want)
		}
	})
}

func TestAMessageWithNoRoomForTheWakeAttributeStaysOnTheQueue(t *testing.T) {
	for size, sends := range map[int]int{400: 1, 1000: 0} {
		synctest.Test(t, func(t *testing.T) {
			due := time.Now().Add(time.Hour)
			stack := New(t, func(context.Context, int) error {
				if time.Now().Before(due) {
					return retry.Postpone(time.Until(due))
				}
				return nil
			}, parcels(), Options{Clock: true})
			_, err := stack.sqs.SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{
				QueueUrl: &stack.queue.url, Attributes: map[string]string{"MaximumMessageSize": "1024"},
			})
			stack.must(err)
			stack.SendMessage(Message{Body: "1" + strings.Repeat(" ", size)})
			stack.Run(61 * time.Minute)
			if job := stack.Job("1"); job.State != "succeeded" || stack.Calls().Sends != sends {
				t.Errorf("%d bytes: %+v, after %+v", size, job, stack.Calls())
			}
		})
	}
}
