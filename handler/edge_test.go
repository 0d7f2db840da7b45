package handler_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/job"
	"github.com/sqskit/sqskit/retry"
)

func TestAStoppedGroupKeepsItsOrderThoughTheTableFails(t *testing.T) {
	for seed := range uint64(20) {
		scenario(t, func(t *testing.T) {
			var done tape
			stack := deployed(t, func(_ context.Context, o order) error {
				if o.ID == "2" {
					return errBad
				}
				done.add(o.ID)
				return nil
			}, config{StopGroup: true}, handlertest.Options{FIFO: true, BatchSize: 2, Seed: seed, Faults: handlertest.Faults{StoreErrors: 0.3}})
			stack.Send(order{ID: "1"}, order{ID: "2"}, order{ID: "3"}, order{ID: "4"})
			stack.Drain()
			done.want(t, "1")
			equal(t, fmt.Sprint("the last job's reason with seed ", seed), stack.Job("4").Reason, job.ReasonBlocked)
		})
	}
}

func TestQuickJobsShareAnInvocationHoweverLongTheirTimeout(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{Timeout: time.Minute}, taking(time.Second)).fifo()
		r.want("ack ack ack ack", send("a1"), send("a2"), send("a3"), send("a4"))
	})
}

func TestAPassingRefusalIsRetriedAfterTheWaitThatItNames(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		header http.Header
		hidden string
	}{
		"a rate limit sent as 403": {http.StatusForbidden, http.Header{"Retry-After": {"75"}, "X-Ratelimit-Remaining": {"0"}}, "75"},
		"a wait with a fraction":   {http.StatusTooManyRequests, http.Header{"Retry-After": {"41.25"}}, "42"},
		"a wait in milliseconds":   {http.StatusServiceUnavailable, http.Header{"Retry-After-Ms": {"33000"}}, "33"},
		"a request that was early": {http.StatusTooEarly, http.Header{}, "10"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T) {
				newRig(t, config{}, always(retry.FromResponse(&http.Response{StatusCode: c.status, Header: c.header}))).want(c.hidden, send("a"))
			})
		})
	}
}

func TestAMisreadBodyIsADeadLetterThatNamesTheCause(t *testing.T) {
	for body, cause := range map[string]string{
		`{"specversion":"1.0","type":"t","id":"ev-1","data":{"id":"a","note":"n"}}`: "CloudEvents",
		`{"id":"a","Id":"b"}`: `"Id"`,
		`["com.amazon.sqs.javamessaging.MessageS3Pointer",{"s3BucketName":"big","s3Key":"o/1.j"}]`: "big/o/1.j",
	} {
		scenario(t, func(t *testing.T) {
			stack := deployed(t, always(errDown), config{}, handlertest.Options{})
			stack.SendMessage(handlertest.Message{Body: body})
			stack.Drain()
			if got := stack.DeadLetters()[0].Job; got.Reason != job.ReasonBadBody || !strings.Contains(got.Error, cause) {
				t.Errorf("%s gave %+v", body, got)
			}
		})
	}
}

func TestADeployThatRenamesAResultsFieldDoesNotEmptyIt(t *testing.T) {
	scenario(t, func(t *testing.T) {
		type before struct{ Tracking string }
		type after struct{ TrackingNumber string }
		opts := handlertest.Options{Store: &idempotency.Memory{}}
		old := deployed(t, func(ctx context.Context, _ order) error {
			_ = step(ctx, "label", before{"1Z9"}, &tape{}) // the attempt fails either way
			return errDown
		}, config{}, opts)
		old.Send(order{ID: "a"})
		old.Drain()

		renamed := deployed(t, func(ctx context.Context, _ order) error {
			_, err := handler.Do(ctx, handler.Step[after]{Name: "label", Run: func(context.Context) (after, error) { return after{}, nil }})
			return err
		}, config{}, opts)
		time.Sleep(time.Second)
		renamed.Send(order{ID: "a"})
		renamed.Drain()
		if got := renamed.Job("a"); got.Reason != job.ReasonBadResult || !strings.Contains(got.Error, "Tracking") {
			t.Errorf("the job is %+v", got)
		}
	})
}
