package memtable

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// Package idempotency runs its conformance suite on this server.

func TestCalls(t *testing.T) {
	server := New(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "passed on %d bytes", len(body))
	}))
	const (
		jobs    = `{"TableName":"jobs"`
		create  = jobs + `,"GlobalSecondaryIndexes":[{"IndexName":"trouble","KeySchema":[{"AttributeName":"trouble"}]}]}`
		item    = `{"id":{"S":"a"},"n":{"N":"9007199254740993"},"list":{"L":[]}}`
		theirs  = `{"TableName":"rows","GlobalSecondaryIndexes":[{"IndexName":"waiting","KeySchema":[{"AttributeName":"status"}]}]}`
		refused = "only sqskit's own calls"
	)
	for _, c := range []struct{ call, request, want string }{
		{"CreateTable", theirs, fmt.Sprint("passed on ", len(theirs))},
		{"UpdateItem", `{"TableName":"rows"}`, "passed on"},
		{"ListTables", `{`, "passed on"},
		{"CreateTable", create, `"TableStatus":"ACTIVE"`},
		{"PutItem", jobs + `,"Item":` + item + `}`, "{}"},
		{"CreateTable", create, "ResourceInUseException"},
		{"GetItem", jobs + `,"Key":{"id":{"S":"a"}}}`, item},
		{"PutItem", jobs + `,"Item":{"id":{"S":"a"}},"ConditionExpression":"attribute_not_exists(id)","ReturnValuesOnConditionCheckFailure":"ALL_OLD"}`, item},
		{"PutItem", jobs + `,"Item":{}}`, "Missing the key id"},
		{"PutItem", jobs + `,"Item":` + item + `,"ConditionExpression":"n > :n"}`, refused},
		{"Scan", jobs + `,"FilterExpression":"n > :n"}`, refused},
		{"UpdateItem", jobs + `}`, refused},
		{"Query", jobs + `,"IndexName":"waiting","KeyConditionExpression":"wait_shard = :shard"}`, "does not have the specified index"},
		{"DeleteTable", jobs + `}`, "TableDescription"},
		{"GetItem", jobs + `}`, "passed on"},
	} {
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(c.request)), httptest.NewRecorder()
		r.Header.Set("X-Amz-Target", "DynamoDB_20120810."+c.call)
		if server.ServeHTTP(w, r); !strings.Contains(w.Body.String(), c.want) {
			t.Errorf("%s %s: got %s, want %s", c.call, c.request, w.Body, c.want)
		}
	}
}

// The time of a write must not grow with the table: compare -benchtime 1000x and 100000x.
func BenchmarkPut(b *testing.B) {
	table := newTable(description{})
	for i := 0; b.Loop(); i++ {
		item := fmt.Appendf(nil, `{"id":{"S":"%d"},"wait_shard":{"S":"%d"},"wait_place":{"S":"%09[1]d"}}`, i, i%8)
		if _, err := table.put(b.Context(), putInput{Item: item}); err != nil {
			b.Fatal(err)
		}
	}
}
