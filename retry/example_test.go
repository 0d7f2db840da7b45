package retry_test

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sqskit/sqskit/retry"
)

func ExampleMark() {
	err := retry.Mark(retry.Permanent, errors.New("no such account"))
	fmt.Println(retry.Classify(fmt.Errorf("charge: %w", err)).Class)
	// Output: permanent
}

func ExampleFromResponse() {
	resp := &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"120"}}}
	err := retry.FromResponse(resp)
	failure := retry.Classify(err)
	fmt.Println(err)
	fmt.Println(failure.Class, failure.Wait)
	// Output:
	// HTTP 429 Too Many Requests
	// throttled 2m0s
}

func ExampleAfter() {
	failure := retry.Classify(retry.After(time.Hour, errors.New("the ledger is closed for the night")))
	fmt.Println(failure.Class, failure.Wait)
	// Output: transient 1h0m0s
}

func ExamplePostpone() {
	failure := retry.Classify(retry.Postpone(5 * time.Minute))
	fmt.Println(failure.Postponed, failure.Wait)
	// Output: true 5m0s
}

func ExamplePolicy() {
	policy := retry.Policy{
		MaxAttempts: 4,
		Backoff:     retry.Exponential{Initial: 15 * time.Second, Max: 45 * time.Second},
		Jitter:      20,
	}
	failure := retry.Failure{Class: retry.Transient}
	for attempt := 1; ; attempt++ {
		failures := map[retry.Class]int{failure.Class: attempt}
		shortest, ok := policy.Next(failures, failure, 1)
		longest, _ := policy.Next(failures, failure, 0)
		if !ok {
			fmt.Println("dead after attempt", attempt)
			break
		}
		fmt.Println(shortest, "to", longest)
	}
	// Output:
	// 12s to 15s
	// 24s to 30s
	// 36s to 45s
	// dead after attempt 4
}

func ExampleBudget() {
	policy := retry.Policy{
		MaxAttempts: 3,
		Jitter:      retry.NoJitter,
		Classes:     map[retry.Class]retry.Budget{retry.Throttled: {MaxAttempts: 20, Backoff: retry.Fixed(time.Minute)}},
	}
	fmt.Println(policy.Next(map[retry.Class]int{retry.Throttled: 12}, retry.Failure{Class: retry.Throttled}, 0))
	// Output: 1m0s true
}
