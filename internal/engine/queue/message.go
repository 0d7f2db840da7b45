package queue

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// maxWakeSize bounds the wake's attribute, with its name and type.
const maxWakeSize = 320

// A Message is one SQS record with its attributes parsed.
type Message struct {
	// Raw lacks the wake's attribute. A function that passed that on would make
	// another job's message pass for a copy of its own.
	Raw      events.SQSMessage
	Queue    *Queue
	Receives int
	Sent     time.Time

	wake record.Wake
}

// Message parses a record that came from q.
func (q *Queue) Message(raw events.SQSMessage) Message {
	m := Message{Raw: raw, Queue: q, Receives: 1, Sent: time.Now()}
	if n, err := strconv.Atoi(raw.Attributes["ApproximateReceiveCount"]); err == nil {
		m.Receives = n
	}
	if ms, err := strconv.ParseInt(raw.Attributes["SentTimestamp"], 10, 64); err == nil {
		m.Sent = time.UnixMilli(ms)
	}
	if a, ok := raw.MessageAttributes[record.WakeAttribute]; ok {
		m.wake, m.Raw.MessageAttributes = record.ParseWake(aws.ToString(a.StringValue)), maps.Clone(raw.MessageAttributes)
		delete(m.Raw.MessageAttributes, record.WakeAttribute)
	}
	return m
}

// Group is the message's FIFO group or, on a standard queue, its tenant.
func (m Message) Group() string { return m.Raw.Attributes["MessageGroupId"] }

// Random returns a number in [0, 1) for jitter. A receipt handle is new on
// every receive, so it serves as the seed, and a seeded queue repeats a run.
func (m Message) Random() float64 {
	sum := sha256.Sum256([]byte(m.Raw.MessageId + m.Raw.ReceiptHandle + strconv.Itoa(m.Receives)))
	return float64(binary.BigEndian.Uint64(sum[:])>>11) / (1 << 53)
}

// Wake returns what the message says of having been sent by the clock.
func (m Message) Wake() record.Wake { return m.wake }

// content returns what a copy of the message must keep.
func (m Message) content() record.Parked {
	p := record.Parked{Queue: m.Queue.ARN, Body: m.Raw.Body, Group: m.Group(), Trace: m.Raw.Attributes["AWSTraceHeader"]}
	for name, a := range m.Raw.MessageAttributes {
		if p.Attributes == nil {
			p.Attributes = map[string]record.Attribute{}
		}
		p.Attributes[name] = record.Attribute{Type: a.DataType, String: a.StringValue, Binary: a.BinaryValue}
	}
	return p
}

// Parkable returns the message as a record keeps it, or nil if it could not be
// sent back: that would break a FIFO group's order, and needs room for one more attribute.
func (m Message) Parkable() *record.Parked {
	room := cmp.Or(m.Queue.Settings().MaxSize, maxMessageSize) - maxWakeSize
	if p := m.content(); !m.Queue.FIFO && len(p.Attributes) < maxAttributes && p.Size() <= room {
		return &p
	}
	return nil
}
