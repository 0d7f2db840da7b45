package handler

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/sqskit/sqskit/retry"
)

// Each function here looks for a telltale word first, to spare other bodies a parse.

// unwrapSNS returns the message inside an SNS envelope, and its id.
func unwrapSNS(body string) (message, id string, ok bool) {
	var sns struct {
		Type, TopicArn, MessageID string
		Message                   *string
	}
	if !strings.Contains(body, `"TopicArn"`) || json.Unmarshal([]byte(body), &sns) != nil ||
		sns.Type != "Notification" || sns.TopicArn == "" || sns.Message == nil {
		return "", "", false
	}
	return *sns.Message, sns.MessageID, true
}

var errS3Test = retry.Mark(retry.Skip, errors.New("S3 sent this event to test the notification"))

func isS3Test(body string) bool {
	var s3 struct{ Service, Event string }
	return strings.Contains(body, `"s3:TestEvent"`) && json.Unmarshal([]byte(body), &s3) == nil &&
		s3.Service == "Amazon S3" && s3.Event == "s3:TestEvent"
}

func eventDetail(body string) (string, error) {
	var event struct{ Detail json.RawMessage }
	if json.Unmarshal([]byte(body), &event) != nil || event.Detail == nil {
		return "", errors.New(`the body is not an EventBridge event: it has no "detail"`)
	}
	return string(event.Detail), nil
}
