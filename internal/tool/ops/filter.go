package ops

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// A CauseFilter matches the causes that have all of its fields. Error is a
// part of the text in any case, or of the pattern that a summary shows.
type CauseFilter record.Cause

func (f CauseFilter) matches(c record.Cause) bool {
	return is(f.Reason, c.Reason) && is(f.Class, c.Class) && is(f.Step, c.Step) &&
		(f.Error == "" || contains(c.Error, f.Error) || contains(pattern(c.Error), f.Error))
}

func (f CauseFilter) validate() error {
	if err := oneOf("class", f.Class, retry.Transient, retry.Throttled, retry.Timeout, retry.Crash, retry.Permanent, retry.Auth, retry.Expired, retry.Skip); err != nil {
		return err
	}
	return oneOf("reason", f.Reason, record.Rejected, record.Exhausted, record.Expired, record.OutOfReceives,
		record.Retention, record.BadBody, record.Conflict, record.Blocked, record.UnknownOutcome, record.BadResult)
}

// A Filter matches the jobs that have all of its fields.
type Filter struct {
	CauseFilter
	Handler   string
	Key       string // a part of it, in any case
	State     record.State
	OlderThan time.Duration // since the job was first sent
	NewerThan time.Duration
	Owing     bool
}

func (f Filter) matches(j Job, now time.Time) bool {
	age := now.Sub(j.FirstSent)
	return is(f.Handler, j.Handler) && is(f.State, j.State) && (!f.Owing || j.Owed != "") && (f.Key == "" || contains(j.Key, f.Key)) &&
		(f.OlderThan == 0 || age > f.OlderThan) && (f.NewerThan == 0 || age < f.NewerThan) && f.CauseFilter.matches(j.Cause)
}

func (f Filter) validate() error {
	if err := oneOf("state", f.State, States()...); err != nil {
		return err
	}
	return f.CauseFilter.validate()
}

func is[S ~string](want, got S) bool { return want == "" || want == got }

func contains(s, part string) bool {
	return strings.Contains(strings.ToLower(s), strings.ToLower(part))
}

func oneOf[S ~string](what string, value S, known ...S) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return fmt.Errorf("there is no %s %q; use one of %v", what, value, known)
}

// pattern puts a * for each word with a digit in it, since ids and times make
// one cause look like many. Three digits alone stay: they may be an HTTP status.
func pattern(message string) string {
	outside := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' }
	var b strings.Builder
	for message != "" {
		rest := strings.TrimLeftFunc(message, outside)
		b.WriteString(message[:len(message)-len(rest)])
		word := rest
		if end := strings.IndexFunc(rest, outside); end >= 0 {
			word = rest[:end]
		}
		message = rest[len(word):]
		if status := len(word) == 3 && strings.Trim(word, "0123456789") == ""; !status && strings.ContainsFunc(word, unicode.IsDigit) {
			word = "*"
		}
		b.WriteString(word)
	}
	return b.String()
}
