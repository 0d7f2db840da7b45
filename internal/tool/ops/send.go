package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/queueinfo"
	"github.com/sqskit/sqskit/internal/sim/memqueue"
)

// A sender sends the letters of one redrive.
type sender struct {
	*Site
	Redrive
	urls map[string]string // of source queues
	next time.Time         // the earliest time for the next send
}

// send checks all that it can before it changes anything. It returns the new message's id.
func (s *sender) send(ctx context.Context, l Letter) (string, error) {
	in, err := s.copyOf(ctx, l)
	if err != nil {
		return "", err
	}
	entry, err := s.prepare(ctx, l, *in.MessageBody != l.Body)
	if err != nil || s.DryRun {
		return "", err
	}
	time.Sleep(time.Until(s.next))
	s.next = time.Now().Add(time.Second / time.Duration(s.Rate))

	// A stray's record has no further use, and may be what stops a FIFO group.
	// There it must go first, or the copy could be blocked by its own past.
	stray := entry != nil && l.Job.Stray()
	forgetFirst := stray && queueinfo.IsFIFO(l.source)
	var before record.Record
	if forgetFirst {
		before = entry.Value
		if err := entry.Save(ctx, record.Absent(time.Now())); err != nil {
			return "", err
		}
	}
	out, err := s.SQS.SendMessage(ctx, in)
	switch {
	case err != nil && forgetFirst:
		return "", errors.Join(err, entry.Save(ctx, before))
	case err != nil:
		return "", err
	case stray && !forgetFirst:
		_ = entry.Save(ctx, record.Absent(time.Now())) // if it stays, it is only listed until it expires
	}
	return aws.ToString(out.MessageId), nil
}

func (s *sender) copyOf(ctx context.Context, l Letter) (in *sqs.SendMessageInput, err error) {
	if l.source == "" {
		return nil, refusal{errors.New("it does not say which queue it came from")}
	}
	body := l.Body
	if s.Body != nil {
		if body, err = corrected(l.Body, *s.Body); err != nil {
			return nil, refusal{err}
		}
	}
	in = &sqs.SendMessageInput{MessageBody: &body, MessageAttributes: l.message.MessageAttributes}
	if fault, ok := errors.AsType[smithy.APIError](memqueue.Check(types.SendMessageBatchRequestEntry{MessageBody: &body, MessageAttributes: in.MessageAttributes})); ok {
		return nil, refusal{errors.New(fault.ErrorMessage())}
	}
	if l.Group != "" {
		in.MessageGroupId = &l.Group
	}
	if trace := l.message.Attributes["AWSTraceHeader"]; trace != "" {
		in.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{"AWSTraceHeader": {DataType: new("String"), StringValue: &trace}}
	}
	if queueinfo.IsFIFO(l.source) {
		// SQS drops a second try at this copy, and nothing else.
		in.MessageDeduplicationId = new(record.Digest([]byte("redrive#" + l.MessageID + "#" + body)))
	}
	if s.urls[l.source] == "" {
		s.urls[l.source], err = s.urlOf(ctx, l.source)
	}
	in.QueueUrl = new(s.urls[l.source])
	return in, err
}

// prepare readies the letter's record, if it has one, for a new run. That must
// come before the send, since the function may get the copy at once.
func (s *sender) prepare(ctx context.Context, l Letter, changed bool) (*ledger.Entry[record.Record], error) {
	entry, err := s.load(ctx, l.Job.ID)
	switch absent := errors.Is(err, ErrNoJob) || errors.Is(err, errNoTable); {
	case absent && s.Steps != "":
		return nil, refusal{errors.New("no failed job on record has it, so there are no steps to " + s.Steps + "; a full scan may find its job")}
	case absent:
		return nil, nil
	case errors.Is(err, ledger.ErrUnreadable):
		return nil, refusal{err}
	case err != nil:
		return nil, err
	}

	r, now := entry.Value.Clone(), time.Now()
	switch halted := jobOf(l.Job.ID, r, now).Halted(); {
	case !halted && !r.Done() && r.Message.ID == l.originID && (changed || s.Steps != ""):
		err = fmt.Errorf("its job is still %s, so it can only be redriven unchanged", r.State)
	case !halted || l.Job.Stray(): // it has no run to prepare
		return entry, nil
	case r.Unsettled() != "":
		err = fmt.Errorf("the outcome of step %q is unknown; settle it first", r.Unsettled())
	case s.Steps != "":
		err = r.Amend(s.Steps == "keep", now)
	case changed && r.HasEffects() && !r.Amendable:
		err = errors.New("its job has finished steps; choose whether to keep or clear them")
	}
	if err == nil && s.ResetAge {
		err = r.ResetAge(now)
	}
	switch {
	case err != nil:
		return nil, refusal{err}
	case s.DryRun || s.Steps == "" && !s.ResetAge:
		return entry, nil
	}
	if err = entry.Save(ctx, r); errors.Is(err, ledger.ErrOvertaken) {
		err = refusal{err}
	}
	return entry, err
}
