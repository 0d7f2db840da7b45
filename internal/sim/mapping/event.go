package mapping

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// maxPayload is Lambda's limit on an event, metadata included:
// https://docs.aws.amazon.com/lambda/latest/dg/gettingstarted-limits.html
const maxPayload = 6 << 20

// Record returns a message as Lambda presents it to a function.
func Record(m types.Message, queueARN string) events.SQSMessage {
	source, _ := arn.Parse(queueARN) // a bad ARN has no region
	r := events.SQSMessage{
		MessageId:              aws.ToString(m.MessageId),
		ReceiptHandle:          aws.ToString(m.ReceiptHandle),
		Body:                   aws.ToString(m.Body),
		Md5OfBody:              aws.ToString(m.MD5OfBody),
		Md5OfMessageAttributes: aws.ToString(m.MD5OfMessageAttributes),
		Attributes:             m.Attributes,
		MessageAttributes:      map[string]events.SQSMessageAttribute{},
		EventSourceARN:         queueARN,
		EventSource:            "aws:sqs",
		AWSRegion:              source.Region,
	}
	for name, v := range m.MessageAttributes {
		r.MessageAttributes[name] = events.SQSMessageAttribute{
			DataType: aws.ToString(v.DataType), StringValue: v.StringValue, BinaryValue: v.BinaryValue,
			StringListValues: []string{}, BinaryListValues: [][]byte{},
		}
	}
	return r
}

// Payload returns an event as Lambda sends it.
func Payload(event events.SQSEvent) []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(event) // strings and bytes always encode
	return b.Bytes()
}

// fitting is how many of the first records one event holds: at least one.
func fitting(records []events.SQSMessage) int {
	size := 0
	for i := range records {
		if size += len(Payload(events.SQSEvent{Records: records[i : i+1]})); size > maxPayload {
			return max(i, 1)
		}
	}
	return len(records)
}

// reported reads a partial batch response. Unlike Go's decoder, Lambda minds
// the case of keys.
func reported(response []byte, records []events.SQSMessage) (map[string]bool, error) {
	var fields map[string]json.RawMessage
	var failures []map[string]json.RawMessage
	var err error
	if len(bytes.TrimSpace(response)) > 0 {
		err = json.Unmarshal(response, &fields)
	}
	if list := fields["batchItemFailures"]; list != nil {
		err = json.Unmarshal(list, &failures)
	}
	if err != nil {
		return nil, fmt.Errorf("the response is not a batch response: %w", err)
	}
	inBatch, failed := ids(records), map[string]bool{}
	for _, f := range failures {
		var id string
		if json.Unmarshal(f["itemIdentifier"], &id) != nil || !inBatch[id] {
			return nil, fmt.Errorf("the response has the itemIdentifier %.100q, which is no message of the batch", id)
		}
		failed[id] = true
	}
	return failed, nil
}

func ids(records []events.SQSMessage) map[string]bool {
	set := make(map[string]bool, len(records))
	for _, r := range records {
		set[r.MessageId] = true
	}
	return set
}
