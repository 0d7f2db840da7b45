// Function is what the chaos run kills. Its job has one effect, a call that
// takes no idempotency key, so that every repeat shows.
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/retry"
)

type order struct {
	Job int `json:"job"`
}

// work ignores its context, so a process that was frozen still makes its call.
func work(ctx context.Context, o order) error {
	job := handler.JobFrom(ctx)
	url := fmt.Sprintf("%s/%d/%d/%d/%s", os.Getenv("DEPENDENCY_URL"),
		o.Job, job.Attempt, os.Getpid(), *job.Message.MessageAttributes["position"].StringValue)
	req, err := http.NewRequestWithContext(context.WithoutCancel(ctx), http.MethodPost, url, nil)
	if err != nil {
		return err
	}
	time.Sleep(rand.N(10 * time.Millisecond)) // room for a signal, here and after the effect
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	time.Sleep(rand.N(10 * time.Millisecond))
	return retry.FromResponse(resp)
}

func main() {
	// The SDK puts this in its User-Agent, which tells the proxy who is calling.
	if err := os.Setenv("AWS_SDK_UA_APP_ID", strconv.Itoa(os.Getpid())); err != nil {
		log.Fatal(err)
	}
	handler.Start(work, handler.Config[order]{
		Key:   func(o order) string { return strconv.Itoa(o.Job) },
		Retry: retry.Policy{Backoff: retry.Exponential{Initial: time.Second, Max: 4 * time.Second}},
	})
}
