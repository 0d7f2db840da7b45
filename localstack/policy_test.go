//go:build integration

package localstack_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
)

// A recorder notes what a function asks of AWS, as "action resource-name".
type recorder struct {
	mu   sync.Mutex
	used map[string]bool
}

func (c *recorder) intercept(next http.Handler) http.Handler {
	c.used = map[string]bool{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // next refuses a broken request
		var call struct{ TableName, IndexName, QueueURL string }
		_ = json.Unmarshal(body, &call)

		api, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		service := cmp.Or(map[string]string{"AmazonSQS": "sqs", "DynamoDB_20120810": "dynamodb"}[api], "unknown")
		action := service + ":" + strings.TrimSuffix(operation, "Batch") // SQS has no batch permissions
		resource := cmp.Or(call.TableName, path.Base(call.QueueURL))
		if call.IndexName != "" {
			resource += "/index/" + call.IndexName
		}
		c.mu.Lock()
		c.used[action+" "+resource] = true
		c.mu.Unlock()

		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// checkPolicy holds the template's own statements to the calls that were made:
// emulators ignore IAM, so nothing else would show a missing or a spare grant.
func (d *deployment) checkPolicy(function string) {
	d.Helper()
	f, err := d.Template.Function(function)
	d.ok(err)
	d.ok(cmp.Or(f.Permissions.Unread...))
	names := map[string]string{}
	for _, q := range d.Template.Queues {
		names[q.ARN] = q.Name
	}
	for _, table := range d.Template.Tables {
		names[table.ARN] = table.Name
		for _, index := range table.Indexes.Value {
			names[table.ARN+"/index/"+index.Name] = table.Name + "/index/" + index.Name
		}
	}

	granted := map[string]bool{}
	for _, s := range f.Permissions.Statements {
		if s.Implicit { // for Lambda's poller
			continue
		}
		if s.Deny || s.NotAction || s.NotResource || s.Conditional {
			d.Errorf("%s: the statement is not a plain grant", s.Pos)
		}
		for _, resource := range s.Resources {
			d.ok(resource.Err)
			for _, action := range s.Actions {
				granted[action+" "+cmp.Or(names[resource.Value], resource.Value)] = true
			}
		}
	}
	d.calls.mu.Lock()
	defer d.calls.mu.Unlock()
	same(d, "calls, against the policy's grants", slices.Sorted(maps.Keys(d.calls.used)), slices.Sorted(maps.Keys(granted))...)
}
