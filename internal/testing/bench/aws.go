package main

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const latency = 10 * time.Millisecond

// An item holds each attribute's type and value. All of ours are scalars.
type item map[string]map[string]json.RawMessage

// units is what DynamoDB bills to write it: one for each KB of names and values.
func (it item) units() int {
	size := 0
	for name, attribute := range it {
		size += len(name)
		for _, value := range attribute {
			text, _ := strconv.Unquote(string(value))
			size += len(text)
		}
	}
	return (size + 1023) / 1024
}

// fakeAWS answers each call after [latency]. It does only what the contenders
// need, since it shares the processors with them.
type fakeAWS struct {
	mu    sync.Mutex
	items map[string]item
	bill  bill
}

type bill struct{ calls, writeUnits int }

// takeBill returns the calls since the last time.
func (a *fakeAWS) takeBill() (b bill) {
	a.mu.Lock()
	defer a.mu.Unlock()
	b, a.bill = a.bill, b
	return b
}

func (a *fakeAWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	due := time.Now().Add(latency)
	status, body := a.answer(r)
	time.Sleep(time.Until(due))
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.Header().Set("X-Amz-Crc32", fmt.Sprint(crc32.ChecksumIEEE([]byte(body))))
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

func (a *fakeAWS) answer(r *http.Request) (int, string) {
	var in struct {
		Item, Key           item
		ConditionExpression string
	}
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return http.StatusBadRequest, `{"__type":"SerializationException"}`
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bill.calls++
	switch _, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); operation {
	case "PutItem":
		id := string(in.Item["id"]["S"])
		a.bill.writeUnits += max(in.Item.units(), a.items[id].units())
		if held := a.items[id]; held != nil && strings.HasPrefix(in.ConditionExpression, "attribute_not_exists") {
			data, _ := json.Marshal(held) // it was decoded from JSON
			return http.StatusBadRequest, `{"__type":"ConditionalCheckFailedException","Item":` + string(data) + `}`
		}
		a.items[id] = in.Item
	case "GetItem": // only of a healthy gate, which has no item
	case "UpdateItem":
		a.bill.writeUnits += a.items[string(in.Key["id"]["S"])].units()
	case "GetQueueAttributes":
		return http.StatusOK, `{"Attributes":{"VisibilityTimeout":"180","RedrivePolicy":"{\"maxReceiveCount\":30}"}}`
	case "ChangeMessageVisibilityBatch":
	default:
		return http.StatusBadRequest, `{"__type":"UnknownOperationException"}`
	}
	return http.StatusOK, "{}"
}
