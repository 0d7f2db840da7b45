package mapping_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqskit/sqskit/internal/sim/mapping"
	"github.com/sqskit/sqskit/internal/sim/memqueue"
)

type fixture struct {
	*testing.T
	mapping.Mapping
	queues *memqueue.Server
}

// setup maps a queue to a function whose response has $1 for the first message's id.
func setup(t *testing.T, name, response string, failure error) *fixture {
	s, fifo := memqueue.New(1), fmt.Sprint(strings.HasSuffix(name, ".fifo"))
	if _, err := s.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: map[string]string{"FifoQueue": fifo, "ContentBasedDeduplication": fifo}}); err != nil {
		t.Fatal(err)
	}
	return &fixture{t, mapping.Mapping{
		Client: s, QueueURL: name, QueueARN: "arn:aws:sqs:eu-north-1:000000000000:" + name, ReportFailures: true,
		Invoke: func(_ context.Context, e events.SQSEvent) ([]byte, error) {
			return []byte(strings.ReplaceAll(response, "$1", e.Records[0].MessageId)), failure
		},
	}, s}
}

func (f *fixture) send(n, size int) {
	for i := range n {
		body := fmt.Sprint(i) + strings.Repeat("<", size)
		if _, err := f.queues.SendMessage(f.Context(), &sqs.SendMessageInput{QueueUrl: &f.QueueURL, MessageBody: &body, MessageGroupId: aws.String("a")}); err != nil {
			f.Error(err)
		}
	}
}

// expect polls once, and checks the sizes of the invocations and of the queue afterwards.
func (f *fixture) expect(left int, sizes ...int) []mapping.Invocation {
	f.Helper()
	done, err := f.Poll(f.Context(), mapping.MaxWait)
	var got []int
	for _, inv := range done {
		got = append(got, len(inv.Records))
	}
	if n := len(f.queues.Peek(f.QueueURL)); err != nil || n != left || !slices.Equal(got, sizes) {
		f.Fatalf("invoked with %v and left %d (error %v), want %v and %d", got, n, err, sizes, left)
	}
	return done
}

const failFirst = `{"batchItemFailures":[{"itemIdentifier":"$1"}]}`

func TestResponses(t *testing.T) {
	for response, left := range map[string]int{
		``:                           0,
		`null`:                       0,
		`{}`:                         0,
		`{"batchItemFailures":null}`: 0,
		`{"batchItemFailures":[]}`:   0,
		failFirst:                    1,
		`{"batchItemFailures":`:      3,
		`{"batchItemFailures":"$1"}`: 3,
		`{"batchItemFailures":[{"itemIdentifier":""}]}`:      3,
		`{"batchItemFailures":[{"itemIdentifier":null}]}`:    3,
		`{"batchItemFailures":[{"ItemIdentifier":"$1"}]}`:    3,
		`{"batchItemFailures":[{"itemIdentifier":"other"}]}`: 3,
	} {
		t.Run(response, func(t *testing.T) {
			f := setup(t, "jobs", response, nil)
			f.send(3, 0)
			inv := f.expect(left, 3)[0]
			if len(inv.Failed) != left || (inv.Err != nil) != (left == 3) {
				t.Errorf("failed %v with error %v", inv.Failed, inv.Err)
			}
			if r := inv.Records[0]; r.EventSource != "aws:sqs" || r.AWSRegion != "eu-north-1" || r.Attributes["ApproximateReceiveCount"] != "1" {
				t.Errorf("record = %+v", r)
			}
		})
	}
}

func TestWithoutReportingOnlyAnErrorKeepsMessages(t *testing.T) {
	for left, failure := range map[int]error{0: nil, 3: errors.New("crashed")} {
		f := setup(t, "jobs", failFirst, failure)
		f.ReportFailures = false
		f.send(3, 0)
		f.expect(left, 3)
	}
}

func TestWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setup(t, "jobs", "", nil)
		f.BatchSize, f.Window = 25, 5*time.Second
		f.expect(0)

		start := time.Now()
		f.send(27, 0)
		f.expect(2, 25)
		time.AfterFunc(2*time.Second, func() { f.send(1, 0) })
		f.expect(0, 3)
		if waited := time.Since(start); waited != f.Window {
			t.Errorf("a full and a short batch took %v, want one window", waited)
		}
	})
}

func TestPayloadLimit(t *testing.T) {
	f := setup(t, "jobs", failFirst, nil)
	f.send(7, memqueue.MaxSize-1)
	f.expect(2, 5, 2)

	f = setup(t, "jobs.fifo", failFirst, nil)
	f.send(7, memqueue.MaxSize-1)
	f.expect(3, 5) // the last two may not overtake the failure
}
