package msgfile

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// eventRecords tells a Lambda SQS event from a body that has Records of its
// own, as an S3 notification does.
func eventRecords(raw json.RawMessage) ([]json.RawMessage, bool) {
	var fields map[string]json.RawMessage
	var records []json.RawMessage
	if json.Unmarshal(raw, &fields) != nil || json.Unmarshal(fields["Records"], &records) != nil {
		return nil, false
	}
	return records, len(records) == 0 && len(fields) == 1 || slices.ContainsFunc(records, fromSQS)
}

// fromSQS also accepts a record that was written by hand, with only a body.
func fromSQS(raw json.RawMessage) bool {
	var r struct {
		EventSource string
		Body        json.RawMessage
	}
	return json.Unmarshal(raw, &r) == nil && (r.EventSource == "aws:sqs" || r.EventSource == "" && r.Body != nil)
}

// fromRecord keeps what a sender can set: body, attributes, group and trace.
func fromRecord(raw json.RawMessage) (Message, error) {
	var r struct {
		Body              json.RawMessage
		Attributes        struct{ MessageGroupID, AWSTraceHeader string }
		MessageAttributes map[string]events.SQSMessageAttribute
	}
	if err := json.Unmarshal(raw, &r); err != nil {
		return Message{}, err
	}
	if r.Body == nil || r.Body[0] == 'n' {
		return Message{}, errors.New("it has no body")
	}
	m := Message{MessageBody: new(plain(r.Body))}
	if group := r.Attributes.MessageGroupID; group != "" {
		m.MessageGroupId = &group
	}
	if trace := r.Attributes.AWSTraceHeader; trace != "" {
		m.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{
			"AWSTraceHeader": {DataType: new("String"), StringValue: &trace},
		}
	}
	for name, a := range r.MessageAttributes {
		if m.MessageAttributes == nil {
			m.MessageAttributes = map[string]types.MessageAttributeValue{}
		}
		m.MessageAttributes[name] = types.MessageAttributeValue{DataType: &a.DataType, StringValue: a.StringValue, BinaryValue: a.BinaryValue}
	}
	return m, nil
}
