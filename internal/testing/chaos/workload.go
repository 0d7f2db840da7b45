//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/tool/msgfile"
)

// Jobs are numbered from 0, and a job's number says how the dependency treats it.

const (
	bodyFormat   = `{"job":%d}`
	jobsPerGroup = 25
)

func flaky(job int) bool  { return job%8 == 0 }   // its first call fails
func poison(job int) bool { return job%200 == 3 } // it is always refused, and belongs in the DLQ
func group(job int) int   { return job / jobsPerGroup }

// answer is the dependency's status for a job that has had so many calls before.
func answer(job, calls int) int {
	switch {
	case poison(job):
		return http.StatusUnprocessableEntity
	case flaky(job) && calls == 0:
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

// A workload lists the job of each message. A message's index is its position.
type workload struct {
	jobs  int
	order []int
	late  int // the position from which messages are sent only once the queue is empty
}

// newWorkload makes a fifth of the messages copies. Half of those follow close
// behind the original, to race with it. The rest come last, to find out whether
// the record of a job that was retried still says that it succeeded.
func newWorkload(messages int) workload {
	w := workload{jobs: messages * 4 / 5}
	var last []int
	for job := range w.jobs {
		w.order = append(w.order, job)
		if flaky(job) {
			w.order = append(w.order, max(job-rand.N(20), 0))
			last = append(last, job)
		}
	}
	w.late, w.order = len(w.order), append(w.order, last...)
	return w
}

func (w workload) messages(fifo bool) []msgfile.Message {
	messages := make([]msgfile.Message, len(w.order))
	for position, job := range w.order {
		m := &messages[position]
		m.MessageBody = new(fmt.Sprintf(bodyFormat, job))
		m.MessageAttributes = map[string]types.MessageAttributeValue{
			"position": {DataType: new("Number"), StringValue: new(strconv.Itoa(position))},
		}
		if fifo {
			m.MessageGroupId = new(strconv.Itoa(group(job)))
		}
	}
	return messages
}
