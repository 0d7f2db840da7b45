package handler

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"
)

// A message is one SQS record with its attributes parsed.
type message struct {
	raw      events.SQSMessage
	queue    *queue
	receives int
	sent     time.Time
}

func newMessage(raw events.SQSMessage, q *queue) message {
	m := message{raw: raw, queue: q, receives: 1, sent: time.Now()}
	if n, err := strconv.Atoi(raw.Attributes["ApproximateReceiveCount"]); err == nil {
		m.receives = n
	}
	if ms, err := strconv.ParseInt(raw.Attributes["SentTimestamp"], 10, 64); err == nil {
		m.sent = time.UnixMilli(ms)
	}
	return m
}

// group is the message's FIFO group or, on a standard queue, its tenant.
func (m message) group() string { return m.raw.Attributes["MessageGroupId"] }

// random returns a number in [0, 1) for jitter. A receipt handle is new on
// every receive, so it serves as the seed, and a seeded queue repeats a run.
func (m message) random() float64 {
	sum := sha256.Sum256([]byte(m.raw.MessageId + m.raw.ReceiptHandle + strconv.Itoa(m.receives)))
	return float64(binary.BigEndian.Uint64(sum[:])>>11) / (1 << 53)
}
