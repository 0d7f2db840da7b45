package queuetest

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

var redriveCases = map[string]func(*fixture){
	"DeadLetterAtReceiveAfterTheLast": func(f *fixture) {
		dlq := f.queue(standard)
		q := f.queue(standard, "RedrivePolicy", redrivePolicy(dlq, 2))
		const trace = "Root=1-5759e988-bd862e3fe1be46a994272793"
		f.ok(q.try(sqs.SendMessageInput{
			MessageBody: aws.String("a"), MessageAttributes: attributes{"tenant": text("acme")},
			MessageSystemAttributes: map[string]types.MessageSystemAttributeValue{
				"AWSTraceHeader": {DataType: aws.String("String"), StringValue: aws.String(trace)},
			},
		}))
		first := q.expect("a")[0]
		f.ok(q.hide(first, 0))
		f.ok(q.hide(q.expect("a")[0], 0))
		dlq.expectNone()
		q.expectNone()
		dead := dlq.expect("a")[0]
		equal(f, "id", *dead.MessageId, *first.MessageId)
		equal(f, "send time", dead.Attributes["SentTimestamp"], first.Attributes["SentTimestamp"])
		equal(f, "receive count", dead.Attributes["ApproximateReceiveCount"], "3")
		equal(f, "source", dead.Attributes["DeadLetterQueueSourceArn"], *q.arn)
		equal(f, "trace", dead.Attributes["AWSTraceHeader"], trace)
		equal(f, "tenant", aws.ToString(dead.MessageAttributes["tenant"].StringValue), "acme")
	},
	"MaxReceiveCountRange": func(f *fixture) {
		dlq := f.queue(standard)
		for _, n := range []int{0, 1001} {
			_, err := f.CreateQueue(f.Context(), &sqs.CreateQueueInput{
				QueueName: aws.String(fmt.Sprint(dlq.name, n)), Attributes: map[string]string{"RedrivePolicy": redrivePolicy(dlq, n)},
			})
			f.refused(err, "InvalidParameterValue")
		}
	},
	"FIFODeadLetterFreesGroup": func(f *fixture) {
		q, dlq := f.pair(fifo)
		q.send("a1", "a2")
		f.ok(q.hide(q.expect("a1")[0], 0))
		q.expect("a2")
		equal(f, "group", dlq.expect("a1")[0].Attributes["MessageGroupId"], "a")
	},
	"FIFODeadLetterHasNewDeduplicationID": func(f *fixture) {
		q, dlq := f.pair(fifo)
		id := *q.kill("a1").MessageId
		equal(f, "deduplication id", dlq.expect("a1")[0].Attributes["MessageDeduplicationId"], id)
	},
	"RedriveReturnsEachToItsSource": func(f *fixture) {
		a, dlq := f.pair(standard)
		b := f.queue(standard, "RedrivePolicy", redrivePolicy(dlq, 1))
		sources, err := f.ListDeadLetterSourceQueues(f.Context(), &sqs.ListDeadLetterSourceQueuesInput{QueueUrl: dlq.url})
		f.ok(err)
		equal(f, "sources", len(sources.QueueUrls), 2)
		a.kill("a")
		b.kill("b")
		f.ok(dlq.move(sqs.StartMessageMoveTaskInput{}))
		equal(f, "moved", dlq.task("COMPLETED").ApproximateNumberOfMessagesMoved, 2)
		a.expect("a")
		b.expect("b")
		dlq.expectNone()
	},
	"RedriveMakesNewMessage": func(f *fixture) {
		q, dlq := f.pair(standard)
		old := q.kill("a")
		f.ok(dlq.move(sqs.StartMessageMoveTaskInput{}))
		m := q.expect("a")[0]
		equal(f, "same id", *m.MessageId == *old.MessageId, false)
		equal(f, "receive count", m.Attributes["ApproximateReceiveCount"], "1")
	},
	"FIFORedriveIsNoDuplicate": func(f *fixture) {
		q, dlq := f.pair(fifo)
		q.kill("a1")
		f.ok(dlq.move(sqs.StartMessageMoveTaskInput{}))
		equal(f, "group", q.expect("a1")[0].Attributes["MessageGroupId"], "a")
	},
	"RedriveOfSentMessageFails": func(f *fixture) {
		_, dlq := f.pair(standard)
		dlq.send("a")
		f.ok(dlq.move(sqs.StartMessageMoveTaskInput{}))
		equal(f, "reason", aws.ToString(dlq.task("FAILED").FailureReason), "CouldNotDetermineMessageSource")
	},
	"RedriveToDestination": func(f *fixture) {
		_, dlq := f.pair(standard)
		other := f.queue(standard)
		dlq.send("a")
		f.ok(dlq.move(sqs.StartMessageMoveTaskInput{DestinationArn: other.arn}))
		other.expect("a")
	},
	"RedriveNeedsDeadLetterQueue": func(f *fixture) {
		f.refused(f.queue(standard).move(sqs.StartMessageMoveTaskInput{}), "InvalidParameterValue")
	},
	"RedriveAtRateCanBeCancelled": func(f *fixture) {
		q, dlq := f.pair(standard)
		const total = 60
		for i := range total {
			dlq.send(fmt.Sprint(i))
		}
		slow := sqs.StartMessageMoveTaskInput{DestinationArn: q.arn, MaxNumberOfMessagesPerSecond: aws.Int32(1)}
		f.ok(dlq.move(slow))
		handle := dlq.task("RUNNING").TaskHandle
		f.refused(dlq.move(slow), "InvalidParameterValue")
		_, err := f.CancelMessageMoveTask(f.Context(), &sqs.CancelMessageMoveTaskInput{TaskHandle: handle})
		f.ok(err)
		moved := dlq.task("CANCELLED").ApproximateNumberOfMessagesMoved
		equal(f, "left", dlq.attribute("ApproximateNumberOfMessages"), fmt.Sprint(total-moved))
	},
}

// pair makes a queue that allows one receive, and its dead-letter queue.
func (f *fixture) pair(kind string) (q, dlq queue) {
	f.Helper()
	dlq = f.queue(kind)
	return f.queue(kind, "RedrivePolicy", redrivePolicy(dlq, 1)), dlq
}

// kill sends a message to a queue made by pair, and on to its dead-letter queue.
func (q queue) kill(body string) types.Message {
	q.Helper()
	q.send(body)
	m := q.expect(body)[0]
	q.ok(q.hide(m, 0))
	q.expectNone()
	return m
}

func (q queue) move(in sqs.StartMessageMoveTaskInput) error {
	in.SourceArn = q.arn
	_, err := q.StartMessageMoveTask(q.Context(), &in)
	return err
}

// task waits for the latest move task to have a status.
func (q queue) task(status string) types.ListMessageMoveTasksResultEntry {
	q.Helper()
	var tasks []types.ListMessageMoveTasksResultEntry
	q.eventually("a task that is "+status, func() bool {
		out, err := q.ListMessageMoveTasks(q.Context(), &sqs.ListMessageMoveTasksInput{SourceArn: q.arn})
		q.ok(err)
		tasks = out.Results
		return len(tasks) > 0 && aws.ToString(tasks[0].Status) == status
	})
	return tasks[0]
}
