package retry

import (
	"errors"
	"time"
)

// Mark gives err a class, whatever would be detected. Its text is unchanged.
// A nil error stays nil.
func Mark(class Class, err error) error {
	if err == nil {
		return nil
	}
	return classMark{wrapped{err}, class}
}

// After asks that the next attempt wait at least d, even beyond the backoff's
// cap. The class of err is unchanged. A nil error stays nil.
func After(d time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return waitMark{wrapped: wrapped{err}, wait: max(d, 0)}
}

// Postpone returns an error that runs the job again after d, and spends no
// attempt. SQS still counts the receive, so a job that is always postponed
// reaches the dead-letter queue in the end.
func Postpone(d time.Duration) error {
	return waitMark{wrapped: wrapped{errors.New("postponed for " + d.String())}, wait: max(d, 0), postponed: true}
}

// NoEffect promises that the call which returned err changed nothing. It is
// what allows an at-most-once step to run again. A nil error stays nil.
func NoEffect(err error) error {
	if err == nil {
		return nil
	}
	return noEffectMark{wrapped{err}}
}

type wrapped struct{ error }

func (w wrapped) Unwrap() error { return w.error }

type classMark struct {
	wrapped
	class Class
}

type waitMark struct {
	wrapped
	wait      time.Duration
	postponed bool
}

type noEffectMark struct{ wrapped }

// markedClass returns the class that err was marked with, or "".
func markedClass(err error) Class {
	switch e := err.(type) { //nolint:errorlint // this walks the tree itself
	case classMark:
		return e.class
	case interface{ Unwrap() error }:
		return markedClass(e.Unwrap())
	case interface{ Unwrap() []error }:
		var found Class
		for _, inner := range e.Unwrap() {
			if class := markedClass(inner); class == Skip {
				found = Skip
			} else if class != "" {
				return class
			}
		}
		return found
	}
	return ""
}
