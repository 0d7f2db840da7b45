package memqueue_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/sim/memqueue"
	"github.com/sqskit/sqskit/internal/testing/queuetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, memqueue.New(1), nil)
}

func TestConformanceOverHTTP(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(memqueue.New(1))
	defer server.Close()
	queuetest.Run(t, sqs.New(sqs.Options{Region: memqueue.Region, BaseEndpoint: &server.URL}), nil)
}

// The rest takes too long on a real clock to be in the suite.

type queue struct {
	*testing.T
	*memqueue.Server
	name string
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// pair makes a queue that allows two receives, and its dead-letter queue. Both keep messages for a day.
func pair(t *testing.T, suffix string) (q, dlq queue) {
	s := memqueue.New(1)
	q, dlq = queue{t, s, "jobs" + suffix}, queue{t, s, "dead" + suffix}
	attributes := map[string]string{"MessageRetentionPeriod": "86400", "FifoQueue": fmt.Sprint(suffix != "")}
	must(s.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &dlq.name, Attributes: attributes}))
	attributes["RedrivePolicy"] = `{"deadLetterTargetArn":"` + dlq.name + `","maxReceiveCount":"2"}`
	must(s.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &q.name, Attributes: attributes}))
	return q, dlq
}

func (q queue) send(body string) {
	in := &sqs.SendMessageInput{QueueUrl: &q.name, MessageBody: &body}
	if strings.HasSuffix(q.name, ".fifo") {
		in.MessageGroupId, in.MessageDeduplicationId = aws.String("group"), &body
	}
	must(q.SendMessage(q.Context(), in))
}

func (q queue) receive(wait int32) []types.Message {
	return must(q.ReceiveMessage(q.Context(), &sqs.ReceiveMessageInput{QueueUrl: &q.name, MaxNumberOfMessages: 10, WaitTimeSeconds: wait})).Messages
}

func (q queue) hide(m types.Message, seconds int32) error {
	_, err := q.ChangeMessageVisibility(q.Context(), &sqs.ChangeMessageVisibilityInput{QueueUrl: &q.name, ReceiptHandle: m.ReceiptHandle, VisibilityTimeout: seconds})
	return err
}

// exhaust receives until all of q is in its dead-letter queue.
func (q queue) exhaust() {
	for len(q.Peek(q.name)) > 0 {
		q.receive(20)
	}
}

func TestLongPollWakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _ := pair(t, "")
		start := time.Now()
		poll := func(messages int, at time.Duration) {
			t.Helper()
			if got := q.receive(20); len(got) != messages || time.Since(start) != at {
				t.Fatalf("got %d messages at %v, want %d at %v", len(got), time.Since(start), messages, at)
			}
		}
		time.AfterFunc(3*time.Second, func() { q.send("a") })
		poll(1, 3*time.Second)
		poll(0, 23*time.Second)
		poll(1, 33*time.Second) // the visibility timeout

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := q.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &q.name, WaitTimeSeconds: 20}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v, want the context's", err)
		}
	})
}

func TestRetentionRestartsInFIFODeadLetterQueueOnly(t *testing.T) {
	for suffix, want := range map[string]int{"": 0, ".fifo": 1} {
		synctest.Test(t, func(t *testing.T) {
			q, dlq := pair(t, suffix)
			q.send("a")
			time.Sleep(23 * time.Hour)
			q.exhaust()
			if n := len(dlq.Peek(dlq.name)); n != 1 {
				t.Fatalf("%s holds %d messages, want 1", dlq.name, n)
			}
			time.Sleep(time.Hour)
			if n := len(dlq.Peek(dlq.name)); n != want {
				t.Errorf("%s holds %d messages a day after the send, want %d", dlq.name, n, want)
			}
		})
	}
}

func TestTwelveHoursCountFromEachReceive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _ := pair(t, "")
		q.send("a")
		for range 2 {
			m := q.receive(0)[0]
			if err := q.hide(m, 11*3600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(10 * time.Hour)
			if q.hide(m, 2*3600+1) == nil {
				t.Fatal("hid a message past 12 hours")
			}
			time.Sleep(time.Hour)
		}
	})
}

func TestDeduplicationLastsFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _ := pair(t, ".fifo")
		for _, want := range []int{1, 1, 2} {
			q.send("a")
			if n := len(q.Peek(q.name)); n != want {
				t.Fatalf("%d messages, want %d", n, want)
			}
			time.Sleep(150 * time.Second)
		}
	})
}

func TestRedriveKeepsRateAndOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, dlq := pair(t, ".fifo")
		for i := range 3 {
			q.send(fmt.Sprint(i))
		}
		q.exhaust()
		start := time.Now()
		must(q.StartMessageMoveTask(t.Context(), &sqs.StartMessageMoveTaskInput{SourceArn: &dlq.name, MaxNumberOfMessagesPerSecond: aws.Int32(2)}))
		for i := range 3 {
			sent := q.Peek(q.name)
			m := q.receive(20)[0]
			if *m.Body != fmt.Sprint(i) || time.Since(start) != time.Duration(i)*500*time.Millisecond {
				t.Errorf("move %d was of %s, at %v", i, *m.Body, time.Since(start))
			}
			if i == 0 && sent[0].Attributes["SentTimestamp"] != fmt.Sprint(start.UnixMilli()) {
				t.Errorf("SentTimestamp = %s, want the time of the move", sent[0].Attributes["SentTimestamp"])
			}
			must(q.DeleteMessage(t.Context(), &sqs.DeleteMessageInput{QueueUrl: &q.name, ReceiptHandle: m.ReceiptHandle}))
		}
	})
}

func TestSeedFixesHandles(t *testing.T) {
	run := func() (handles []string) {
		q, _ := pair(t, "")
		q.send("a")
		q.send("a")
		for _, m := range q.receive(0) {
			handles = append(handles, *m.ReceiptHandle)
		}
		return handles
	}
	if a, b := run(), run(); !slices.Equal(a, b) || a[0] == a[1] {
		t.Errorf("two runs gave %q and %q", a, b)
	}
}

func BenchmarkReceiveWith100000InFlight(b *testing.B) {
	s, name := memqueue.New(1), aws.String("jobs")
	must(s.CreateQueue(b.Context(), &sqs.CreateQueueInput{QueueName: name}))
	next := func() *string {
		must(s.SendMessage(b.Context(), &sqs.SendMessageInput{QueueUrl: name, MessageBody: name}))
		return must(s.ReceiveMessage(b.Context(), &sqs.ReceiveMessageInput{QueueUrl: name, VisibilityTimeout: 3600})).Messages[0].ReceiptHandle
	}
	for range 100_000 {
		next()
	}
	for b.Loop() {
		must(s.DeleteMessage(b.Context(), &sqs.DeleteMessageInput{QueueUrl: name, ReceiptHandle: next()}))
	}
}
