package handler_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/retry"
)

const repairURL = "https://sqs.us-east-1.amazonaws.com/123456789012/repair"

func attributes(n int) map[string]events.SQSMessageAttribute {
	all := map[string]events.SQSMessageAttribute{"blob": {DataType: "Binary", BinaryValue: []byte{0}}}
	for i := range n - 1 {
		all["a"+strconv.Itoa(i)] = events.SQSMessageAttribute{DataType: "Number.int", StringValue: new("1")}
	}
	return all
}

func TestOnlyPermanentFailuresGoToTheRepairQueue(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{RepairQueue: repairURL, Retry: retry.Policy{MaxAttempts: 1}}, func(_ context.Context, o order) error {
			return retry.Mark(retry.Class(o.ID), errors.New("bell\a \uffff"))
		})
		m := send("permanent")
		m.attributes = attributes(9)
		r.want("ack 0 0", m, send("transient"), send("auth"))
		r.want("ack", raw("not JSON"))
		r.wantMetric("Repairs", 1, 1)

		sent := r.sqs.sent[0]
		equal(t, "body", *sent.MessageBody, m.body)
		equal(t, "attributes", fmt.Sprintf("%d %s %x", len(sent.MessageAttributes), *sent.MessageAttributes["a0"].DataType, sent.MessageAttributes["blob"].BinaryValue), "10 Number.int 00")
		equal(t, "failure", *sent.MessageAttributes["sqskit.failure"].StringValue,
			"{\"reason\":\"rejected\",\"class\":\"permanent\",\"error\":\"bell\ufffd \ufffd\",\"source\":\""+r.arn+`","messageId":"`+m.id+`","record":"orders#job#permanent"}`)
	})
}

func TestAMessageIsAcknowledgedOnlyOnceItsCopyIsSafe(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{RepairQueue: repairURL}, always(errBad))
		r.sqs.failCalls("send")
		m := send("a")
		r.want("0", m)
		r.sqs.hook = nil
		r.want("ack", m)
		r.wantRuns("a")
	})
}

func TestAMessageThatCannotCarryItsFailureTakesTheDLQ(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{RepairQueue: repairURL}, always(retry.Mark(retry.Permanent, errors.New(strings.Repeat("é", 200)))))
		sized := func(id string, spare int) *msg {
			return raw(`{"id":"` + id + `"}` + strings.Repeat(" ", 1<<20-10-spare))
		}
		full := send("a")
		full.attributes = attributes(10)
		r.want("0 0 ack", full, sized("b", 50), sized("c", 300))
		note := *r.sqs.sent[0].MessageAttributes["sqskit.failure"].StringValue
		if len(note)+len("sqskit.failureString") > 300 || !strings.Contains(note, "é…") {
			t.Errorf("%d bytes: %s", len(note), note)
		}
	})
}

func TestAFIFOCopyKeepsItsGroupAndGetsItsOwnDeduplicationID(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{RepairQueue: repairURL + ".fifo"}, always(errBad)).fifo()
		m := send("a")
		r.follow(m, "ack ack") // as if the delete was lost
		r.want("ack", resend(m))
		id := func(i int) string { return *r.sqs.sent[i].MessageDeduplicationId }
		equal(t, "group, same id for the same copy, and for the next", fmt.Sprint(*r.sqs.sent[0].MessageGroupId, id(0) == id(1), id(0) == id(2)), "atrue false")
	})
}
