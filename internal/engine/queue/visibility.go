package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// https://docs.aws.amazon.com/AWSSimpleQueueService/latest/APIReference/API_ChangeMessageVisibilityBatch.html
const (
	// MaxChanges is the most that one call takes.
	MaxChanges    = 10
	maxVisibility = 12 * time.Hour // counted from the receive
)

// A Change says when a message is to come back.
type Change struct {
	Index         int // in the batch
	ReceiptHandle string
	Until         time.Time // zero for at once
}

// seconds returns the visibility timeout for a change, rounded up. SQS refuses
// more than 12 hours from the receive, which may have been a visibility timeout
// ago; a longer wait takes several receives.
func (c Change) seconds(s Settings) int32 {
	if c.Until.IsZero() {
		return 0
	}
	most := max(maxVisibility-cmp.Or(s.Visibility, time.Hour)-5*time.Minute, time.Hour)
	return int32(math.Ceil(min(max(time.Until(c.Until), time.Second), most).Seconds()))
}

// ChangeVisibility makes one batch call, and repeats the entries that SQS itself failed.
func (q *Queue) ChangeVisibility(ctx context.Context, changes []Change) error {
	type entry = types.ChangeMessageVisibilityBatchRequestEntry
	url, err := q.url()
	if err != nil {
		return err
	}
	var entries []entry
	for _, c := range changes {
		entries = append(entries, entry{Id: new(strconv.Itoa(c.Index)), ReceiptHandle: &c.ReceiptHandle, VisibilityTimeout: c.seconds(q.Settings())})
	}

	var failures error
	for triesLeft := 2; len(entries) > 0; triesLeft-- {
		out, err := q.client.ChangeMessageVisibilityBatch(ctx, &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: url, Entries: entries})
		if err != nil {
			return errors.Join(failures, err)
		}
		var again []entry
		for _, failed := range out.Failed {
			i := slices.IndexFunc(entries, func(e entry) bool { return *e.Id == aws.ToString(failed.Id) })
			if i >= 0 && !failed.SenderFault && triesLeft > 0 {
				again = append(again, entries[i])
				continue
			}
			failures = errors.Join(failures, fmt.Errorf("record %s: %s: %s", aws.ToString(failed.Id), aws.ToString(failed.Code), aws.ToString(failed.Message)))
		}
		entries = again
	}
	return failures
}
