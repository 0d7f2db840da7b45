package memqueue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/queueinfo"
)

type dedupKey struct{ group, id string }

type dedupEntry struct {
	key dedupKey
	at  time.Time
}

// A receipt answers a send, and every duplicate of it.
type receipt struct{ id, sequence string }

// SendMessage adds a message. A FIFO queue accepts and drops a duplicate.
func (s *Server) SendMessage(ctx context.Context, in *sqs.SendMessageInput, _ ...func(*sqs.Options)) (*sqs.SendMessageOutput, error) {
	return onQueue(ctx, s, in.QueueUrl, func(q *queue, now time.Time) (*sqs.SendMessageOutput, error) {
		r, err := s.send(q, now, types.SendMessageBatchRequestEntry{
			MessageBody:             in.MessageBody,
			DelaySeconds:            in.DelaySeconds,
			MessageAttributes:       in.MessageAttributes,
			MessageDeduplicationId:  in.MessageDeduplicationId,
			MessageGroupId:          in.MessageGroupId,
			MessageSystemAttributes: in.MessageSystemAttributes,
		})
		if err != nil {
			return nil, err
		}
		return &sqs.SendMessageOutput{
			MessageId:              r.MessageId,
			SequenceNumber:         r.SequenceNumber,
			MD5OfMessageBody:       r.MD5OfMessageBody,
			MD5OfMessageAttributes: r.MD5OfMessageAttributes,
		}, nil
	})
}

// SendMessageBatch is SendMessage for up to ten messages and 1 MiB in all.
func (s *Server) SendMessageBatch(ctx context.Context, in *sqs.SendMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error) {
	return onQueue(ctx, s, in.QueueUrl, func(q *queue, now time.Time) (*sqs.SendMessageBatchOutput, error) {
		total := 0
		for _, e := range in.Entries {
			total += Size(e)
		}
		if total > MaxSize {
			return nil, &types.BatchRequestTooLong{Message: aws.String(fmt.Sprintf("Batch requests cannot be longer than %d bytes.", MaxSize))}
		}
		done, failed, err := eachEntry(in.Entries,
			func(e types.SendMessageBatchRequestEntry) *string { return e.Id },
			func(e types.SendMessageBatchRequestEntry) (types.SendMessageBatchResultEntry, error) {
				return s.send(q, now, e)
			})
		if err != nil {
			return nil, err
		}
		return &sqs.SendMessageBatchOutput{Successful: done, Failed: failed}, nil
	})
}

func (s *Server) send(q *queue, now time.Time, e types.SendMessageBatchRequestEntry) (types.SendMessageBatchResultEntry, error) {
	if err := cmp.Or(Check(e), q.accepts(e)); err != nil {
		return types.SendMessageBatchResultEntry{}, err
	}
	c := content{
		body:       *e.MessageBody,
		attributes: stored(e.MessageAttributes),
		group:      aws.ToString(e.MessageGroupId),
		trace:      aws.ToString(e.MessageSystemAttributes["AWSTraceHeader"].StringValue),
	}
	result := types.SendMessageBatchResultEntry{
		Id:                     e.Id,
		MD5OfMessageBody:       digest([]byte(c.body)),
		MD5OfMessageAttributes: attributesDigest(e.MessageAttributes),
	}
	delay := cmp.Or(seconds(e.DelaySeconds), q.seconds("DelaySeconds"))
	if !queueinfo.IsFIFO(q.name) {
		result.MessageId = aws.String(s.enqueue(q, c, "", delay, now).id)
		return result, nil
	}

	key := dedupKey{id: aws.ToString(e.MessageDeduplicationId)}
	if key.id == "" {
		key.id = fmt.Sprintf("%x", sha256.Sum256([]byte(c.body)))
	}
	if q.attributes["DeduplicationScope"] == "messageGroup" {
		key.group = c.group
	}
	r, duplicate := q.sent[key]
	if !duplicate {
		m := s.enqueue(q, c, key.id, delay, now)
		r = receipt{m.id, m.sequence}
		q.sent[key] = r
		q.sentKeys = append(q.sentKeys, dedupEntry{key, now})
	}
	result.MessageId, result.SequenceNumber = &r.id, &r.sequence
	return result, nil
}

// accepts applies the rules that depend on the queue.
func (q *queue) accepts(e types.SendMessageBatchRequestEntry) error {
	fifo := queueinfo.IsFIFO(q.name)
	switch limit := q.numbers["MaximumMessageSize"]; {
	case Size(e) > limit:
		return invalid(fmt.Sprintf("the message is %d bytes, and this queue takes at most %d", Size(e), limit))
	case !fifo && e.MessageDeduplicationId != nil:
		return invalid("only a FIFO queue takes a MessageDeduplicationId")
	case fifo && e.MessageGroupId == nil:
		return refusal("MissingParameter", "The request must contain the parameter MessageGroupId.")
	case fifo && e.DelaySeconds != 0:
		return invalid("a FIFO queue takes no DelaySeconds on a message")
	case fifo && e.MessageDeduplicationId == nil && q.attributes["ContentBasedDeduplication"] != "true":
		return invalid("the queue needs ContentBasedDeduplication, or the message a MessageDeduplicationId")
	}
	return nil
}
