package handler

import (
	"net/http"
	"runtime"
	"sync/atomic"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

// This file keeps a healthy message cheap. Nothing here changes a result, and
// docs/performance.md gives what each part saves.

// heapFloor is allocated and never touched. With so small a heap, the collector
// would otherwise run every few batches. Unlike a higher GOGC, it costs a large
// heap no more than a small one.
var heapFloor atomic.Pointer[[]byte]

// layHeapFloor allocates the floor after the first collection. Any earlier, it
// would bring that one forward into the cold start.
func layHeapFloor() {
	garbage := new(*byte)
	runtime.AddCleanup(garbage, func(struct{}) { heapFloor.Store(new(make([]byte, 1536<<10))) }, struct{}{})
}

// pooledHTTP keeps a connection for each job. The SDK keeps 10, so a larger
// batch would shake hands again each time.
func pooledHTTP() *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = mostConcurrency, mostConcurrency
	})
}
