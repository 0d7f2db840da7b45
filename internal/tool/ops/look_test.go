package ops

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqskit/sqskit/internal/tool/msgfile"
)

func badOrders(n int) (orders []string) {
	for i := range n {
		orders = append(orders, fmt.Sprintf("a%d:zip", 10+i))
	}
	return orders
}

func TestLookGivesEveryLetterItsReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, setup{repair: true})
		w.bury("a:zip", "b:down", "b:down", "!oops", "c")
		w.bury("c:other")
		must(w.server.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &w.dlq, MessageBody: new("put here")}))
		var got []string
		for _, l := range w.letters() {
			got = append(got, l.Queue+" "+l.Cause()+" "+l.Source)
		}
		slices.Sort(got)
		want := []string{"dead conflict orders", "dead exhausted orders", "dead exhausted orders", "dead unknown orders", "repair bad_body orders", "repair rejected orders"}
		if !slices.Equal(got, want) || w.hidden() != "0" {
			t.Errorf("got %q with %s hidden; want %q", got, w.hidden(), want)
		}
	})
}

func TestLookSaysHowManyAreUnseen(t *testing.T) {
	// A look changes which group comes first, and so how much of group a fits
	// in its one receive. Each look therefore has a queue of its own.
	filled := func(t *testing.T) *world {
		t.Helper()
		w := newWorld(t, setup{fifo: true})
		w.bury(badOrders(13)...)
		w.bury("b1:zip")
		return w
	}
	for limit, unseen := range map[int]int{MaxLook: 3, 4: 10} {
		synctest.Test(t, func(t *testing.T) {
			w := filled(t)
			look := must(w.Look(t.Context(), Selection{}, limit))
			if len(look.Letters) != 14-unseen || look.Queues[0].Unseen != unseen || w.hidden() != "0" {
				t.Errorf("limit %d: %d letters, %+v, %s hidden", limit, len(look.Letters), look.Queues, w.hidden())
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		if _, err := filled(t).Letter(t.Context(), MaxLook, "x"); !errors.Is(err, ErrNoLetter) || !strings.Contains(err.Error(), "3 in dead.fifo are unseen") {
			t.Errorf("got %v", err)
		}
	})
}

func TestInterruptedLookReleases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, setup{})
		w.bury(badOrders(25)...)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		w.SQS = spy{SQS: w.server, before: on("receive", func() error { cancel(); return nil })}
		if _, err := w.Look(ctx, Selection{}, MaxLook); !errors.Is(err, context.Canceled) || w.hidden() != "0" {
			t.Errorf("got %v, with %s hidden", err, w.hidden())
		}

		w.SQS = spy{SQS: w.server, before: on("release", func() error { return errors.New("denied") })}
		if _, err := w.Look(t.Context(), Selection{}, MaxLook); err == nil || !strings.Contains(err.Error(), "25 messages were not released") {
			t.Errorf("got %v", err)
		}
	})
}

func TestLookRefusesAQueueThatWouldPassItsMessagesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, setup{})
		must(w.server.SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: &w.dlq, Attributes: map[string]string{
			"RedrivePolicy": `{"deadLetterTargetArn":"repair","maxReceiveCount":1}`,
		}}))
		w.Queues = nil
		if err := w.addNamed(t.Context(), []string{"dead"}, nil); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Look(t.Context(), Selection{}, 1); err == nil || !strings.Contains(err.Error(), "could move them to repair") {
			t.Errorf("got %v", err)
		}
	})
}

func TestExportReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, setup{fifo: true, repair: true})
		bodies := []string{"a <text>\r\n", `a{"n": 9007199254740993}`}
		w.bury("!"+bodies[0], "!"+bodies[1])
		file := must(json.Marshal(must(must(w.Look(t.Context(), Selection{}, MaxLook)).Event())))
		messages := must(msgfile.Read("export", bytes.NewReader(file), ""))
		if !slices.EqualFunc(messages, bodies, func(m msgfile.Message, body string) bool {
			return *m.MessageBody == body && *m.MessageGroupId == "a" && len(m.MessageAttributes) == 1 && bytes.Equal(m.MessageAttributes["tag"].BinaryValue, []byte{0, 255})
		}) || !bytes.Contains(file, []byte(`"receiptHandle":""`)) {
			t.Errorf("got %s", file)
		}
	})
	if _, err := (Look{Letters: []Letter{{Source: "a"}, {Source: "b"}}}).Event(); err == nil {
		t.Error("the messages of two functions were exported as one event")
	}
}
