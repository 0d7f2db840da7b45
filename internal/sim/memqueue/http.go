package memqueue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
)

// maxRequest leaves room for JSON to escape every byte of the largest batch.
const maxRequest = 8 * MaxSize

// An operation decodes a request and makes the call. The SDK's field names are
// the protocol's, so its types serve as they are.
type operation func(ctx context.Context, s *Server, request io.Reader) ([]byte, error)

var operations = map[string]operation{
	"CancelMessageMoveTask":        serve((*Server).CancelMessageMoveTask),
	"ChangeMessageVisibility":      serve((*Server).ChangeMessageVisibility),
	"ChangeMessageVisibilityBatch": serve((*Server).ChangeMessageVisibilityBatch),
	"CreateQueue":                  serve((*Server).CreateQueue),
	"DeleteMessage":                serve((*Server).DeleteMessage),
	"DeleteMessageBatch":           serve((*Server).DeleteMessageBatch),
	"DeleteQueue":                  serve((*Server).DeleteQueue),
	"GetQueueAttributes":           serve((*Server).GetQueueAttributes),
	"GetQueueUrl":                  serve((*Server).GetQueueUrl),
	"ListDeadLetterSourceQueues":   serve(listSources),
	"ListMessageMoveTasks":         serve((*Server).ListMessageMoveTasks),
	"ReceiveMessage":               serve((*Server).ReceiveMessage),
	"SendMessage":                  serve((*Server).SendMessage),
	"SendMessageBatch":             serve((*Server).SendMessageBatch),
	"SetQueueAttributes":           serve((*Server).SetQueueAttributes),
	"StartMessageMoveTask":         serve((*Server).StartMessageMoveTask),
}

// sourceList has the one field whose name in the protocol is not the SDK's.
type sourceList struct {
	URLs []string `json:"queueUrls"`
}

func listSources(s *Server, ctx context.Context, in *sqs.ListDeadLetterSourceQueuesInput, _ ...func(*sqs.Options)) (*sourceList, error) { //nolint:revive // shaped as a method expression
	out, err := s.ListDeadLetterSourceQueues(ctx, in)
	if err != nil {
		return nil, err
	}
	return &sourceList{out.QueueUrls}, nil
}

// queryCodes are the older codes that clients report in place of these errors' names.
var queryCodes = map[string]string{
	"BatchEntryIdsNotDistinct":     "AWS.SimpleQueueService.BatchEntryIdsNotDistinct",
	"BatchRequestTooLong":          "AWS.SimpleQueueService.BatchRequestTooLong",
	"EmptyBatchRequest":            "AWS.SimpleQueueService.EmptyBatchRequest",
	"InvalidBatchEntryId":          "AWS.SimpleQueueService.InvalidBatchEntryId",
	"QueueDoesNotExist":            "AWS.SimpleQueueService.NonExistentQueue",
	"QueueNameExists":              "QueueAlreadyExists",
	"TooManyEntriesInBatchRequest": "AWS.SimpleQueueService.TooManyEntriesInBatchRequest",
}

var statuses = map[string]int{
	"OverLimit":                 http.StatusForbidden,
	"ReceiptHandleIsInvalid":    http.StatusNotFound,
	"ResourceNotFoundException": http.StatusNotFound,
}

func serve[In, Out any](call func(*Server, context.Context, *In, ...func(*sqs.Options)) (*Out, error)) operation {
	return func(ctx context.Context, s *Server, request io.Reader) ([]byte, error) {
		// Reading to the end lets net/http notice a client that leaves a long poll.
		body, err := io.ReadAll(request)
		var in In
		if err = cmp.Or(err, json.Unmarshal(body, &in)); err != nil {
			return nil, refusal("SerializationException", err.Error())
		}
		out, err := call(s, ctx, &in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}
}

// ServeHTTP speaks the JSON protocol of the AWS SDKs. It checks no signature.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	name := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS.")
	op := operations[name]
	if op == nil {
		writeError(w, refusal("InvalidAction", "the in-memory SQS does not have the call "+name))
		return
	}
	ctx := context.WithValue(r.Context(), originKey{}, "http://"+r.Host)
	reply, err := op(ctx, s, http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		writeError(w, err)
		return
	}
	_, _ = w.Write(reply) // the client has gone
}

func writeError(w http.ResponseWriter, err error) {
	fault, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	code := fault.ErrorCode()
	w.Header().Set("X-Amzn-Query-Error", cmp.Or(queryCodes[code], code)+";Sender")
	w.WriteHeader(cmp.Or(statuses[code], http.StatusBadRequest))
	_ = json.NewEncoder(w).Encode(map[string]string{"__type": "com.amazonaws.sqs#" + code, "message": fault.ErrorMessage()})
}

type originKey struct{}

// queueURL points at this server when it was called over HTTP, because some
// SDKs send their requests to the queue's URL.
func queueURL(ctx context.Context, name string) string {
	origin, _ := ctx.Value(originKey{}).(string)
	return cmp.Or(origin, "https://sqs."+Region+".amazonaws.com") + "/" + Account + "/" + name
}
