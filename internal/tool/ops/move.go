package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// errNoSource is how a move task fails on a message that was sent to the DLQ.
var errNoSource = errors.New("CouldNotDetermineMessageSource")

// move redrives a DLQ as the console does, and waits. If ctx ends it cancels the task.
func (s *Site) move(ctx context.Context, q Depth, rate int) (moved int, err error) {
	if s.DryRun || q.Messages == 0 {
		return q.Messages, nil
	}
	previous, err := s.latestTask(ctx, q.Queue)
	if err != nil {
		return 0, err
	}
	steady := context.WithoutCancel(ctx)
	started, err := s.SQS.StartMessageMoveTask(steady, &sqs.StartMessageMoveTaskInput{SourceArn: &q.arn, MaxNumberOfMessagesPerSecond: new(int32(rate))})
	if err != nil {
		return 0, fmt.Errorf("queue %s: %w", q.Name, err)
	}
	for {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			out, err := s.SQS.CancelMessageMoveTask(steady, &sqs.CancelMessageMoveTaskInput{TaskHandle: started.TaskHandle})
			if err != nil {
				return moved, fmt.Errorf("queue %s: cancel the move task: %w", q.Name, err)
			}
			return int(out.ApproximateNumberOfMessagesMoved), context.Cause(ctx)
		}
		task, err := s.latestTask(steady, q.Queue)
		if err != nil {
			return moved, fmt.Errorf("the move task goes on unwatched: %w", err)
		}
		if task.StartedTimestamp == previous.StartedTimestamp { // ours is not listed yet
			continue
		}
		moved = int(task.ApproximateNumberOfMessagesMoved)
		switch status, why := aws.ToString(task.Status), aws.ToString(task.FailureReason); {
		case status == "COMPLETED":
			return moved, nil
		case why == errNoSource.Error():
			return moved, errNoSource
		case status == "FAILED" || status == "CANCELLED":
			return moved, fmt.Errorf("queue %s: the move task is %s %s", q.Name, status, why)
		}
		s.progress("%s: moved %d of about %d messages", q.Name, moved, q.Messages)
	}
}

func (s *Site) latestTask(ctx context.Context, q Queue) (task types.ListMessageMoveTasksResultEntry, err error) {
	out, err := s.SQS.ListMessageMoveTasks(ctx, &sqs.ListMessageMoveTasksInput{SourceArn: &q.arn, MaxResults: new(int32(1))})
	if err != nil {
		return task, fmt.Errorf("queue %s: %w", q.Name, err)
	}
	if len(out.Results) > 0 {
		task = out.Results[0]
	}
	return task, nil
}
