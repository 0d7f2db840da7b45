package handler

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	endpoints "github.com/aws/smithy-go/endpoints"
)

// This file keeps a healthy message cheap. Most of its processor time goes to
// the SDK's two writes.

// heapFloor is allocated and never touched. With so small a heap, the collector
// would otherwise run every few batches. Unlike a higher GOGC, it costs a large
// heap no more than a small one.
const heapFloor = 1536 << 10

// growStack makes room for an SDK call while the stack is still shallow. Left to
// itself, the runtime copies it several times, when it is deep.
//
//go:noinline
func growStack() {
	var frame [40 << 10]byte
	runtime.KeepAlive(&frame)
}

// pooledHTTP keeps a connection for each job. The SDK keeps 10, so a larger
// batch would shake hands again each time.
func pooledHTTP() *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = mostConcurrency, mostConcurrency
	})
}

func leanDynamoDB(o *dynamodb.Options) {
	o.HTTPClient = oneWrite{o.HTTPClient}
	o.EndpointResolverV2 = &lastEndpoint{rules: o.EndpointResolverV2}
}

// oneWrite sends a request's headers and body together. net/http does that only
// for a body that it knows to be in memory, and the SDK's wrapper hides that.
type oneWrite struct{ next dynamodb.HTTPClient }

func (c oneWrite) Do(req *http.Request) (*http.Response, error) {
	if req.ContentLength > 0 {
		body := make([]byte, req.ContentLength)
		if _, err := io.ReadFull(req.Body, body); err != nil {
			return nil, err
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	return c.next.Do(req)
}

// lastEndpoint spares each call the SDK's endpoint rules. With one client and
// one table, only the credentials' account can change their answer.
type lastEndpoint struct {
	rules dynamodb.EndpointResolverV2
	last  atomic.Pointer[accountEndpoint]
}

type accountEndpoint struct {
	account  string
	endpoint endpoints.Endpoint
}

func (r *lastEndpoint) ResolveEndpoint(ctx context.Context, p dynamodb.EndpointParameters) (endpoints.Endpoint, error) {
	account := aws.ToString(p.AccountId)
	if last := r.last.Load(); last != nil && last.account == account {
		return last.endpoint, nil
	}
	endpoint, err := r.rules.ResolveEndpoint(ctx, p)
	if err == nil {
		r.last.Store(&accountEndpoint{account, endpoint})
	}
	return endpoint, err
}
