package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// This file has the changes that a person makes. None is allowed while the job runs.

// Forget drops the job, so that its key runs as new and its FIFO group goes
// on. Only the count of retired downstream keys is kept, so that none is used again.
func (r *Record) Forget(now time.Time) error {
	if err := r.idle(now); err != nil {
		return err
	}
	if r.Parked != nil {
		return errors.New("the job is parked, and its record is its only copy")
	}
	left := Absent(now)
	if r.Generation > 0 {
		left.Generation, left.ExpiresAt = r.Generation, r.ExpiresAt
	}
	for _, s := range r.Steps {
		if s.Generation > 0 {
			left.Steps, left.ExpiresAt = append(left.Steps, Step{Name: s.Name, Generation: s.Generation}), r.ExpiresAt
		}
	}
	*r = left
	return nil
}

// Settle records what a person found out about a step of a dead or stalled
// job. If its effect stands, the step is finished with result (by default the
// stored one, or null). If not, a redrive runs it again.
func (r *Record) Settle(name string, stands bool, result json.RawMessage, now time.Time) error {
	if err := r.halted(now); err != nil {
		return err
	}
	s := r.Step(name)
	switch {
	case r.stepIndex(name) < 0:
		var names []string
		for _, s := range r.Steps {
			names = append(names, s.Name)
		}
		return fmt.Errorf("the job has no step %q; it has %q", name, names)
	case !s.Unknown() && !s.Finished():
		return fmt.Errorf("step %q has no effect to settle", name)
	case !stands:
		r.UndoStep(name)
	default:
		if result == nil {
			result = s.Result
		}
		if result == nil {
			result = json.RawMessage("null")
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, result); err != nil {
			return fmt.Errorf("the result is not JSON: %w", err)
		}
		settled := r.Clone()
		if err := settled.FinishStep(name, compact.Bytes()); err != nil {
			return fmt.Errorf("step %q: %w", name, err)
		}
		if s.Finished() { // it keeps its place in the order of compensations
			*r.step(name) = settled.Step(name)
		} else {
			*r = settled
		}
	}
	if len(r.Owed()) == 0 {
		r.Compensation.Error = ""
	}
	return nil
}

// Amend lets a dead or stalled job take a corrected payload, with its finished
// steps kept or cleared. Cleared steps run again with new keys, and are not compensated.
func (r *Record) Amend(keepSteps bool, now time.Time) error {
	if err := r.halted(now); err != nil {
		return err
	}
	if name := r.Unsettled(); name != "" {
		return fmt.Errorf("the outcome of step %q is unknown; settle it first", name)
	}
	r.Amendable = true
	for _, s := range r.Steps {
		if !keepSteps && s.Finished() {
			*r.step(s.Name) = Step{Name: s.Name, Generation: s.Generation + 1}
		}
	}
	return nil
}

// ResetAge counts the job's age from now.
func (r *Record) ResetAge(now time.Time) error {
	err := r.idle(now)
	if err == nil {
		r.FirstSent, r.Slept = now.UTC(), 0
	}
	return err
}

func (r Record) idle(now time.Time) error {
	switch {
	case r.State == None:
		return errors.New("there is no such job")
	case r.Leased(now):
		return fmt.Errorf("the job may be running until %s", r.Lease.Format(time.RFC3339))
	}
	return nil
}

func (r Record) halted(now time.Time) error {
	if err := r.idle(now); err != nil {
		return err
	}
	if r.State != Dead && !r.Stalled(now) {
		return fmt.Errorf("the job is %s, not dead or stalled", r.State)
	}
	return nil
}
