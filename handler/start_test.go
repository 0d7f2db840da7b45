package handler_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqskit/sqskit/handler"
)

// Start does not return, so it runs in a second process, which its job ends.
func TestStartTakesAWSSettingsAndLambdaOptions(t *testing.T) {
	if how := os.Getenv("START_WITH"); how != "" {
		type setting struct{}
		settings := &aws.Config{Region: "us-east-1", BaseEndpoint: new(os.Getenv("START_AT")), Credentials: aws.AnonymousCredentials{}}
		options := []lambda.Option{lambda.WithContextValue(setting{}, "an option")}
		fn := func(ctx context.Context, _ order) error {
			fmt.Println("ran with", ctx.Value(setting{}))
			os.Exit(0)
			return nil
		}
		if how == "routes" {
			handler.Router{AWS: settings, Lambda: options}.Start(handler.Fallback(fn, config{}))
		}
		handler.Start(fn, config{AWS: settings, Lambda: options})
	}

	var calls tape
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/invocation/next"):
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(time.Minute).UnixMilli()))
			fmt.Fprint(w, `{"Records":[{"messageId":"m","body":"{\"id\":\"a\"}","eventSource":"aws:sqs","eventSourceARN":"arn:aws:sqs:us-east-1:123456789012:orders"}]}`)
		case r.URL.Path == "/":
			calls.add(r.Header.Get("X-Amz-Target"))
			fmt.Fprint(w, "{}")
		default: // the job did not run, and this ends the process
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for _, how := range []string{"function", "routes"} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$") //nolint:gosec // it is this test
		child.Env = []string{
			"START_WITH=" + how, "START_AT=" + server.URL, "AWS_LAMBDA_RUNTIME_API=" + server.Listener.Addr().String(),
			"IDEMPOTENCY_TABLE=jobs", "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + server.URL + "/unused", "GORACE=atexit_sleep_ms=0",
		}
		if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "ran with an option") {
			t.Errorf("%s: %v\n%s", how, err, out)
		}
		calls.want(t, "DynamoDB_20120810.PutItem")
	}
}
