package terraform

import (
	"cmp"
	"time"

	"github.com/sqskit/sqskit/internal/queueinfo"
	"github.com/sqskit/sqskit/internal/tool/sam"
)

func (r *reader) readQueues() {
	queues := map[*resource]*sam.Queue{}
	for _, res := range r.byType[typeQueue] {
		q := &sam.Queue{
			ID: res.address, Pos: res.pos(), Name: res.name, ARN: r.arn(res), FIFO: queueinfo.IsFIFO(res.name),
			Visibility: number(res.get("visibility_timeout_seconds"), 30*time.Second, time.Second),
			Retention:  number(res.get("message_retention_seconds"), 4*24*time.Hour, time.Second),
			Key:        r.readKey(res.get("kms_master_key_id")),
		}
		q.URL = cmp.Or(res.get("url").known(), q.ARN)
		r.readRedrive(q, res.get("redrive_policy"))
		queues[res], r.t.Queues = q, append(r.t.Queues, q)
	}
	for _, policy := range r.byType["aws_sqs_queue_redrive_policy"] {
		res, err := r.link(policy.get("queue_url"), typeQueue)
		if res != nil {
			r.readRedrive(queues[res], policy.get("redrive_policy"))
		}
		for res, q := range queues { // a policy whose queue is unknown may be any new queue's
			if err != nil && q.DLQARN.Value == "" && res.knownARN == "" {
				q.DLQARN.Err, q.MaxReceiveCount.Err = err, err
			}
		}
	}
	for _, q := range r.t.Queues {
		q.DLQ = r.t.Queue(q.DLQARN.Value)
	}
}

func (r *reader) readRedrive(q *sam.Queue, policy attribute) {
	pos := policy.res.pos()
	text, err := policy.text().Get()
	if err != nil { // JSON with an unknown ARN in it is unknown as a whole
		q.DLQARN, q.MaxReceiveCount = r.linkARN(policy, typeQueue), sam.Field[int]{Err: err, Pos: pos}
		if q.DLQARN.Value == q.ARN {
			q.DLQARN = policy.text()
		}
		return
	}
	attributes := map[string]string{}
	if text != "" {
		attributes["RedrivePolicy"] = text
	}
	read := sam.QueueOf(q.ARN, attributes)
	q.DLQARN, q.MaxReceiveCount = read.DLQARN, read.MaxReceiveCount
	q.DLQARN.Value, q.DLQARN.Pos, q.MaxReceiveCount.Pos = r.queueARN(q.DLQARN.Value), pos, pos
}

func (r *reader) readKey(a attribute) sam.Field[sam.QueueKey] {
	key, err := r.linkThrough(a, typeKey, typeKeyAlias, "target_key_id")
	if key != nil {
		return sam.Field[sam.QueueKey]{Value: sam.QueueKey{Ref: r.arn(key), PolicyRead: true}, Pos: a.res.pos()}
	}
	return sam.Field[sam.QueueKey]{Value: sam.KeyOf(a.known()), Err: err, Pos: a.res.pos()}
}
