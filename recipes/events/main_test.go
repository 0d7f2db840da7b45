package main

import (
	"testing"
	"testing/synctest"

	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/recipes/api/apitest"
)

func TestEachEventFindsItsRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := apitest.Serve(t, nil)
		stack := handlertest.NewRoutes(t, router, handlertest.Options{}, routes...)
		for _, body := range []string{
			`{"Type":"Notification","MessageId":"1","TopicArn":"arn:aws:sns:us-east-1:123456789012:shop","Message":"{\"id\":\"A-1\"}",
				"MessageAttributes":{"eventType":{"Type":"String","Value":"order.paid"}}}`,
			`{"version":"0","id":"2","detail-type":"Order Returned","source":"shop","detail":{"id":"A-1"}}`,
			`{"Records":[{"eventSource":"aws:s3","s3":{"bucket":{"name":"photos"},"object":{"key":"a+b.png","sequencer":"0A"}}}]}`,
			`{"Service":"Amazon S3","Event":"s3:TestEvent"}`,
		} {
			stack.SendMessage(handlertest.Message{Body: body})
			stack.SendMessage(handlertest.Message{Body: body})
			stack.Drain()
		}
		if got := server.Effects(); got != "/receipts /refunds /thumbnails" || len(stack.DeadLetters()) > 0 {
			t.Errorf("got %s, and %+v", got, stack.DeadLetters())
		}
	})
}
