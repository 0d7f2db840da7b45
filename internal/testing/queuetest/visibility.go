package queuetest

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

var noHandle = types.Message{ReceiptHandle: aws.String("not-a-handle")}

var visibilityCases = map[string]func(*fixture){
	"Redelivery": func(f *fixture) {
		q := f.queue(standard, "VisibilityTimeout", "1")
		q.send("a")
		first, second := q.expect("a")[0], q.expect("a")[0]
		equal(f, "id", *second.MessageId, *first.MessageId)
		equal(f, "receive count", second.Attributes["ApproximateReceiveCount"], "2")
		equal(f, "first receive", second.Attributes["ApproximateFirstReceiveTimestamp"], first.Attributes["ApproximateFirstReceiveTimestamp"])
		equal(f, "same handle", *second.ReceiptHandle == *first.ReceiptHandle, false)
	},
	"ChangeLastsOneDelivery": func(f *fixture) {
		q := f.queue(standard)
		q.send("a")
		f.ok(q.hide(q.expect("a")[0], 0))
		q.expect("a")
		q.expectNone()
	},
	"TwelveHourLimit": func(f *fixture) {
		q := f.queue(standard)
		q.send("a")
		m := q.lapse("a")
		f.refused(q.hide(m, 43_201), "InvalidParameterValue")
		f.refused(q.hide(m, 43_200), "InvalidParameterValue")
		f.ok(q.hide(m, 43_000))
	},
	"EntriesFailAlone": func(f *fixture) {
		q := f.queue(standard)
		q.send("a")
		out, err := q.hideAll(0, noHandle, q.expect("a")[0])
		f.ok(err)
		if len(out.Failed) != 1 || *out.Failed[0].Id != "0" || len(out.Successful) != 1 {
			f.Fatalf("got %d failed and %d successful entries, want only the first to fail", len(out.Failed), len(out.Successful))
		}
		q.expect("a")
	},
	"FailedEntryHasCode": func(f *fixture) {
		out, err := f.queue(standard).hideAll(0, noHandle)
		f.ok(err)
		failedAs(f, out.Failed, "ReceiptHandleIsInvalid")
	},
	"NotAHandle": func(f *fixture) {
		f.refused(f.queue(standard).hide(noHandle, 1), "ReceiptHandleIsInvalid")
	},
	"HandleOfDeletedMessage": func(f *fixture) {
		q := f.queue(standard)
		q.send("a")
		m := q.expect("a")[0]
		f.ok(q.delete(m))
		f.refused(q.hide(m, 1), "InvalidParameterValue")
	},
	"LapsedHandleDeletes": func(f *fixture) {
		q := f.queue(standard)
		q.send("a")
		f.ok(q.delete(q.lapse("a")))
		q.expectNone()
	},
	"ReleasedHandleHidesAgain": func(f *fixture) {
		q := f.queue(standard)
		q.send("a")
		m := q.expect("a")[0]
		f.ok(q.hide(m, 0))
		f.ok(q.hide(m, 600))
		q.expectNone()
	},
	"OldHandleAltersNewDelivery": func(f *fixture) {
		q := f.queue(standard)
		q.send("a")
		old := q.expect("a")[0]
		f.ok(q.hide(old, 0))
		q.expect("a")
		f.ok(q.hide(old, 0))
		q.expect("a")
	},
}

func failedAs(f *fixture, failed []types.BatchResultErrorEntry, code string) {
	f.Helper()
	if len(failed) != 1 {
		f.Fatalf("%d entries failed, want 1", len(failed))
	}
	equal(f, "code", aws.ToString(failed[0].Code), code)
	equal(f, "sender's fault", failed[0].SenderFault, true)
}
