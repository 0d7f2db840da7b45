package memqueue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/queueinfo"
)

const running = "RUNNING"

// A moveTask redrives as many messages as were visible when it started.
type moveTask struct {
	handle, status, failure string
	from, to                *queue // a nil to sends each message to its source
	rate                    int32  // a second; 0 moves them all at once
	started                 time.Time
	moved, total            int64
}

// due is when the next message moves.
func (t *moveTask) due() time.Time {
	if t.rate == 0 {
		return t.started
	}
	return t.started.Add(time.Duration(t.moved) * time.Second / time.Duration(t.rate))
}

// runTask makes the moves that have come due, each at its own time.
func (s *Server) runTask(t *moveTask, now time.Time) {
	for t.status == running && !t.due().After(now) {
		at := t.due()
		t.from.advance(at)
		m := t.from.ready.first()
		if m == nil {
			t.status = "COMPLETED"
			return
		}
		to := cmp.Or(t.to, s.find(m.source))
		if to == nil {
			t.status, t.failure = "FAILED", "CouldNotDetermineMessageSource"
			return
		}
		t.from.remove(m)
		s.enqueue(to, m.content, m.dedupID, to.seconds("DelaySeconds"), at)
		if t.moved++; t.moved >= t.total {
			t.status = "COMPLETED"
		}
	}
}

// nextMove is when a task next moves a message, if that is before limit.
func (s *Server) nextMove(limit time.Time) time.Time {
	for _, t := range s.tasks {
		if t.status == running {
			limit = earlier(limit, t.due())
		}
	}
	return limit
}

func (s *Server) sources(deadLetters *queue) []string {
	var names []string
	for name, q := range s.queues {
		if q.deadLetters == deadLetters {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func notFound(parameter string) error {
	return &types.ResourceNotFoundException{Message: aws.String("The resource that you specified for the " + parameter + " parameter doesn't exist.")}
}

// ListDeadLetterSourceQueues lists, in one page, the queues that redrive to a queue.
func (s *Server) ListDeadLetterSourceQueues(ctx context.Context, in *sqs.ListDeadLetterSourceQueuesInput, _ ...func(*sqs.Options)) (*sqs.ListDeadLetterSourceQueuesOutput, error) {
	return onQueue(ctx, s, in.QueueUrl, func(q *queue, _ time.Time) (*sqs.ListDeadLetterSourceQueuesOutput, error) {
		out := &sqs.ListDeadLetterSourceQueuesOutput{}
		for _, name := range s.sources(q) {
			out.QueueUrls = append(out.QueueUrls, queueURL(ctx, name))
		}
		return out, nil
	})
}

// StartMessageMoveTask redrives a dead-letter queue, as the console does. Each
// message arrives with a new id, send time and receive count.
func (s *Server) StartMessageMoveTask(ctx context.Context, in *sqs.StartMessageMoveTaskInput, _ ...func(*sqs.Options)) (*sqs.StartMessageMoveTaskOutput, error) {
	return locked(ctx, s, func(now time.Time) (*sqs.StartMessageMoveTaskOutput, error) {
		from, to := s.find(aws.ToString(in.SourceArn)), s.find(aws.ToString(in.DestinationArn))
		rate := aws.ToInt32(in.MaxNumberOfMessagesPerSecond)
		switch {
		case from == nil:
			return nil, notFound("SourceArn")
		case to == nil && aws.ToString(in.DestinationArn) != "":
			return nil, notFound("DestinationArn")
		case len(s.sources(from)) == 0:
			return nil, invalid("Source queue must be configured as a Dead Letter Queue.")
		case to != nil && queueinfo.IsFIFO(to.name) != queueinfo.IsFIFO(from.name):
			return nil, invalid("The source and the destination must be queues of the same type.")
		case in.MaxNumberOfMessagesPerSecond != nil && (rate < 1 || rate > maxMoveRate):
			return nil, invalid(fmt.Sprintf("MaxNumberOfMessagesPerSecond must be 1 to %d", maxMoveRate))
		case slices.ContainsFunc(s.tasks, func(t *moveTask) bool { return t.from == from && t.status == running }):
			return nil, invalid("There is already a task running. Only one active task is allowed for a source queue arn at a given time.")
		}
		from.advance(now)
		t := &moveTask{
			handle: s.newID(), status: running, from: from, to: to, rate: rate, started: now,
			total: int64(len(from.messages) - from.hidden.Len()),
		}
		s.tasks = append(s.tasks, t)
		s.runTask(t, now)
		for _, q := range s.queues {
			q.wake() // so that long polls learn when the next move is
		}
		return &sqs.StartMessageMoveTaskOutput{TaskHandle: aws.String(t.handle)}, nil
	})
}

// ListMessageMoveTasks lists a queue's latest tasks, newest first.
func (s *Server) ListMessageMoveTasks(ctx context.Context, in *sqs.ListMessageMoveTasksInput, _ ...func(*sqs.Options)) (*sqs.ListMessageMoveTasksOutput, error) {
	return locked(ctx, s, func(time.Time) (*sqs.ListMessageMoveTasksOutput, error) {
		from := s.find(aws.ToString(in.SourceArn))
		if from == nil {
			return nil, notFound("SourceArn")
		}
		out := &sqs.ListMessageMoveTasksOutput{}
		for _, t := range slices.Backward(s.tasks) {
			if t.from == from && len(out.Results) < int(max(aws.ToInt32(in.MaxResults), 1)) {
				out.Results = append(out.Results, t.export())
			}
		}
		return out, nil
	})
}

func (t *moveTask) export() types.ListMessageMoveTasksResultEntry {
	e := types.ListMessageMoveTasksResultEntry{
		Status:                            aws.String(t.status),
		SourceArn:                         aws.String(t.from.arn()),
		StartedTimestamp:                  t.started.UnixMilli(),
		ApproximateNumberOfMessagesMoved:  t.moved,
		ApproximateNumberOfMessagesToMove: aws.Int64(t.total),
	}
	if t.status == running {
		e.TaskHandle = aws.String(t.handle)
	}
	if t.to != nil {
		e.DestinationArn = aws.String(t.to.arn())
	}
	if t.rate != 0 {
		e.MaxNumberOfMessagesPerSecond = aws.Int32(t.rate)
	}
	if t.failure != "" {
		e.FailureReason = aws.String(t.failure)
	}
	return e
}

// CancelMessageMoveTask stops a running task. What it has moved stays moved.
func (s *Server) CancelMessageMoveTask(ctx context.Context, in *sqs.CancelMessageMoveTaskInput, _ ...func(*sqs.Options)) (*sqs.CancelMessageMoveTaskOutput, error) {
	return locked(ctx, s, func(time.Time) (*sqs.CancelMessageMoveTaskOutput, error) {
		for _, t := range s.tasks {
			if t.handle == aws.ToString(in.TaskHandle) && t.status == running {
				t.status = "CANCELLED"
				return &sqs.CancelMessageMoveTaskOutput{ApproximateNumberOfMessagesMoved: t.moved}, nil
			}
		}
		return nil, notFound("TaskHandle")
	})
}
