package handler_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/retry"
)

func TestEachAttemptLogsOneLineAndIsMeasured(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{}, func(ctx context.Context, _ order) error {
			if _ = sleep(ctx, time.Second); handler.JobFrom(ctx).Attempt == 1 {
				return errDown
			}
			return nil
		})
		m := raw(`{"id":"a\n\u001b[2J"}`)
		m.id = "m"
		r.follow(m, "10 ack ack")

		lines := strings.Split(strings.TrimSpace(r.logs.String()), "\n")
		for i, want := range []string{
			`"messageId":"m","outcome":"retrying","attempt":1,"durationMs":1000,"class":"transient","error":"down","nextAttempt":"2000-01-01T00:00:11Z","waitSeconds":10}`,
			`"messageId":"m","outcome":"succeeded","attempt":2,"durationMs":1000}`,
			`"messageId":"m","outcome":"duplicate"}`,
		} {
			if len(lines) != 3 || !strings.HasSuffix(lines[i], want) || !strings.Contains(lines[i], "\"handler\":\"orders\",\"key\":\"a \ufffd[2J") {
				t.Fatalf("want line %d of 3 to end with %s:\n%s", i, want, r.logs.String())
			}
		}
		for name, values := range map[string][]int{
			"Retries": {1}, "FailuresTransient": {1}, "Succeeded": {1}, "Duplicates": {1},
			"Duration": {1000, 1000}, "Attempts": {2}, "TimeToRecovery": {11}, "Dead": nil, "BreakerOpen": nil,
		} {
			r.wantMetric(name, values...)
		}
	})
}

func TestEveryOutcomeAndClassHasItsMetric(t *testing.T) {
	scenario(t, func(t *testing.T) {
		r := newRig(t, config{}, func(_ context.Context, o order) error {
			if o.ID == "later" {
				return retry.Postpone(time.Minute)
			}
			return retry.Mark(retry.Class(o.ID), errDown)
		})
		r.want("0 ack 60 10 0", send("auth"), send("skip"), send("later"), send("throttled"), raw("?"))
		for name, value := range map[string]int{"FailuresAuth": 1, "FailuresThrottled": 1, "FailuresPermanent": 1, "Dead": 2, "Skipped": 1, "Deferrals": 1} {
			r.wantMetric(name, value)
		}
	})
}

func TestTheObserverSeesAttemptsAndSteps(t *testing.T) {
	scenario(t, func(t *testing.T) {
		type depthKey struct{}
		var seen tape
		s := &saga{fail: map[string]error{"b": errBad}}
		r := newRig(t, config{Observer: func(ctx context.Context, job handler.Job) (context.Context, func(handler.Result)) {
			depth, _ := ctx.Value(depthKey{}).(int)
			return context.WithValue(ctx, depthKey{}, depth+1), func(res handler.Result) {
				seen.add(fmt.Sprintf("%d/%s/%t/%s/%s", depth, job.Step, job.Compensating, res.Class, res.Outcome))
			}
		}}, s.run)
		r.want("0", send("k"))
		seen.want(t, "1/a/false// 1/b/false/permanent/ 0//false/permanent/compensating 1/a/true// 0//true/permanent/dead")
	})
}
