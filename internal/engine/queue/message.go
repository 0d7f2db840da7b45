package queue

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// A Message is one SQS record with its attributes parsed.
type Message struct {
	Raw      events.SQSMessage
	Queue    *Queue
	Receives int
	Sent     time.Time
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
func (m Message) Wake() record.Wake {
	if text := m.Raw.MessageAttributes[record.WakeAttribute].StringValue; text != nil {
		return record.ParseWake(*text)
	}
	return record.Wake{}
}

// content returns what a copy of the message must keep, without one attribute.
func (m Message) content(without string) record.Parked {
	p := record.Parked{Queue: m.Queue.ARN, Body: m.Raw.Body, Group: m.Group(), Trace: m.Raw.Attributes["AWSTraceHeader"]}
	for name, a := range m.Raw.MessageAttributes {
		if name == without {
			continue
		}
		if p.Attributes == nil {
			p.Attributes = map[string]record.Attribute{}
		}
		p.Attributes[name] = record.Attribute{Type: a.DataType, String: a.StringValue, Binary: a.BinaryValue}
	}
	return p
}

// Parkable returns the message as a record keeps it, or nil if it could not be
// sent back: that would break a FIFO group's order, and needs one more attribute.
func (m Message) Parkable() *record.Parked {
	if p := m.content(record.WakeAttribute); !m.Queue.FIFO && len(p.Attributes) < maxAttributes {
		return &p
	}
	return nil
}
