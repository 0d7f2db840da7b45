package local

import (
	"cmp"
	"slices"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// noteWakes marks the messages of a batch that the clock has sent.
func (t *tally) noteWakes(batch []events.SQSMessage) {
	for _, m := range batch {
		if text := m.MessageAttributes[record.WakeAttribute].StringValue; text != nil {
			t.update(m.MessageId, func(h *history) { h.wake = record.ParseWake(*text) })
		}
	}
}

// foldWakes returns a history for each message that was sent. A wake is no new
// message: the furthest of a job's wakes takes the place of the one that was
// parked. With none such, as after a redrive, it stands for itself.
func foldWakes(messages map[string]*history) map[string]history {
	folded := map[string]history{}
	furthest := map[string]string{} // a wake's message id, by record
	for id, h := range messages {
		if h.wake.Record == "" {
			folded[id] = *h
		} else if other := messages[furthest[h.wake.Record]]; other == nil || byProgress(h, other) > 0 {
			furthest[h.wake.Record] = id
		}
	}

	held := map[string][]string{} // the messages that were parked, by job
	for id, h := range folded {
		if h.deleted && h.last.Parked {
			held[h.last.record()] = append(held[h.last.record()], id)
		}
	}
	for job, id := range furthest {
		h := *messages[id]
		if h.last.Handler != "" {
			job = h.last.record()
		}
		if ids := held[job]; len(ids) > 0 {
			for _, id := range ids[1:] { // copies that held the job for a time
				folded[id] = history{last: Job{Outcome: duplicate}, deleted: true}
			}
			h.woken, h.fromJob = true, messages[ids[0]].fromJob
			delete(folded, ids[0])
		}
		folded[id] = h
	}
	return folded
}

// byProgress orders a job's wakes. The clock may send several for one parking,
// of which all but one are duplicates.
func byProgress(a, b *history) int {
	rank := func(h *history) int {
		return slices.Index([]bool{h.last.done(), h.last.died(), h.last.Outcome != duplicate, true}, true)
	}
	return cmp.Or(cmp.Compare(a.wake.Parking, b.wake.Parking), cmp.Compare(rank(b), rank(a)))
}
