package sam

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sqskit/sqskit/internal/queueinfo"
)

// Queue is an SQS queue.
type Queue struct {
	ID             string // the logical id
	Pos            Pos
	Name, ARN, URL string
	FIFO           bool

	Visibility Field[time.Duration]
	Retention  Field[time.Duration]
	Key        Field[QueueKey]

	DLQARN          Field[string] // "" if there is no redrive policy
	DLQ             *Queue        // nil also if the DLQ is not in the template
	MaxReceiveCount Field[int]

	// Attributes are for CreateQueue, once the DLQ exists. They hold what
	// decides how messages are delivered, so not encryption or access policies.
	Attributes Field[map[string]string]
}

// Queue returns the queue that has this logical id, name, ARN or URL, or nil.
func (t *Template) Queue(ref string) *Queue {
	return first(t.Queues, func(q *Queue) bool {
		return ref == q.ARN || ref == q.URL || ref == q.Name || ref == q.ID
	})
}

func (t *Template) readQueues() {
	for _, res := range t.OfType(typeQueue) {
		q := readQueue(res.Properties)
		q.ID, q.Name = res.path(), res.name()
		q.ARN, q.URL, q.FIFO = res.arn(), res.r.queueURL(q.Name), queueinfo.IsFIFO(q.Name)
		t.findKey(q)
		t.Queues = append(t.Queues, q)
	}
	for _, q := range t.Queues {
		q.DLQ = t.Queue(q.DLQARN.Value)
	}
}

// QueueOf describes a deployed queue from the result of GetQueueAttributes.
func QueueOf(arn string, attributes map[string]string) *Queue {
	name := queueinfo.Name(arn)
	props := Value{Pos: Pos{File: "queue " + name}, kind: mapping}
	for key, s := range attributes {
		props.keys, props.items = append(props.keys, key), append(props.items, textAt(props.Pos, s))
	}
	q := readQueue(props)
	q.ID, q.Name, q.ARN, q.FIFO = name, name, arn, queueinfo.IsFIFO(name)
	return q
}

func readQueue(props Value) *Queue {
	redrive := document(props.Get("RedrivePolicy"))
	q := &Queue{
		Pos:             props.Pos,
		Visibility:      numberField(props.Get("VisibilityTimeout"), 30*time.Second, time.Second),
		Retention:       numberField(props.Get("MessageRetentionPeriod"), 4*24*time.Hour, time.Second),
		DLQARN:          textField(redrive.Get("deadLetterTargetArn"), ""),
		MaxReceiveCount: numberField(redrive.Get("maxReceiveCount"), 10, 1),
	}
	q.Key = field(props.Get("KmsMasterKeyId"), QueueKey{}, "a KMS key", func(s string) (QueueKey, bool) { return KeyOf(s), true })

	attrs, err := map[string]string{}, cmp.Or(q.DLQARN.Err, q.MaxReceiveCount.Err)
	if q.DLQARN.Value != "" {
		attrs["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%s,"maxReceiveCount":%d}`, quote(q.DLQARN.Value), q.MaxReceiveCount.Value)
	}
	for _, key := range []string{"VisibilityTimeout", "MessageRetentionPeriod", "DelaySeconds", "MaximumMessageSize"} {
		if v := props.Get(key); v.IsSet() {
			n := numberField(v, 0, 1)
			attrs[key], err = fmt.Sprint(n.Value), cmp.Or(err, n.Err)
		}
	}
	for _, key := range []string{"FifoQueue", "ContentBasedDeduplication"} {
		on := boolField(props.Get(key), false)
		if err = cmp.Or(err, on.Err); on.Value { // SQS refuses "false" on a standard queue
			attrs[key] = "true"
		}
	}
	for _, key := range []string{"DeduplicationScope", "FifoThroughputLimit"} {
		if v := props.Get(key); v.IsSet() {
			s := textField(v, "")
			attrs[key], err = s.Value, cmp.Or(err, s.Err)
		}
	}
	q.Attributes = Field[map[string]string]{attrs, err, props.Pos}
	return q
}

// document returns v, or what it holds if it is JSON in a string.
func document(v Value) Value {
	if v.kind != scalar {
		return v
	}
	if data := []byte(v.text); json.Valid(data) {
		if doc, err := parse(v.Pos.File, data); err == nil {
			return placed(doc, v.Pos)
		}
	}
	return v.failed("a JSON document")
}

// placed puts v and all its parts at pos.
func placed(v Value, pos Pos) Value {
	v.Pos = pos
	for i, item := range v.items {
		v.items[i] = placed(item, pos)
	}
	return v
}
