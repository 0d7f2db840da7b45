package queuetest

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

var fifoCases = map[string]func(*fixture){
	"FIFOGroupWaitsForItsHead": func(f *fixture) {
		q := f.queue(fifo)
		q.send("a1", "a2", "a3")
		head := q.expect("a1")[0]
		equal(f, "group", head.Attributes["MessageGroupId"], "a")
		equal(f, "deduplication id", head.Attributes["MessageDeduplicationId"], "a1")
		q.send("b1")
		q.expect("b1")
		q.expectNone()
		f.ok(q.delete(head))
		q.expect("a2", "a3")
	},
	"FIFOHiddenHeadHoldsGroup": func(f *fixture) {
		q := f.queue(fifo)
		q.send("a1", "a2", "a3")
		got := q.expect("a1", "a2", "a3")
		f.ok(q.hide(got[2], 0))
		f.ok(q.hide(got[1], 0))
		q.expectNone()
		f.ok(q.hide(got[0], 0))
		q.expect("a1", "a2", "a3")
	},
	"FIFODeliversUpToHiddenMessage": func(f *fixture) {
		q := f.queue(fifo)
		q.send("a1", "a2", "a3")
		got := q.expect("a1", "a2", "a3")
		f.ok(q.hide(got[2], 0))
		f.ok(q.hide(got[0], 0))
		equal(f, "messages", len(q.poll(10, 5)), 1)
	},
	"FIFODeduplicatesAfterDelete": func(f *fixture) {
		q := f.queue(fifo)
		q.send("a1")
		f.ok(q.delete(q.expect("a1")[0]))
		q.send("a1")
		q.expectNone()
	},
	"FIFODeduplicationScope": func(f *fixture) {
		for scope, want := range map[string]string{"queue": "1", "messageGroup": "2"} {
			q := f.queue(fifo, "ContentBasedDeduplication", "true", "DeduplicationScope", scope)
			for _, group := range []string{"a", "a", "b"} {
				f.ok(q.try(sqs.SendMessageInput{MessageBody: aws.String("same"), MessageGroupId: &group}))
			}
			equal(f, "messages in scope "+scope, q.attribute("ApproximateNumberOfMessages"), want)
		}
	},
	"FIFOSendRules": func(f *fixture) {
		q, a := f.queue(fifo), aws.String("a")
		f.refused(q.try(sqs.SendMessageInput{MessageBody: a, MessageDeduplicationId: a}), "MissingParameter")
		f.refused(q.try(sqs.SendMessageInput{MessageBody: a, MessageGroupId: a}), "InvalidParameterValue")
		f.refused(q.try(sqs.SendMessageInput{MessageBody: a, MessageGroupId: aws.String("a b"), MessageDeduplicationId: a}), "InvalidParameterValue")
		f.refused(q.try(sqs.SendMessageInput{MessageBody: a, MessageGroupId: a, MessageDeduplicationId: a, DelaySeconds: 1}), "InvalidParameterValue")
	},
	"FIFOLapsedHandleIsRefused": func(f *fixture) {
		q := f.queue(fifo)
		q.send("a1")
		f.refused(q.delete(q.lapse("a1")), "InvalidParameterValue")
	},
	"FIFOOldHandleIsRefused": func(f *fixture) {
		q := f.queue(fifo)
		q.send("a1")
		old := q.expect("a1")[0]
		f.ok(q.hide(old, 0))
		f.refused(q.hide(old, 600), "InvalidParameterValue")
		q.expect("a1")
		f.refused(q.hide(old, 0), "InvalidParameterValue")
		out, err := q.hideAll(0, old)
		f.ok(err)
		failedAs(f, out.Failed, "ReceiptHandleIsInvalid")
	},
}
