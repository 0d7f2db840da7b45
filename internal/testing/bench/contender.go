package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/internal/sim/mapping"
	"github.com/sqskit/sqskit/internal/tool/local"
)

// A workload describes a batch.
type workload struct {
	messages, bytes int
	groups          int // on a FIFO queue, if not zero
	fail            bool
}

// event returns a batch of jobs that have not been seen before.
func (w workload) event() []byte {
	var event events.SQSEvent
	for i := range w.messages {
		id := rand.Text()
		head := fmt.Sprintf(`{"id":%q,"fail":%t,"customer":{"id":%d,"tier":"gold"},"items":[{"sku":"A-1","count":2},{"sku":"B-2","count":1}],"note":"`, id, w.fail, i)
		m := events.SQSMessage{
			MessageId: id, ReceiptHandle: strings.Repeat(id, 4), Body: head + strings.Repeat("x", max(w.bytes-len(head)-2, 0)) + `"}`,
			EventSource: "aws:sqs", EventSourceARN: "arn:aws:sqs:us-east-1:000000000000:bench",
			Attributes: map[string]string{"ApproximateReceiveCount": "1", "SentTimestamp": strconv.FormatInt(time.Now().UnixMilli(), 10)},
		}
		if w.groups > 0 {
			m.EventSourceARN += ".fifo"
			m.Attributes["MessageGroupId"] = strconv.Itoa(i % w.groups)
		}
		event.Records = append(event.Records, m)
	}
	return mapping.Payload(event)
}

// invoke times one batch, and checks that the response lists the failures expected.
func (w workload) invoke(ctx context.Context, p *local.Process, event []byte) (time.Duration, error) {
	start := time.Now()
	out, err := p.Invoke(ctx, event)
	took := time.Since(start)
	var response events.SQSEventResponse
	if err == nil {
		err = json.Unmarshal(out, &response)
	}
	if failed := len(response.BatchItemFailures); err == nil && (failed != 0) != w.fail {
		err = fmt.Errorf("%d of %d messages failed", failed, w.messages)
	}
	return took, err
}

// cpu returns the processor time of a process's threads, from Linux's scheduler.
func cpu(p *local.Process) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID()))
	for _, thread := range threads {
		var nanos time.Duration
		stat, _ := os.ReadFile(thread) // one that has just ended counts nothing
		_, _ = fmt.Sscan(string(stat), &nanos)
		total += nanos
	}
	return total
}

// peakMiB returns the most memory that a process has had resident.
func peakMiB(p *local.Process) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, fmt.Errorf("the benchmark needs Linux: %w", err)
	}
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kib / 1024, err
}

func descriptors(p *local.Process) int {
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID()))
	return len(open)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return milliseconds(times[len(times)/2])
}
