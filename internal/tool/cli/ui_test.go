package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqskit/sqskit/internal/sim/memqueue"
)

func TestUIServesUntilInterrupted(t *testing.T) {
	withoutAWS(t)
	queues := memqueue.New(1)
	if _, err := queues.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("orders-repair")}); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(queues)
	defer server.Close()

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, stdout := io.Pipe()
	code := make(chan int, 1)
	go func() {
		code <- Main(ctx, []string{"ui", "--endpoint-url", server.URL, "--queue", "orders-repair"}, nil, stdout, t.Output())
		stdout.Close()
	}()
	line, _ := bufio.NewReader(printed).ReadString('\n')
	_, address, _ := strings.Cut(strings.TrimSpace(line), ": ")
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); !strings.Contains(string(page), "repair queue, empty") {
		t.Errorf("got %s", page)
	}
	if interrupt(); <-code != 0 {
		t.Error("Ctrl-C is a failure")
	}
}
