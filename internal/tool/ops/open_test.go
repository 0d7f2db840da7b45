package ops

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqskit/sqskit/internal/sim/memqueue"
)

// stackPages are ListStackResources replies by stack and token: the next token, then type=id.
var stackPages = map[string]string{
	"shop":   "2 Lambda::Function=labels Lambda::EventSourceMapping=labels Lambda::EventSourceMapping=stream Lambda::EventSourceMapping=",
	"shop2":  " CloudFormation::Stack=nested Lambda::EventSourceMapping=plain",
	"nested": " Lambda::EventSourceMapping=content",
	"two":    " Lambda::EventSourceMapping=labels Lambda::EventSourceMapping=mail",
	"own":    " Lambda::EventSourceMapping=plain",
	"empty":  " Lambda::Function=labels",
}

// account mocks CloudFormation and Lambda. A mapping, its function and its queue share a name.
func account(t *testing.T) aws.Config {
	queues := memqueue.New(1)
	for _, chain := range []string{"dead", "mail-dead", "repair", "labels dead", "content dead", "mail mail-dead", "plain"} {
		name, dlq, redrives := strings.Cut(chain, " ")
		in := &sqs.CreateQueueInput{QueueName: &name}
		if redrives {
			in.Attributes = map[string]string{"RedrivePolicy": `{"deadLetterTargetArn":"` + dlq + `","maxReceiveCount":30}`}
		}
		must(queues.CreateQueue(t.Context(), in))
	}
	env := map[string]string{
		"labels": `"IDEMPOTENCY_TABLE":"jobs"`, "mail": `"IDEMPOTENCY_TABLE":"mails"`,
		"content": `"IDEMPOTENCY_TABLE":"jobs","REPAIR_QUEUE_URL":"http://127.0.0.1/000000000000/repair"`,
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /2015-03-31/event-source-mappings/{id}", func(w http.ResponseWriter, r *http.Request) {
		id, service := r.PathValue("id"), "sqs"
		if id == "stream" {
			service = "kinesis"
		}
		fmt.Fprintf(w, `{"EventSourceArn":"arn:aws:%s:us-east-1:000000000000:%s","FunctionArn":"%[2]s:live"}`, service, id)
	})
	mux.HandleFunc("GET /2015-03-31/functions/{name}/configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"Environment":{"Variables":{%s}}}`, env[strings.TrimSuffix(r.PathValue("name"), ":live")])
	})
	mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Amz-Target") != "" {
			queues.ServeHTTP(w, r)
			return
		}
		page, ok := stackPages[r.FormValue("StackName")+r.FormValue("NextToken")]
		if !ok {
			http.Error(w, "<ErrorResponse><Error><Code>ValidationError</Code><Message>Stack does not exist</Message></Error></ErrorResponse>", http.StatusBadRequest)
			return
		}
		next, resources, _ := strings.Cut(page, " ")
		fmt.Fprint(w, "<ListStackResourcesResponse><ListStackResourcesResult><StackResourceSummaries>")
		for resource := range strings.FieldsSeq(resources) {
			kind, id, _ := strings.Cut(resource, "=")
			fmt.Fprintf(w, "<member><ResourceType>AWS::%s</ResourceType><PhysicalResourceId>%s</PhysicalResourceId></member>", kind, id)
		}
		fmt.Fprintf(w, "</StackResourceSummaries><NextToken>%s</NextToken></ListStackResourcesResult></ListStackResourcesResponse>", next)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return aws.Config{Region: memqueue.Region, BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
}

func TestOpen(t *testing.T) {
	cfg := account(t)
	for _, c := range []struct {
		Target
		want string // name:role[ours] of each queue, or a part of the error
	}{
		{Target{Stack: "shop"}, "table labels:source[] dead:dlq[labels content] content:source[] repair:repair[content]"},
		{Target{Stack: "shop", Queues: []string{"content"}}, "table content:source[] dead:dlq[content] repair:repair[content]"},
		{Target{Stack: "two", Table: "mails"}, "table mail:source[] mail-dead:dlq[mail]"},
		{Target{Stack: "own"}, "plain:source[]"},
		{Target{Queues: []string{"arn:aws:sqs:us-east-1:000000000000:dead", "repair"}}, "dead:dlq[] repair:repair[]"},
		{Target{Table: "jobs", Queues: []string{*cfg.BaseEndpoint + "/000000000000/mail"}}, "table mail:source[] mail-dead:dlq[mail]"},
		{Target{Stack: "two"}, "with --table: jobs, mails"},
		{Target{Stack: "empty"}, "no function that consumes SQS"},
		{Target{Stack: "nowhere"}, "Stack does not exist"},
		{Target{Queues: []string{"nowhere"}}, "queue nowhere: "},
	} {
		site, err := Open(t.Context(), cfg, c.Target)
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v: %v; want %q", c.Target, err, c.want)
			}
			continue
		}
		var got []string
		if site.Store != nil {
			got = append(got, "table")
		}
		for _, q := range site.Queues {
			got = append(got, fmt.Sprintf("%s:%s%v", q.Name, q.Role, q.ours))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %q, want %q", c.Target, got, c.want)
		}
	}
}
