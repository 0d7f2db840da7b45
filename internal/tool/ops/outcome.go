package ops

import (
	"errors"

	"github.com/sqskit/sqskit/internal/engine/ledger"
)

// An Outcome is what became of the selected letters or jobs, or would after a dry run.
type Outcome struct {
	DryRun bool       `json:"dryRun"`
	Moved  int        `json:"moved"` // by SQS's move task, which does not say which
	Done   []Handled  `json:"done"`
	Left   []Handled  `json:"left"`
	Queues []Coverage `json:"queues"`
}

// Handled is one letter or job of an [Outcome].
type Handled struct {
	MessageID string `json:"messageId,omitempty"`
	Queue     string `json:"queue,omitempty"`
	Job       string `json:"job,omitempty"` // its id
	Why       string `json:"why,omitempty"` // it was left
}

// A refusal leaves one letter or job as it is. Any other error ends the work.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refused(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok || ledger.Refused(err) || errors.Is(err, ErrNoJob)
}

func (s *Site) newOutcome() Outcome {
	return Outcome{DryRun: s.DryRun, Done: []Handled{}, Left: []Handled{}, Queues: []Coverage{}}
}

// add counts h as done or left. It returns any error that is not a refusal.
func (o *Outcome) add(h Handled, err error) error {
	switch {
	case err == nil:
		o.Done = append(o.Done, h)
	case refused(err):
		h.Why = err.Error()
		o.Left = append(o.Left, h)
	default:
		return err
	}
	return nil
}
