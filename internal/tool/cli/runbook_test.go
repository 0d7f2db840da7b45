package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqskit/sqskit/internal/sim/memqueue"
)

// Each command must get past all its own checks, as far as a call that AWS refuses.
func TestRunbookCommandsWorkAsWritten(t *testing.T) {
	withoutAWS(t)
	runbook, err := os.ReadFile("../../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	queues := memqueue.New(1)
	for _, name := range []string{"QUEUE", "NEW-QUEUE"} {
		if _, err := queues.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name}); err != nil {
			t.Fatal(err)
		}
	}
	const reached = "the command reached AWS"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS.") && !strings.HasSuffix(r.Header.Get("X-Amz-Target"), "ReceiveMessage") {
			queues.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"__type":"Refused","message":%q}`, reached)
	}))
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL", server.URL)

	// A stack is found before the flags' values are checked, so its resources stand in for it.
	resources := strings.NewReplacer("--stack shop", "--table jobs --queue QUEUE", "--body FILE", "--body "+os.DevNull)
	commands := regexp.MustCompile("(?m)(?:^|`)((?:sqskit|jobs|dlq|gates) [^`#\n]+)").FindAllStringSubmatch(string(runbook), -1)
	if len(commands) < 30 {
		t.Fatalf("found only %d commands", len(commands))
	}
	for _, m := range commands {
		args, named := strings.CutPrefix(resources.Replace(m[1]), "sqskit ")
		words := strings.Fields(args)
		want := reached
		if slices.Contains([]string{"run", "plan", "ui"}, words[0]) || strings.TrimSpace(args) == "check" { // these work on local files, or until Ctrl-C
			words, want = append(words, "--help"), "sqskit "+words[0]
		}
		if _, stdout, stderr := offline(t, words...); !named || !strings.Contains(stdout+stderr, want) {
			t.Errorf("%s:\n%s%s", m[1], stdout, stderr)
		}
	}
}
