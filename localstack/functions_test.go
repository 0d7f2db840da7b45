//go:build integration

package localstack_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/sqskit/sqskit/internal/tool/local"
	"github.com/sqskit/sqskit/internal/tool/msgfile"
)

var waitForFIFO = flag.Bool("wait-for-fifo", false, "wait out the five minutes in which LocalStack drops a FIFO redrive")

const (
	ohio   = `{"order": "ohio", "postalCode": "43004"}`
	alaska = `{"order": "alaska", "postalCode": "99501"}`
)

func TestLabels(t *testing.T) {
	t.Parallel()
	d := deploy(t, "labels")
	carrier := &d.services.Carrier
	d.failNext.Store(true)
	d.send("", ohio, ohio, alaska)
	first := d.drain()
	d.expect(first, outcome{succeeded: 1, duplicates: 1, inDLQ: 1}, "alaska rejected")
	if first.Retried == 0 || first.Woken == 0 {
		t.Errorf("%d jobs were retried, and %d woken", first.Retried, first.Woken)
	}

	// LocalStack keeps a redriven message's id and count. Each redrive must still start one run.
	d.redrive(1)
	d.expect(d.drain(), outcome{inDLQ: 1}, "alaska rejected")
	carrier.OpenAlaska()
	d.redrive(1)
	d.expect(d.drain(), outcome{succeeded: 1})

	answers := carrier.Statuses()
	same(d, "labels sold, repeated and refused",
		[]int{answers[http.StatusCreated], answers[http.StatusOK], answers[http.StatusUnprocessableEntity]}, 2, 0, 2)
	d.checkPolicy("labels")
}

func TestContent(t *testing.T) {
	t.Parallel()
	d := deploy(t, "content")
	studio := &d.services.Studio
	d.failNext.Store(true)
	d.send("", `{"brief": "garbled-tides"}`, `{"brief": "untitled-ferries"}`, `{"brief": "embargoed-results"}`)
	d.expect(d.drain(), outcome{succeeded: 1, inDLQ: 1}, "embargoed-results exhausted", "untitled-ferries rejected")
	same(d, "drafts that were not withdrawn", studio.Drafts(), "garbled-tides")
	toRepair, err := d.Depth(t.Context(), d.RepairQueue)
	d.ok(err)
	same(d, "messages in the repair queue", []int{toRepair}, 1)

	studio.LiftEmbargo()
	d.redrive(1)
	d.expect(d.drain(), outcome{succeeded: 1})
	same(d, "published", studio.Published(), "embargoed-results", "garbled-tides")
	same(d, "outputs generated", []int{studio.Generated("garbled-tides"), studio.Generated("embargoed-results")}, 2, 1)
	d.checkPolicy("content")
}

func TestIngest(t *testing.T) {
	t.Parallel()
	d := deploy(t, "ingest")
	version := func(dataset string, n int) string { return fmt.Sprintf(`{"dataset": %q, "version": %d}`, dataset, n) }
	stopped := []string{version("broken-routes", 2), version("broken-routes", 3)}
	d.send("dataset", version("flaky-fares", 1), version("flaky-fares", 2), version("broken-routes", 1))
	d.send("dataset", stopped...)
	window := time.After(5*time.Minute + time.Second)
	first := d.drain()
	d.expect(first, outcome{succeeded: 3, inDLQ: 2}, "broken-routes:2 rejected", "broken-routes:3 blocked")
	same(d, "jobs retried", []int{first.Retried}, 2)

	d.services.Snapshots.Mend()
	if *waitForFIFO {
		<-window
	}
	d.redrive(2)
	second := d.drain()
	if second.Messages == 0 && !*waitForFIFO {
		t.Log("known difference from AWS: LocalStack drops a FIFO redrive within 5 minutes of the send, so the messages are sent again")
		d.send("dataset", stopped...)
		second = d.drain()
	}
	d.expect(second, outcome{succeeded: 2})

	registered, err := d.DynamoDB.Scan(t.Context(), &dynamodb.ScanInput{TableName: &d.Template.Table("VersionsTable").Name})
	d.ok(err)
	same(d, "versions registered", []int32{registered.Count}, 5)
	d.checkPolicy("ingest")
}

func (d *deployment) send(groupBy string, bodies ...string) {
	d.Helper()
	messages, err := msgfile.Read(d.Name(), strings.NewReader(strings.Join(bodies, "\n")), groupBy)
	d.ok(err)
	d.ok(d.Send(d.Context(), messages))
}

func (d *deployment) drain() local.Summary {
	d.Helper()
	ctx, cancel := context.WithTimeout(d.Context(), 3*time.Minute)
	defer cancel()
	summary, err := d.Drain(ctx)
	d.ok(err)
	return summary
}

// redrive runs the move task that the console uses.
func (d *deployment) redrive(want int) {
	d.Helper()
	moved, err := d.Redrive(d.Context())
	d.ok(err)
	same(d, "messages moved", []int{moved}, want)
}

type outcome struct{ succeeded, duplicates, inDLQ, lost int }

// expect checks a summary. Each of dead is a job's key and the reason why it died.
func (d *deployment) expect(s local.Summary, want outcome, dead ...string) {
	d.Helper()
	if got := (outcome{s.Succeeded, s.Duplicates, s.InDLQ, len(s.Lost)}); got != want {
		d.Errorf("got %+v, want %+v", got, want)
	}
	var got []string
	for _, f := range s.Dead {
		got = append(got, f.Key+" "+f.Reason)
	}
	slices.Sort(got)
	same(d, "dead jobs", got, dead...)
}
