package memqueue

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/queueinfo"
)

var (
	errVisibilityRange = invalid(fmt.Sprintf("VisibilityTimeout must be 0 to %d", maxVisibility))
	errExpiredHandle   = invalid("The receipt handle has expired.")
)

func (q *queue) handle(m *message) string { return fmt.Sprintf("%s/%s/%d", q.name, m.id, m.receives) }

// held returns the message of a receipt handle, or nil if it has left the
// queue. A standard queue honours any handle that it gave out; a FIFO queue
// only that of a delivery still in flight.
func (q *queue) held(handle *string, inBatch bool) (*message, error) {
	parts := strings.Split(aws.ToString(handle), "/")
	if len(parts) != 3 || parts[0] != q.name {
		return nil, invalidHandle()
	}
	m := q.messages[parts[1]]
	if m == nil || !queueinfo.IsFIFO(q.name) {
		return m, nil
	}
	superseded := parts[2] != strconv.Itoa(m.receives)
	switch {
	case superseded && inBatch:
		return nil, invalidHandle()
	case superseded || m.place != &q.hidden:
		return nil, errExpiredHandle
	}
	return m, nil
}

func invalidHandle() error {
	return &types.ReceiptHandleIsInvalid{Message: aws.String("The input receipt handle is invalid.")}
}

func (q *queue) delete(handle *string, inBatch bool) error {
	m, err := q.held(handle, inBatch)
	if m != nil {
		q.remove(m)
	}
	return err
}

func (q *queue) hide(handle *string, timeout int32, inBatch bool, now time.Time) error {
	m, err := q.held(handle, inBatch)
	until := now.Add(seconds(timeout))
	switch {
	case err != nil:
		return err
	case timeout < 0 || timeout > maxVisibility:
		return errVisibilityRange
	case m == nil:
		return invalid("Message does not exist or is not available for visibility timeout change.")
	case until.Sub(m.received) >= seconds(maxVisibility): // on AWS some time has always passed
		return invalid(fmt.Sprintf("Total VisibilityTimeout for the message is beyond the limit [%d seconds].", maxVisibility))
	}
	q.unschedule(m)
	q.schedule(m, until, now)
	return nil
}

// DeleteMessage removes a message. Deleting it again succeeds.
func (s *Server) DeleteMessage(ctx context.Context, in *sqs.DeleteMessageInput, _ ...func(*sqs.Options)) (*sqs.DeleteMessageOutput, error) {
	return onQueue(ctx, s, in.QueueUrl, func(q *queue, _ time.Time) (*sqs.DeleteMessageOutput, error) {
		if err := q.delete(in.ReceiptHandle, false); err != nil {
			return nil, err
		}
		return &sqs.DeleteMessageOutput{}, nil
	})
}

// DeleteMessageBatch is DeleteMessage for up to ten messages.
func (s *Server) DeleteMessageBatch(ctx context.Context, in *sqs.DeleteMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.DeleteMessageBatchOutput, error) {
	return onQueue(ctx, s, in.QueueUrl, func(q *queue, _ time.Time) (*sqs.DeleteMessageBatchOutput, error) {
		done, failed, err := eachEntry(in.Entries,
			func(e types.DeleteMessageBatchRequestEntry) *string { return e.Id },
			func(e types.DeleteMessageBatchRequestEntry) (types.DeleteMessageBatchResultEntry, error) {
				return types.DeleteMessageBatchResultEntry{Id: e.Id}, q.delete(e.ReceiptHandle, true)
			})
		if err != nil {
			return nil, err
		}
		return &sqs.DeleteMessageBatchOutput{Successful: done, Failed: failed}, nil
	})
}

// ChangeMessageVisibility hides a message for a time counted from now, which
// must end within 12 hours of its latest receive.
func (s *Server) ChangeMessageVisibility(ctx context.Context, in *sqs.ChangeMessageVisibilityInput, _ ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityOutput, error) {
	return onQueue(ctx, s, in.QueueUrl, func(q *queue, now time.Time) (*sqs.ChangeMessageVisibilityOutput, error) {
		if err := q.hide(in.ReceiptHandle, in.VisibilityTimeout, false, now); err != nil {
			return nil, err
		}
		return &sqs.ChangeMessageVisibilityOutput{}, nil
	})
}

// ChangeMessageVisibilityBatch is ChangeMessageVisibility for up to ten messages.
func (s *Server) ChangeMessageVisibilityBatch(ctx context.Context, in *sqs.ChangeMessageVisibilityBatchInput, _ ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error) {
	return onQueue(ctx, s, in.QueueUrl, func(q *queue, now time.Time) (*sqs.ChangeMessageVisibilityBatchOutput, error) {
		done, failed, err := eachEntry(in.Entries,
			func(e types.ChangeMessageVisibilityBatchRequestEntry) *string { return e.Id },
			func(e types.ChangeMessageVisibilityBatchRequestEntry) (types.ChangeMessageVisibilityBatchResultEntry, error) {
				return types.ChangeMessageVisibilityBatchResultEntry{Id: e.Id}, q.hide(e.ReceiptHandle, e.VisibilityTimeout, true, now)
			})
		if err != nil {
			return nil, err
		}
		return &sqs.ChangeMessageVisibilityBatchOutput{Successful: done, Failed: failed}, nil
	})
}
