package msgfile

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const traceHeader = "AWSTraceHeader"

// unwrap reads a message as Lambda or SQS writes it, and keeps what a sender
// can set: body, attributes, group, delay and trace.
func unwrap(raw json.RawMessage) (Message, error) {
	var r struct {
		Body, MessageBody       json.RawMessage
		MessageGroupID          string
		DelaySeconds            int32
		Attributes              struct{ MessageGroupID, AWSTraceHeader string }
		MessageSystemAttributes struct{ AWSTraceHeader struct{ StringValue string } }
		MessageAttributes       map[string]json.RawMessage
	}
	err := json.Unmarshal(raw, &r)
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Message{}, fmt.Errorf("%s cannot be a JSON %s", cmp.Or(bad.Field, "a message"), bad.Value)
	} else if err != nil {
		return Message{}, err
	}
	body := cmp.Or(plain(r.MessageBody), plain(r.Body))
	if body == "" {
		return Message{}, errors.New("it has no body")
	}
	m := Message{MessageBody: &body, DelaySeconds: r.DelaySeconds, MessageAttributes: map[string]types.MessageAttributeValue{}}
	if group := cmp.Or(r.MessageGroupID, r.Attributes.MessageGroupID); group != "" {
		m.MessageGroupId = &group
	}
	if trace := cmp.Or(r.MessageSystemAttributes.AWSTraceHeader.StringValue, r.Attributes.AWSTraceHeader); trace != "" {
		m.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{traceHeader: {DataType: new("String"), StringValue: &trace}}
	}
	for _, name := range slices.Sorted(maps.Keys(r.MessageAttributes)) {
		if m.MessageAttributes[name], err = attribute(r.MessageAttributes[name]); err != nil {
			return Message{}, fmt.Errorf("message attribute %.256q %w", name, err)
		}
	}
	return m, nil
}

// attribute reads only the value that the data type names. AWS's sample events
// have a placeholder in the other.
func attribute(raw json.RawMessage) (types.MessageAttributeValue, error) {
	var a struct {
		DataType                 string
		StringValue, BinaryValue json.RawMessage
	}
	if json.Unmarshal(raw, &a) != nil {
		return types.MessageAttributeValue{}, errors.New(`must be written as {"DataType": "String", "StringValue": "..."}`)
	}
	v := types.MessageAttributeValue{DataType: &a.DataType}
	if !strings.HasPrefix(a.DataType, "Binary") {
		v.StringValue = new(plain(a.StringValue))
		return v, nil
	}
	var err error
	if v.BinaryValue, err = base64.StdEncoding.DecodeString(plain(a.BinaryValue)); err != nil {
		return v, errors.New("has a binary value that is not base64")
	}
	return v, nil
}
