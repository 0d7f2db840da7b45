package queuetest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const mebibyte = 1 << 20

type attributes = map[string]types.MessageAttributeValue

var sendCases = map[string]func(*fixture){
	"QueueLookup": func(f *fixture) {
		q := f.queue(standard)
		out, err := f.GetQueueUrl(f.Context(), &sqs.GetQueueUrlInput{QueueName: &q.name})
		f.ok(err)
		equal(f, "URL", *out.QueueUrl, *q.url)
		equal(f, "default retention", q.attribute("MessageRetentionPeriod"), "345600")
		_, err = f.GetQueueUrl(f.Context(), &sqs.GetQueueUrlInput{QueueName: aws.String(q.name + "-not")})
		if _, ok := errors.AsType[*types.QueueDoesNotExist](err); !ok {
			f.Errorf("error = %v, want QueueDoesNotExist", err)
		}
	},
	"RoundTrip": func(f *fixture) {
		q := f.queue(standard)
		const body = "{\"id\": 9007199254740993, \"to\": \"<Zoë> 📦\"}\r\n"
		f.ok(q.try(sqs.SendMessageInput{MessageBody: aws.String(body), MessageAttributes: attributes{
			"tenant": text("acme"),
			"seal":   {DataType: aws.String("Binary.png"), BinaryValue: []byte{0, 255}},
		}}))
		m := q.expect(body)[0]
		equal(f, "tenant", aws.ToString(m.MessageAttributes["tenant"].StringValue), "acme")
		equal(f, "seal", string(m.MessageAttributes["seal"].BinaryValue), "\x00\xff")
		equal(f, "receive count", m.Attributes["ApproximateReceiveCount"], "1")
		equal(f, "digits of SentTimestamp", len(m.Attributes["SentTimestamp"]), 13)
		equal(f, "in flight", q.attribute("ApproximateNumberOfMessagesNotVisible"), "1")
		out, err := f.DeleteMessageBatch(f.Context(), &sqs.DeleteMessageBatchInput{
			QueueUrl: q.url, Entries: []types.DeleteMessageBatchRequestEntry{{Id: aws.String("0"), ReceiptHandle: m.ReceiptHandle}},
		})
		f.ok(err)
		equal(f, "deleted", len(out.Successful), 1)
		equal(f, "in flight after the delete", q.attribute("ApproximateNumberOfMessagesNotVisible"), "0")
		q.expectNone()
	},
	"NumbersAreNormalised": func(f *fixture) {
		q := f.queue(standard)
		f.ok(q.try(sqs.SendMessageInput{MessageBody: aws.String("a"), MessageAttributes: attributes{
			"price": {DataType: aws.String("Number"), StringValue: aws.String("1.50")},
		}}))
		equal(f, "price", aws.ToString(q.expect("a")[0].MessageAttributes["price"].StringValue), "1.5")
	},
	"SizeLimit": func(f *fixture) {
		q, body := f.queue(standard), strings.Repeat("x", mebibyte)
		q.send(body)
		f.refused(q.try(sqs.SendMessageInput{MessageBody: aws.String(body + "x")}), "InvalidParameterValue")
		f.refused(q.try(sqs.SendMessageInput{MessageBody: &body, MessageAttributes: attributes{"a": text("b")}}), "InvalidParameterValue")
		_, err := f.SendMessageBatch(f.Context(), &sqs.SendMessageBatchInput{QueueUrl: q.url, Entries: []types.SendMessageBatchRequestEntry{
			{Id: aws.String("0"), MessageBody: &body}, {Id: aws.String("1"), MessageBody: aws.String("x")},
		}})
		f.refused(err, "BatchRequestTooLong")
	},
	"Characters": func(f *fixture) {
		f.refused(f.queue(standard).try(sqs.SendMessageInput{MessageBody: aws.String("bell \a")}), "InvalidMessageContents")
	},
	"AttributeRules": func(f *fixture) {
		q := f.queue(standard)
		for _, bad := range []attributes{{"AWS.mine": text("a")}, {"a b": text("a")}, {"empty": text("")}} {
			f.refused(q.try(sqs.SendMessageInput{MessageBody: aws.String("a"), MessageAttributes: bad}), "InvalidParameterValue")
		}
	},
	"TenAttributes": func(f *fixture) {
		q, many := f.queue(standard), attributes{}
		for i := range 10 {
			many[fmt.Sprint("a", i)] = text("a")
		}
		f.ok(q.try(sqs.SendMessageInput{MessageBody: aws.String("a"), MessageAttributes: many}))
		many["eleventh"] = text("a")
		f.refused(q.try(sqs.SendMessageInput{MessageBody: aws.String("a"), MessageAttributes: many}), "InvalidParameterValue")
	},
	"BatchRules": func(f *fixture) {
		q := f.queue(standard)
		for code, ids := range map[string]string{
			"EmptyBatchRequest":            "",
			"TooManyEntriesInBatchRequest": "a b c d e f g h i j k",
			"BatchEntryIdsNotDistinct":     "a a",
			"InvalidBatchEntryId":          "a:b",
		} {
			entries := []types.SendMessageBatchRequestEntry{}
			for id := range strings.FieldsSeq(ids) {
				entries = append(entries, types.SendMessageBatchRequestEntry{Id: &id, MessageBody: &id})
			}
			_, err := f.SendMessageBatch(f.Context(), &sqs.SendMessageBatchInput{QueueUrl: q.url, Entries: entries})
			f.refused(err, code)
		}
		q.expectNone()
	},
	"Delay": func(f *fixture) {
		q := f.queue(standard)
		f.ok(q.try(sqs.SendMessageInput{MessageBody: aws.String("later"), DelaySeconds: 900}))
		f.ok(q.try(sqs.SendMessageInput{MessageBody: aws.String("soon"), DelaySeconds: 1}))
		q.expect("soon")
		q.expectNone()
		equal(f, "delayed", q.attribute("ApproximateNumberOfMessagesDelayed"), "1")
	},
	"FairQueueGroupsHaveNoOrder": func(f *fixture) {
		q := f.queue(standard)
		for _, body := range []string{"first", "second"} {
			f.ok(q.try(sqs.SendMessageInput{MessageBody: &body, MessageGroupId: aws.String("tenant")}))
			equal(f, "group", q.expect(body)[0].Attributes["MessageGroupId"], "tenant")
		}
	},
}
