package outage

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/internal/sim/mapping"
	"github.com/sqskit/sqskit/internal/sim/memqueue"
	"github.com/sqskit/sqskit/retry"
)

var seed = flag.Uint64("seed", 0, "run the simulation with this seed")

const (
	jobs         = 10_000
	traffic      = 30 * time.Minute
	environments = 20
	outageStart  = 10 * time.Minute
	callTime     = 100 * time.Millisecond
	window       = 10 * time.Second
	normalRate   = float64(jobs) * float64(window) / float64(traffic)
)

// A dependency is down for a while, and notes every call.
type dependency struct {
	start, down, up time.Time

	mu       sync.Mutex
	figures  figures
	calls    map[time.Duration]int // after recovery, by window
	finished map[int]bool
	sent     []time.Time
}

type figures struct {
	dead, duringOutage, peak int
	cleared                  time.Duration // from recovery until the last job sent before it succeeds
}

func newDependency(outage time.Duration) *dependency {
	now := time.Now()
	d := &dependency{start: now, down: now.Add(outageStart), up: now.Add(outageStart + outage), calls: map[time.Duration]int{}, finished: map[int]bool{}}
	random := rand.New(rand.NewPCG(*seed, 0))
	for range jobs {
		d.sent = append(d.sent, now.Add(time.Millisecond+time.Duration(random.Int64N(int64(traffic)))))
	}
	slices.SortFunc(d.sent, time.Time.Compare)
	return d
}

func (d *dependency) call(_ context.Context, job int) error {
	now := time.Now()
	// A little spread keeps two calls from ending at one instant, in either order.
	defer time.Sleep(callTime + time.Duration(job))
	d.mu.Lock()
	defer d.mu.Unlock()
	if now.After(d.down) && now.Before(d.up) {
		d.figures.duringOutage++
		return errors.New("down")
	}
	d.finished[job] = true
	if since := now.Sub(d.up); since >= 0 {
		d.calls[since/window]++
		d.figures.peak = max(d.figures.peak, d.calls[since/window])
		if d.sent[job].Before(d.up) {
			d.figures.cleared = since
		}
	}
	return nil
}

func (d *dependency) produce(send func(job int)) {
	for job, at := range d.sent {
		time.Sleep(time.Until(at))
		send(job)
	}
}

// simulate runs a consumer, which returns the depth of its DLQ.
func simulate(t *testing.T, outage time.Duration, consume func(*testing.T, *dependency) int) (f figures) {
	synctest.Test(t, func(t *testing.T) {
		d := newDependency(outage)
		dead := consume(t, d)
		if f = d.figures; len(d.finished)+dead != jobs {
			t.Errorf("%d jobs succeeded and %d are in the DLQ, of %d", len(d.finished), dead, jobs)
		}
		f.dead = dead
	})
	return f
}

// sqskit is the real handler, with the policy of functions/labels.
func sqskit(breaker *handler.Breaker) func(*testing.T, *dependency) int {
	return func(t *testing.T, d *dependency) int {
		stack := handlertest.New(t, d.call, handler.Config[int]{
			Key:     strconv.Itoa,
			Retry:   retry.Policy{MaxAttempts: 8, Backoff: retry.Exponential{Initial: 15 * time.Second, Max: 10 * time.Minute}},
			Breaker: breaker,
			Logger:  slog.New(slog.DiscardHandler),
		}, handlertest.Options{Environments: environments, Seed: *seed})
		go d.produce(func(job int) { stack.Send(job) })
		stack.Run(traffic + time.Second)
		stack.Drain()
		return len(stack.DeadLetters())
	}
}

// plain reports failures and leaves the rest to the queue.
func plain(t *testing.T, d *dependency) int {
	server := memqueue.New(*seed)
	dlq, err1 := server.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("dlq")})
	queue, err2 := server.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("queue"), Attributes: map[string]string{
		"VisibilityTimeout": "180",
		"RedrivePolicy":     `{"maxReceiveCount":5,"deadLetterTargetArn":"arn:aws:sqs:` + memqueue.Region + `:` + memqueue.Account + `:dlq"}`,
	}})
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	m := mapping.Mapping{Client: server, QueueURL: *queue.QueueUrl, ReportFailures: true}
	m.Invoke = func(ctx context.Context, event events.SQSEvent) ([]byte, error) {
		var response events.SQSEventResponse
		for _, r := range event.Records {
			if job, _ := strconv.Atoi(r.Body); d.call(ctx, job) != nil {
				response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: r.MessageId})
			}
		}
		return json.Marshal(response)
	}

	var running sync.WaitGroup
	for range environments {
		running.Go(func() {
			for time.Since(d.start) < 2*traffic {
				if _, err := m.Poll(t.Context(), mapping.MaxWait); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	d.produce(func(job int) {
		if _, err := server.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: queue.QueueUrl, MessageBody: new(strconv.Itoa(job))}); err != nil {
			t.Error(err)
		}
	})
	running.Wait()
	return len(server.Peek(*dlq.QueueUrl))
}

func TestOutage(t *testing.T) {
	if *seed == 0 {
		t.Skip(`about a minute of CPU, far more under the race detector: "make outage" runs it`)
	}
	var short, long []figures
	for _, consume := range []func(*testing.T, *dependency) int{plain, sqskit(nil), sqskit(&handler.Breaker{})} {
		short = append(short, simulate(t, 10*time.Minute, consume))
		long = append(long, simulate(t, 2*time.Hour, consume))
	}

	table := "| Figure | Plain redelivery | Backoff alone | Backoff, breaker and budget | Target |\n|---|---|---|---|---|\n"
	row := func(name, target string, met bool, cell func(i int) string) {
		table += fmt.Sprintf("| %s | %s | %s | %s | %s |\n", name, cell(0), cell(1), cell(2), target)
		if !met {
			t.Errorf("%s: %s misses the target of %s", name, cell(2), target)
		}
	}
	share := func(i int) float64 { return 100 * float64(short[i].duringOutage) / float64(short[0].duringOutage) }
	row("Healthy jobs in the DLQ", "0", short[2].dead == 0, func(i int) string { return strconv.Itoa(short[i].dead) })
	row("The same, with a 2-hour outage", "0", long[2].dead == 0, func(i int) string { return strconv.Itoa(long[i].dead) })
	row("Calls during the 10 minutes", "at most 5%", share(2) <= 5, func(i int) string {
		return fmt.Sprintf("%d (%.1f%%)", short[i].duringOutage, share(i))
	})
	row("Peak calls per 10 s after recovery", "at most 3× normal", float64(short[2].peak) <= 3*normalRate, func(i int) string {
		return fmt.Sprintf("%d (%.1f×)", short[i].peak, float64(short[i].peak)/normalRate)
	})
	row("Backlog cleared after", "at most 15 min", short[2].cleared <= 15*time.Minute, func(i int) string {
		return fmt.Sprintf("%.1f min", short[i].cleared.Minutes())
	})
	fmt.Print("\n", table, "\n")

	if doc, err := os.ReadFile("../../../docs/outages.md"); *seed == 1 && (err != nil || !strings.Contains(string(doc), table)) {
		t.Error("docs/outages.md does not hold this table")
	}
}
