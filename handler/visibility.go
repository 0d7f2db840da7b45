package handler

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
	"golang.org/x/sync/errgroup"

	"github.com/sqskit/sqskit/internal/engine/ledger"
)

// https://docs.aws.amazon.com/AWSSimpleQueueService/latest/APIReference/API_ChangeMessageVisibilityBatch.html
const (
	maxEntries    = 10
	maxVisibility = 12 * time.Hour // counted from the receive
)

type visibilityEntry = types.ChangeMessageVisibilityBatchRequestEntry

// hide sets when each unacknowledged message comes back. If that fails, the
// queue's own visibility timeout applies.
func (b *batch) hide(ctx context.Context, results []result) {
	entries := map[*queue][]visibilityEntry{}
	for i, res := range results {
		if m := &b.messages[i]; !res.ack && res.outcome != "" {
			entries[m.queue] = append(entries[m.queue], visibilityEntry{
				Id:                new(strconv.Itoa(i)),
				ReceiptHandle:     &m.raw.ReceiptHandle,
				VisibilityTimeout: visibility(res, *m.queue.known.Load()),
			})
		}
	}
	if len(entries) == 0 {
		return
	}

	done := make(chan struct{})
	go func() {
		defer close(done)
		var calls errgroup.Group
		calls.SetLimit(defaultConcurrency)
		for q, all := range entries {
			for ten := range slices.Chunk(all, maxEntries) {
				calls.Go(func() error {
					if err := catch(func() error { return b.changeVisibility(ctx, q, ten) }); err != nil {
						b.toolkitError("change visibility", err)
					}
					return nil
				})
			}
		}
		_ = calls.Wait() // each has reported its own failure
	}()
	select {
	case <-done:
	case <-ctx.Done():
		b.toolkitError("change visibility", ctx.Err())
	}
}

// visibility returns whole seconds, rounded up. SQS refuses more than 12 hours
// from the receive, which may have been a visibility timeout ago; a longer
// wait takes several receives.
func visibility(res result, l limits) int32 {
	if res.now {
		return 0
	}
	most := max(maxVisibility-cmp.Or(l.visibility, time.Hour)-5*time.Minute, time.Hour)
	return int32(math.Ceil(min(max(time.Until(res.until), time.Second), most).Seconds()))
}

// changeVisibility makes one batch call, and repeats the entries that SQS itself failed.
func (b *batch) changeVisibility(ctx context.Context, q *queue, entries []visibilityEntry) error {
	ctx, cancel := context.WithTimeout(ctx, ledger.CallTimeout)
	defer cancel()
	url, err := q.url(ctx)
	if err != nil {
		return err
	}
	var failures error
	for triesLeft := 2; len(entries) > 0; triesLeft-- {
		out, err := b.sqs.ChangeMessageVisibilityBatch(ctx, &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &url, Entries: entries})
		if err != nil {
			return errors.Join(failures, err)
		}
		var again []visibilityEntry
		for _, failed := range out.Failed {
			i := slices.IndexFunc(entries, func(e visibilityEntry) bool { return *e.Id == aws.ToString(failed.Id) })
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
