package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/queueinfo"
)

// https://docs.aws.amazon.com/AWSSimpleQueueService/latest/SQSDeveloperGuide/quotas-messages.html
const (
	perCall = 10
	maxHeld = 100_000 // SQS allows about 120,000 in flight
	maxHold = 11 * time.Hour
	maxRate = 500
)

// A Coverage is how much of a queue a pass saw.
type Coverage struct {
	Depth
	Seen   int `json:"seen"`
	Unseen int `json:"unseen"`
}

// Note says why some messages are unseen.
func (c Coverage) Note() string {
	why := "past the limit, or held by someone else"
	if c.FIFO() {
		why = "behind the front of their FIFO group, " + why
	}
	return fmt.Sprintf("About %d more in %s are unseen: %s.", c.Unseen, c.Name, why)
}

// A pass goes through a queue once. SQS has no way to look without receiving,
// so it keeps each message hidden until the end, and then releases it.
type pass struct {
	Depth
	each  time.Duration // the most that one message should take
	limit int
	// visit reports whether it deleted the message. It is not interrupted.
	visit func(context.Context, types.Message) (deleted bool, err error)
	done  func() bool
}

func (s *Site) run(ctx context.Context, p pass) (c Coverage, err error) {
	c.Depth = p.Depth
	// An abandoned call could hide messages that nobody then releases, so a
	// pass stops only between calls.
	steady := context.WithoutCancel(ctx)
	held := map[string]string{} // receipt handles by message id
	defer func() {
		c.Unseen = max(c.Messages-c.Seen, 0)
		err = errors.Join(err, s.release(steady, p.Queue, held))
	}()

	// If the process is killed, its messages come back after this long.
	hold := min(time.Minute+time.Duration(min(p.Messages, p.limit))*p.each, maxHold)
	end := time.Now().Add(hold - 15*time.Second)
	for empty := 0; c.Seen < p.limit && len(held) < maxHeld && !p.done() && ctx.Err() == nil; {
		if time.Now().After(end) {
			return c, fmt.Errorf("queue %s: ran out of time after %d messages; run it again for the rest", p.Name, c.Seen)
		}
		out, err := s.SQS.ReceiveMessage(steady, &sqs.ReceiveMessageInput{
			QueueUrl: &p.url, MaxNumberOfMessages: int32(min(perCall, p.limit-c.Seen)),
			VisibilityTimeout: int32(hold / time.Second), WaitTimeSeconds: 1,
			MessageAttributeNames:       []string{"All"},
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
		})
		if err != nil {
			return c, fmt.Errorf("queue %s: %w", p.Name, err)
		}
		if len(out.Messages) == 0 { // so short a poll can miss some, so it is repeated if SQS counts more
			if empty++; empty == 2 || c.Seen >= p.Messages {
				break
			}
			continue
		}
		empty = 0
		for _, m := range holdNew(held, out.Messages) {
			if ctx.Err() != nil {
				break
			}
			c.Seen++
			deleted, err := p.visit(steady, m)
			if err != nil {
				return c, err
			}
			if deleted {
				delete(held, *m.MessageId)
			}
		}
		s.progress("%s: %d of about %d messages", p.Name, c.Seen, p.Messages)
	}
	return c, context.Cause(ctx)
}

// holdNew notes each message's latest handle, and returns those not held before.
func holdNew(held map[string]string, messages []types.Message) []types.Message {
	return slices.DeleteFunc(messages, func(m types.Message) bool {
		_, again := held[*m.MessageId]
		held[*m.MessageId] = *m.ReceiptHandle
		return again
	})
}

func (s *Site) release(ctx context.Context, q Queue, held map[string]string) error {
	var cause error
	released := 0
	for handles := range slices.Chunk(slices.Collect(maps.Values(held)), perCall) {
		in := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &q.url}
		for i, handle := range handles {
			in.Entries = append(in.Entries, types.ChangeMessageVisibilityBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: &handle})
		}
		out, err := s.SQS.ChangeMessageVisibilityBatch(ctx, in)
		if err != nil {
			cause = err
			break
		}
		for _, f := range out.Failed {
			cause = fmt.Errorf("%s: %s", aws.ToString(f.Code), aws.ToString(f.Message))
		}
		released += len(out.Successful)
		s.progress("%s: released %d of %d messages", q.Name, released, len(held))
	}
	if cause != nil {
		return fmt.Errorf("queue %s: %d messages were not released, and come back by themselves later: %w", q.Name, len(held)-released, cause)
	}
	return nil
}

// letterQueues returns the DLQs and repair queues, the fullest first.
func (s *Site) letterQueues(ctx context.Context) ([]Depth, error) {
	depths, err := s.Depths(ctx)
	if err != nil {
		return nil, err
	}
	depths = slices.DeleteFunc(depths, func(d Depth) bool { return d.Role == Source })
	if len(depths) == 0 {
		return nil, errors.New("no DLQ or repair queue is known; name one with --queue")
	}
	for _, d := range depths {
		if d.dlq != "" {
			return nil, fmt.Errorf("queue %s has a redrive policy of its own, so looking at its messages could move them to %s", d.Name, queueinfo.Name(d.dlq))
		}
	}
	slices.SortStableFunc(depths, func(a, b Depth) int { return b.Messages - a.Messages })
	return depths, nil
}
