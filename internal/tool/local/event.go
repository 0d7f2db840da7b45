package local

import (
	"encoding/json"
	"time"
)

// Event is something that happened in a run. One of its fields is set.
type Event struct {
	Job  *Job
	Log  string // a line of the function's own output
	Note string // from the stack: progress, or how the run departs from AWS
}

// Job is what came of one delivery of a message: the handler's log line or,
// for a function that writes none, what its response shows.
type Job struct {
	Time        time.Time `json:"timestamp"`
	MessageID   string    `json:"messageId"`
	Key         string    `json:"key"`
	Outcome     string    `json:"outcome"` // one of the handler's, or "failed"
	Attempt     int       `json:"attempt"` // 0 if the job did not run
	Class       string    `json:"class"`
	Step        string    `json:"step"`
	Reason      string    `json:"reason"`
	Error       string    `json:"error"`
	DurationMs  float64   `json:"durationMs"`
	WaitSeconds float64   `json:"waitSeconds"` // before any speedup
	RepairQueue bool      `json:"repairQueue"`
}

// The outcomes that a run tells apart.
const (
	succeeded  = "succeeded"
	skipped    = "skipped"
	duplicate  = "duplicate"
	dead       = "dead"
	deadLetter = "dead_letter"
	failed     = "failed"
)

func (job Job) died() bool { return job.Outcome == dead || job.Outcome == deadLetter }

// Note passes a remark to [Config.OnEvent].
func (s *Stack) Note(note string) { s.emit(Event{Note: note}) }

func (s *Stack) emit(e Event) {
	if s.cfg.OnEvent != nil {
		s.emitting.Lock()
		defer s.emitting.Unlock()
		s.cfg.OnEvent(e)
	}
}

// parseLine reads a line of the function's output. Metrics are no event.
func parseLine(line string) (Event, bool) {
	var fields struct {
		Job
		Message string          `json:"message"`
		Metrics json.RawMessage `json:"_aws"`
	}
	err := json.Unmarshal([]byte(line), &fields)
	if err == nil && fields.Message == "job" && fields.MessageID != "" && fields.Outcome != "" {
		return Event{Job: &fields.Job}, true
	}
	return Event{Log: line}, fields.Metrics == nil
}
