package memqueue

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/queueinfo"
)

// content is what a message keeps through every move.
type content struct {
	body         string
	attributes   map[string]types.MessageAttributeValue
	group, trace string
}

type message struct {
	content
	id, dedupID   string
	sequence      string // FIFO only
	source        string // the ARN of the queue that dead-lettered it
	serial        uint64 // order of arrival in this queue
	receives      int
	sent          time.Time
	firstReceived time.Time
	received      time.Time // last, from this queue
	visibleAt     time.Time

	place         *timeline // hidden, ready or nil
	slot, ageSlot int
	prev, next    *message // in its FIFO group
}

// enqueue adds a new message to q.
func (s *Server) enqueue(q *queue, c content, dedupID string, delay time.Duration, now time.Time) *message {
	m := &message{content: c, id: s.newID(), dedupID: dedupID, sent: now}
	m.serial = s.serial
	if queueinfo.IsFIFO(q.name) {
		m.sequence = fmt.Sprintf("1%019d", m.serial)
	}
	q.add(m, delay, now)
	return m
}

// export returns a copy of m with the system and message attributes named.
func (m *message) export(system, user []string) types.Message {
	out := types.Message{
		MessageId: aws.String(m.id),
		Body:      aws.String(m.body),
		MD5OfBody: digest([]byte(m.body)),
		Attributes: map[string]string{
			"SenderId":                         Account,
			"SentTimestamp":                    millis(m.sent),
			"ApproximateFirstReceiveTimestamp": millis(m.firstReceived),
			"ApproximateReceiveCount":          strconv.Itoa(m.receives),
			"MessageGroupId":                   m.group,
			"MessageDeduplicationId":           m.dedupID,
			"SequenceNumber":                   m.sequence,
			"AWSTraceHeader":                   m.trace,
			"DeadLetterQueueSourceArn":         m.source,
		},
	}
	maps.DeleteFunc(out.Attributes, func(name, value string) bool { return value == "" || !wanted(system, name) })
	for name, value := range m.attributes {
		if !wanted(user, name) {
			continue
		}
		if out.MessageAttributes == nil {
			out.MessageAttributes = map[string]types.MessageAttributeValue{}
		}
		out.MessageAttributes[name] = cloneAttribute(value)
	}
	out.MD5OfMessageAttributes = attributesDigest(out.MessageAttributes)
	return out
}

// wanted reports whether name is listed, or matched by "All", ".*" or "prefix.*".
func wanted(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool {
		prefix, wild := strings.CutSuffix(p, ".*")
		return p == "All" || p == name || wild && strings.HasPrefix(name, prefix)
	})
}

func cloneAttribute(v types.MessageAttributeValue) types.MessageAttributeValue {
	out := types.MessageAttributeValue{DataType: aws.String(*v.DataType)}
	if isBinary(v) {
		out.BinaryValue = slices.Clone(v.BinaryValue)
	} else {
		out.StringValue = aws.String(*v.StringValue)
	}
	return out
}

func isBinary(v types.MessageAttributeValue) bool {
	return strings.HasPrefix(aws.ToString(v.DataType), "Binary")
}

func millis(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(t.UnixMilli(), 10)
}

func digest(b []byte) *string {
	sum := md5.Sum(b)
	return aws.String(hex.EncodeToString(sum[:]))
}

// attributesDigest follows "Calculating the MD5 message digest for message
// attributes" in the SQS developer guide.
func attributesDigest(attributes map[string]types.MessageAttributeValue) *string {
	if len(attributes) == 0 {
		return nil
	}
	var b []byte
	field := func(s string) { b = append(binary.BigEndian.AppendUint32(b, uint32(len(s))), s...) }
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		v := attributes[name]
		field(name)
		field(*v.DataType)
		if isBinary(v) {
			b = append(b, 2)
			field(string(v.BinaryValue))
		} else {
			b = append(b, 1)
			field(*v.StringValue)
		}
	}
	return digest(b)
}
