package handler

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/queueinfo"
	"github.com/sqskit/sqskit/internal/text"
	"github.com/sqskit/sqskit/retry"
)

// https://docs.aws.amazon.com/AWSSimpleQueueService/latest/SQSDeveloperGuide/quotas-messages.html
const (
	maxAttributes  = 10
	maxMessageSize = 1 << 20 // body and attributes
)

// repairable reports whether a corrected message is all that the job needs.
func (d *delivery) repairable(r record.Record) bool {
	return d.repairQueue != "" && r.Cause.Class == retry.Permanent && len(r.Owed()) == 0 &&
		(r.Cause.Reason == record.Rejected || r.Cause.Reason == record.BadBody)
}

// sendToRepair reports whether the repair queue now holds a copy of the message.
func (d *delivery) sendToRepair(cause record.Cause) bool {
	in, err := d.repairCopy(cause)
	if err != nil {
		if d.receives == 1 {
			d.logger.WarnContext(d.settle, "too large for the repair queue, so bound for the DLQ", "messageId", d.raw.MessageId, "error", err)
		}
		return false
	}
	ctx, cancel := context.WithTimeout(d.settle, ledger.CallTimeout)
	defer cancel()
	if _, err := d.sqs.SendMessage(ctx, in); err != nil {
		d.toolkitError("send to the repair queue", err)
		return false
	}
	return true
}

func (d *delivery) repairCopy(cause record.Cause) (*sqs.SendMessageInput, error) {
	in := &sqs.SendMessageInput{QueueUrl: &d.repairQueue, MessageBody: &d.raw.Body, MessageAttributes: map[string]types.MessageAttributeValue{}}
	room := maxMessageSize - len(d.raw.Body) - len(record.RepairAttribute) - len("String")
	for name, a := range d.raw.MessageAttributes {
		if name == record.RepairAttribute {
			continue
		}
		in.MessageAttributes[name] = types.MessageAttributeValue{DataType: &a.DataType, StringValue: a.StringValue, BinaryValue: a.BinaryValue}
		if room -= len(name) + len(a.DataType) + len(a.BinaryValue); a.StringValue != nil {
			room -= len(*a.StringValue)
		}
	}
	if len(in.MessageAttributes) >= maxAttributes {
		return nil, fmt.Errorf("it has %d attributes, and its failure needs one", maxAttributes)
	}

	// The error text is the only part that can give way.
	note := record.Repair{Cause: cause, Source: d.raw.EventSourceARN, MessageID: d.raw.MessageId, Record: d.id}
	data, _ := json.Marshal(note) // strings always encode
	if over := len(data) - room; over > 0 {
		note.Error = text.Clip(note.Error, len(note.Error)-over)
		data, _ = json.Marshal(note)
	}
	if len(data) > room {
		return nil, fmt.Errorf("with its failure it would pass %d bytes", maxMessageSize)
	}
	in.MessageAttributes[record.RepairAttribute] = types.MessageAttributeValue{DataType: new("String"), StringValue: new(string(data))}

	if trace := d.raw.Attributes["AWSTraceHeader"]; trace != "" {
		in.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{"AWSTraceHeader": {DataType: new("String"), StringValue: &trace}}
	}
	if group := d.group(); group != "" {
		in.MessageGroupId = &group
	}
	if queueinfo.IsFIFO(d.repairQueue) {
		// The same for a second try at this copy, and for nothing else.
		dedup := record.Digest([]byte(d.raw.MessageId + "#" + strconv.Itoa(d.entry.Value.Run)))
		in.MessageGroupId, in.MessageDeduplicationId = new(cmp.Or(d.group(), dedup)), &dedup
	}
	return in, nil
}
