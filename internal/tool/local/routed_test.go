package local

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/internal/engine/codec"
	"github.com/sqskit/sqskit/internal/tool/msgfile"
	"github.com/sqskit/sqskit/job"
)

// buildRouted returns a folder with the bootstrap of testdata/routed.
func buildRouted(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	if _, err := Build(tb.Context(), "testdata/routed", dir); err != nil {
		tb.Fatal(err)
	}
	return dir
}

func orders(tb testing.TB, ids ...string) []msgfile.Message {
	tb.Helper()
	var file strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&file, "{\"id\":%q}\n", id)
	}
	read, err := msgfile.Options{Attributes: map[string]string{codec.KindAttribute: "order"}}.Read("orders", strings.NewReader(file.String()))
	if err != nil {
		tb.Fatal(err)
	}
	return read.Messages
}

func TestRoutedPackage(t *testing.T) {
	t.Parallel()
	const patience = 3 * time.Second // long enough for the clock to start probing
	dir := buildRouted(t)
	routed := func(t *testing.T, logger string, ids ...string) *run {
		t.Parallel()
		r := start(t, "", Config{Package: dir, Speedup: 600, Patience: patience, Env: map[string]string{"LOGGER": logger}})
		r.ok(r.Send(t.Context(), orders(t, ids...)))
		return r
	}

	for _, logger := range []string{"default", "text", "warnings"} {
		t.Run("the summary with the logger "+logger, func(t *testing.T) {
			got := routed(t, logger, "a", "a", "flaky", "soon", "abort", "skip", "bad").drain("remind soon", "1 cancelled", "1 sent by jobs")
			for i := range got.Dead {
				got.Dead[i].MessageID = ""
			}
			want := Summary{
				Messages: 8, SentByJobs: 1, Succeeded: 4, Skipped: 1, Cancelled: 1, Duplicates: 1, Retried: 1, InDLQ: 1,
				Dead: []Failure{{Kind: "order", Key: "bad", Reason: "rejected", Class: "permanent", Error: "no"}}, Lost: []Failure{},
			}
			if got.Woken = 0; !reflect.DeepEqual(got, want) { // whether a wait is parked depends on the machine's speed
				t.Errorf("got %+v\nwant %+v", got, want)
			}
		})
	}

	t.Run("a parked job is cancelled from outside", func(t *testing.T) {
		r := routed(t, "", "next month")
		r.await("scheduled")
		client := &job.Client{SQS: r.SQS, QueueURL: r.Queue.URL, Store: idempotency.NewDynamoDB(r.DynamoDB, r.Table)}
		r.ok(job.Kind[struct{}]{Name: "remind"}.Cancel(t.Context(), client, "next month"))
		r.drain("2 messages: 1 succeeded, 0 duplicates, 0 dead, 1 cancelled\n")
	})

	for _, outage := range []string{"down", "down slowly", "down with Retry-After"} {
		t.Run("a run ends although its dependency stays "+outage, func(t *testing.T) {
			r := routed(t, "", outage+" 1", outage+" 2", outage+" 3", outage+" 4", outage+" 5", outage+" 6")
			r.drain("6 messages: 0 succeeded, 0 duplicates, 0 dead, 6 still parked", "the breaker of gate shop has been open for over 3s")
		})
	}
}

// BenchmarkRun fails if a message takes over 1.3 times as long among 100,000 as among 10,000.
func BenchmarkRun(b *testing.B) {
	dir := buildRouted(b)
	each := map[int]time.Duration{}
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			ids := make([]string, n)
			for i := range ids {
				ids[i] = fmt.Sprint("order-", i)
			}
			for b.Loop() {
				each[n] = timeRun(b, dir, ids) / time.Duration(n)
			}
			b.ReportMetric(float64(each[n].Microseconds()), "µs/message")
		})
	}
	if small, large := each[10_000], each[100_000]; small > 0 && large > small*13/10 {
		b.Errorf("a message takes %v among 100,000, and %v among 10,000", large, small)
	}
}

// timeRun times all but the start of a run: reading, sending, handling and the summary.
func timeRun(b *testing.B, dir string, ids []string) time.Duration {
	b.Helper()
	s, err := Start(b.Context(), Config{Package: dir, Speedup: DefaultSpeedup, OnEvent: Printer(io.Discard)})
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	began := time.Now()
	if err := s.Send(b.Context(), orders(b, ids...)); err != nil {
		b.Fatal(err)
	}
	if summary, err := s.Drain(b.Context()); err != nil || summary.Succeeded != len(ids) {
		b.Fatalf("%+v, %v", summary, err)
	}
	return time.Since(began)
}
