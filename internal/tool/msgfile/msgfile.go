// Package msgfile reads the messages that a user wants to send.
//
// A file is JSON Lines or one JSON array. Each value is a message's body,
// except that a string stands for its text, and a Lambda SQS event for its
// records.
package msgfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sqskit/sqskit/internal/sim/memqueue"
)

const maxFile = 256 << 20

// Message is a message to send. It has no entry id and no deduplication id.
type Message = types.SendMessageBatchRequestEntry

// Read returns all of a file's messages, or the place and cause of the first
// that SQS would refuse. If groupBy is not empty, it is the dotted path of the
// field in each body that gives the message's group.
func Read(name string, r io.Reader, groupBy string) ([]Message, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFile {
		return nil, fmt.Errorf("%s: the file is over %d MiB; split it", name, maxFile>>20)
	}
	values, err := split(data)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	var all []Message
	for _, v := range values {
		messages, err := v.messages(groupBy)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %s%w", name, v.line, v.label, err)
		}
		all = append(all, messages...)
	}
	return all, nil
}

func (v value) messages(groupBy string) ([]Message, error) {
	if records, ok := eventRecords(v.json); ok {
		messages := make([]Message, len(records))
		for i, record := range records {
			m, err := fromRecord(record)
			if err == nil {
				err = finish(&m, groupBy)
			}
			if err != nil {
				return nil, fmt.Errorf("record %d: %w", i+1, err)
			}
			messages[i] = m
		}
		return messages, nil
	}
	m := Message{MessageBody: new(plain(v.json))}
	err := finish(&m, groupBy)
	return []Message{m}, err
}

// plain returns a string's text, and any other valid JSON without its spacing.
func plain(raw json.RawMessage) string {
	if raw[0] == '"' {
		var s string
		_ = json.Unmarshal(raw, &s)
		return s
	}
	var b bytes.Buffer
	_ = json.Compact(&b, raw)
	return b.String()
}

// finish gives m its group, and checks it against SQS's rules.
func finish(m *Message, groupBy string) error {
	if groupBy != "" {
		field := json.RawMessage(*m.MessageBody)
		for key := range strings.SplitSeq(groupBy, ".") {
			var fields map[string]json.RawMessage
			if json.Unmarshal(field, &fields) != nil || fields[key] == nil {
				return fmt.Errorf("the body has no field %q to group by", groupBy)
			}
			field = fields[key]
		}
		if bytes.ContainsAny(field[:1], "{[n") {
			return fmt.Errorf("the field %q must be a string or a number to group by", groupBy)
		}
		m.MessageGroupId = new(plain(field))
	}
	if fault, ok := errors.AsType[smithy.APIError](memqueue.Check(*m)); ok {
		return errors.New(fault.ErrorMessage())
	}
	return nil
}
