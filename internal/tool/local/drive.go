package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/queueinfo"
	"github.com/sqskit/sqskit/internal/sim/memqueue"
	"github.com/sqskit/sqskit/internal/tool/msgfile"
)

const progressEvery = 5 * time.Second

// Send sends messages to the function's queue, in order. On a FIFO queue,
// those without a group share one, and each without a deduplication id gets a
// new one, so that the function sees copies too.
func (s *Stack) Send(ctx context.Context, messages []msgfile.Message) error {
	var batches [][]msgfile.Message
	size, limit := 0, s.plan.maxSize()
	for i, m := range messages {
		n := memqueue.Size(m)
		if n > limit {
			return fmt.Errorf("message %d is %d bytes, and the queue's MaximumMessageSize is %d", i+1, n, limit)
		}
		m.Id = aws.String(strconv.Itoa(i + 1))
		if s.Queue.FIFO {
			m.MessageGroupId = cmp.Or(m.MessageGroupId, aws.String("default"))
			m.MessageDeduplicationId = cmp.Or(m.MessageDeduplicationId, aws.String(rand.Text()))
		}
		if size += n; i == 0 || size > memqueue.MaxSize || len(batches[len(batches)-1]) == memqueue.MaxBatch {
			batches, size = append(batches, nil), n
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], m)
	}
	for _, batch := range batches {
		out, err := s.SQS.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &s.Queue.URL, Entries: batch})
		if err != nil {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("send message %s: %w", *batch[0].Id, err))
		}
		for _, sent := range out.Successful {
			s.tally.expect(aws.ToString(sent.MessageId))
		}
		if len(out.Failed) > 0 {
			return fmt.Errorf("send message %s: %s", aws.ToString(out.Failed[0].Id), aws.ToString(out.Failed[0].Message))
		}
	}
	return nil
}

// Drain waits until the function's queue is empty and no job is parked, other
// than at a gate that is paused or has outlasted [Config.Patience]. It sums up
// the messages since the last time that this was so.
// With an error, it sums up how far they got.
func (s *Stack) Drain(ctx context.Context) (Summary, error) {
	quiet, reported := 0, time.Now()
	var away parking
	err := until(ctx, func() (bool, error) {
		left, err := s.Depth(ctx, s.Queue)
		progress := count(left, "message") + " left in the queue"
		if left == 0 && err == nil {
			away, err = s.readParking(ctx)
			progress = "the queue is empty, but a parked job waits for " + away.waitsFor
		}
		if left == 0 && err == nil { // the clock may have sent a probe during that read
			left, err = s.Depth(ctx, s.Queue)
		}
		if quiet++; s.busy.Load() > 0 {
			quiet = 0
		}
		if left > 0 || away.waitsFor != "" {
			if quiet = 0; time.Since(reported) >= progressEvery {
				reported = time.Now()
				s.Note(progress)
			}
		}
		// Some servers count a message nowhere for the moment in which it is received.
		return quiet == 2, cmp.Or(context.Cause(s.alive), err)
	})
	summary := s.tally.summarise(err == nil)
	if err == nil {
		summary.HeldBy = away.heldBy
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	var depthErr error
	summary.InDLQ, depthErr = s.Depth(ctx, s.DLQ)
	return summary, cmp.Or(err, depthErr)
}

// Depth returns how many messages a queue holds, hidden ones too.
func (s *Stack) Depth(ctx context.Context, q Queue) (int, error) {
	return queueinfo.Depth(ctx, s.SQS, q.URL)
}

// Redrive moves the DLQ's messages back with the move task that the console
// uses, and returns how many it moved.
func (s *Stack) Redrive(ctx context.Context) (int, error) {
	if _, err := s.SQS.StartMessageMoveTask(ctx, &sqs.StartMessageMoveTaskInput{SourceArn: &s.DLQ.ARN}); err != nil {
		return 0, err
	}
	var task types.ListMessageMoveTasksResultEntry
	err := until(ctx, func() (bool, error) {
		out, err := s.SQS.ListMessageMoveTasks(ctx, &sqs.ListMessageMoveTasksInput{SourceArn: &s.DLQ.ARN, MaxResults: aws.Int32(1)})
		if err != nil || len(out.Results) == 0 {
			return false, err
		}
		switch task = out.Results[0]; aws.ToString(task.Status) {
		case "FAILED", "CANCELLED":
			return false, fmt.Errorf("the move task is %s %s", *task.Status, aws.ToString(task.FailureReason))
		default:
			return aws.ToString(task.Status) == "COMPLETED", nil
		}
	})
	return int(task.ApproximateNumberOfMessagesMoved), err
}
