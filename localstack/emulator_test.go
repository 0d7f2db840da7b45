//go:build integration

package localstack_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqskit/sqskit/internal/sim/mapping"
	"github.com/sqskit/sqskit/internal/tool/local"
)

// TestRuntimeInterfaceEmulator runs a bootstrap behind AWS's own Runtime API, not ours.
func TestRuntimeInterfaceEmulator(t *testing.T) {
	t.Parallel()
	d := deploy(t, "labels")
	url := d.emulate("../functions/labels")

	// The DLQ stands in for the source queue, which the deployment's own processes poll.
	for _, body := range []string{ohio, ohio, alaska} {
		_, err := d.SQS.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &d.DLQ.URL, MessageBody: &body})
		d.ok(err)
	}
	trigger := mapping.Mapping{
		Client: d.SQS, QueueURL: d.DLQ.URL, QueueARN: d.DLQ.ARN, ReportFailures: true,
		Invoke: func(ctx context.Context, event events.SQSEvent) ([]byte, error) {
			return post(ctx, url, mapping.Payload(event))
		},
	}
	done, err := trigger.Poll(t.Context(), mapping.MaxWait)
	d.ok(err)
	if len(done) != 1 || len(done[0].Records) != 3 {
		t.Fatalf("got %+v, want one batch of three", done)
	}
	d.ok(done[0].Err)
	var failed []string
	for _, r := range done[0].Records {
		if done[0].Failed[r.MessageId] {
			failed = append(failed, r.Body)
		}
	}
	same(d, "messages reported as failed", failed, alaska)
	answers := d.services.Carrier.Statuses()
	same(d, "labels sold and repeated", []int{answers[http.StatusCreated], answers[http.StatusOK]}, 1, 0)

	// The emulator answers 200 for a function's error too, so only the body tells.
	answer, err := post(t.Context(), url, []byte(`{"source": "aws.events"}`))
	d.ok(err)
	if !bytes.Contains(answer, []byte(`"errorMessage":"handler: the event is not from SQS`)) {
		t.Errorf("an event that is not from SQS got %s", answer)
	}
}

// emulate builds a function, runs it under the emulator, and returns the URL that invokes it.
func (d *deployment) emulate(dir string) string {
	d.Helper()
	bootstrap, err := local.Build(d.Context(), dir, d.TempDir())
	d.ok(err)
	address := d.freeAddress()
	cmd := exec.CommandContext(d.Context(), "../.tools/rie/aws-lambda-rie",
		"--runtime-interface-emulator-address", address, "--runtime-api-address", d.freeAddress(), bootstrap)
	cmd.Env = local.Environment(*d.AWS.BaseEndpoint, map[string]string{"IDEMPOTENCY_TABLE": d.Table}, d.env)
	cmd.Stdout, cmd.Stderr = d.Output(), d.Output()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it ends the function
	cmd.WaitDelay = 10 * time.Second
	d.ok(cmd.Start())
	d.Cleanup(func() { _ = cmd.Wait() }) // it was cancelled

	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(d.Context(), "tcp", address)
		if err == nil {
			d.ok(conn.Close())
			return "http://" + address + "/2015-03-31/functions/function/invocations"
		}
		if time.Since(start) > time.Minute {
			d.Fatal(err)
		}
	}
}

func (d *deployment) freeAddress() string {
	d.Helper()
	l, err := new(net.ListenConfig).Listen(d.Context(), "tcp", "127.0.0.1:0")
	d.ok(err)
	defer l.Close()
	return l.Addr().String()
}

func post(ctx context.Context, url string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}
