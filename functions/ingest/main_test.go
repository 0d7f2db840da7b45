package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqskit/sqskit/functions/internal/api"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/internal/testing/sandbox"
	"github.com/sqskit/sqskit/retry"
)

// tables keeps every write to the versions table that DynamoDB would accept.
type tables struct {
	mu       sync.Mutex
	rows     int
	versions []string
	down     bool
	tries    []time.Time
}

func (db *tables) PutItem(ctx context.Context, in *dynamodb.PutItemInput, _ ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	version := in.Item["dataset"].(*types.AttributeValueMemberS).Value + "@" + in.Item["version"].(*types.AttributeValueMemberN).Value
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case *in.TableName == "rows":
		db.rows++
	case db.down:
		db.tries = append(db.tries, time.Now())
		return nil, &types.InternalServerError{}
	case in.ConditionExpression != nil && slices.Contains(db.versions, version):
		return nil, &types.ConditionalCheckFailedException{}
	default:
		db.versions = append(db.versions, version)
	}
	return &dynamodb.PutItemOutput{}, nil
}

func deploy(t *testing.T, opts handlertest.Options) (*handlertest.Stack[snapshot], *tables, *sandbox.Snapshots) {
	services, db := sandbox.New(), &tables{}
	opts.FIFO, opts.MaxReceiveCount = true, 60
	l := loader{api.Client{HTTP: services.Client()}, catalog{db, "rows", "versions"}}
	return handlertest.New(t, l.ingest, config, opts), db, &services.Snapshots
}

func TestABrokenVersionStopsItsDatasetUntilItIsMended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack, db, source := deploy(t, handlertest.Options{})
		stack.Send(snapshot{"broken", 1}, snapshot{"broken", 2}, snapshot{"broken", 3})
		stack.Drain()
		if got := fmt.Sprint(db.versions, db.rows, " ", stack.Job("broken:3").Reason); got != "[broken@1] 3 blocked" {
			t.Errorf("got %s", got)
		}
		source.Mend()
		stack.Redrive()
		stack.Drain()
		if got := fmt.Sprint(db.versions); got != "[broken@1 broken@2 broken@3]" {
			t.Errorf("got %s", got)
		}
	})
}

func TestThreeRetriesThatDoNotLoadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack, db, _ := deploy(t, handlertest.Options{})
		db.down = true
		stack.Send(snapshot{"a", 1})
		stack.Drain()
		var gaps []time.Duration
		for i, at := range db.tries[1:] {
			gaps = append(gaps, at.Sub(db.tries[i]))
		}
		if got := fmt.Sprint(gaps, db.rows); got != "[10s 20s 40s] 3" {
			t.Errorf("got %s", got)
		}
	})
}

func TestNoCrashAddsASecondVersion(t *testing.T) {
	handlertest.CrashEverywhere(t, func(t *testing.T, opts handlertest.Options) {
		stack, db, _ := deploy(t, opts)
		stack.Send(snapshot{"flaky", 1}, snapshot{"flaky", 2})
		stack.Drain()
		if got := fmt.Sprint(db.versions, len(stack.DeadLetters())); got != "[flaky@1 flaky@2] 0" {
			t.Errorf("got %s", got)
		}
	})
}

func TestReadRows(t *testing.T) {
	const a, b = `{"id":"a","name":"A"}`, `{"id":"b","name":"B","n":9007199254740993}`
	for text, want := range map[string]string{
		a + "\n" + b:                            a + b,
		"\ufeff" + a + "\r\n \r\n" + b + "\r\n": a + b,
		a + "\n\n" + `{"id":"b"}`:               `permanent: line 3: "id" and "name" are required`,
		a + "\n" + a:                            "permanent: line 2: it repeats the id of line 1",
		a + ",\n":                               "permanent: line 1: invalid character",
		"{\"id\":\"a\",\"name\":\"\xe9\"}":      "permanent: line 1: it is not UTF-8",
		"\n":                                    "permanent: the snapshot has no rows",
		strings.Repeat(" ", maxSnapshot+1):      "permanent: the snapshot is over 16 MiB",
	} {
		rows, err := readRows(strings.NewReader(text))
		got := ""
		for _, r := range rows {
			got += string(r.line)
		}
		if err != nil {
			got = fmt.Sprintf("%s: %v", retry.Classify(err).Class, err)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%.40q: got %s", text, got)
		}
	}
	if _, err := readRows(iotest.TimeoutReader(strings.NewReader(a))); retry.Classify(err).Class != retry.Transient {
		t.Errorf("a broken download gave %v", err)
	}
}
