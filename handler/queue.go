package handler

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/semaphore"

	"github.com/sqskit/sqskit/internal/engine/breaker"
	"github.com/sqskit/sqskit/internal/queueinfo"
)

// A queue is what the process knows about one source queue.
type queue struct {
	arn     arn.ARN
	fifo    bool
	scope   string // the handler's name for this queue's jobs
	breaker *breaker.Breaker

	reading *semaphore.Weighted
	known   atomic.Pointer[limits]
}

// limits are the queue's settings. A zero field is not known.
type limits struct {
	maxReceives int // zero also if there is no redrive policy
	retention   time.Duration
	visibility  time.Duration
	staleAt     time.Time
}

func newQueue(source, name string) (*queue, error) {
	parsed, err := arn.Parse(source)
	if err != nil || parsed.Service != "sqs" {
		return nil, fmt.Errorf("has the eventSourceARN %q", source)
	}
	q := &queue{
		arn:     parsed,
		fifo:    queueinfo.IsFIFO(parsed.Resource), // fair queues have groups too
		scope:   cmp.Or(name, parsed.Resource),
		reading: semaphore.NewWeighted(1),
	}
	q.known.Store(&limits{})
	return q, nil
}

// url builds the queue's URL, which an event lacks and GetQueueUrl would need
// a permission for. The SDK knows each partition's domain.
func (q *queue) url(ctx context.Context) (string, error) {
	endpoint, err := sqs.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sqs.EndpointParameters{Region: &q.arn.Region})
	if err != nil {
		return "", err
	}
	return endpoint.URI.JoinPath(strings.TrimSpace(q.arn.AccountID), q.arn.Resource).String(), nil
}

// refresh reads the queue's settings if they are stale. After an error the old
// ones stay, and the next read waits a while.
func (q *queue) refresh(ctx context.Context, client SQS) error {
	fresh := func() bool { return time.Now().Before(q.known.Load().staleAt) }
	if fresh() || q.reading.Acquire(ctx, 1) != nil {
		return nil // whoever is reading reports its failure
	}
	defer q.reading.Release(1)
	if fresh() {
		return nil
	}
	next, err := q.read(ctx, client)
	next.staleAt = time.Now().Add(5 * time.Minute)
	if err != nil {
		next = *q.known.Load()
		next.staleAt = time.Now().Add(15 * time.Second)
	}
	q.known.Store(&next)
	return err
}

func (q *queue) read(ctx context.Context, client SQS) (limits, error) {
	url, err := q.url(ctx)
	if err != nil {
		return limits{}, err
	}
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &url,
		AttributeNames: []types.QueueAttributeName{
			types.QueueAttributeNameRedrivePolicy,
			types.QueueAttributeNameMessageRetentionPeriod,
			types.QueueAttributeNameVisibilityTimeout,
		},
	})
	if err != nil {
		return limits{}, err
	}
	var redrive struct{ MaxReceiveCount json.Number } // a number or a string, as it was set
	if policy := out.Attributes["RedrivePolicy"]; policy != "" {
		if err := json.Unmarshal([]byte(policy), &redrive); err != nil {
			return limits{}, fmt.Errorf("RedrivePolicy: %w", err)
		}
	}
	number := func(s string) int { n, _ := strconv.Atoi(s); return n }
	return limits{
		maxReceives: number(redrive.MaxReceiveCount.String()),
		retention:   time.Duration(number(out.Attributes["MessageRetentionPeriod"])) * time.Second,
		visibility:  time.Duration(number(out.Attributes["VisibilityTimeout"])) * time.Second,
	}, nil
}
