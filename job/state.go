// Package job has what the producers and the consumers of jobs share.
package job

// The states of a job, as in its record and in idempotency.Item.
const (
	Running      = "running"
	Retrying     = "retrying" // it waits: for a retry, a gate or a time
	Compensating = "compensating"
	Succeeded    = "succeeded"
	Skipped      = "skipped"
	Dead         = "dead"
)

// The reasons why a job is dead. docs/guarantee.md explains each.
const (
	ReasonRejected       = "rejected"
	ReasonExhausted      = "exhausted"
	ReasonExpired        = "expired"
	ReasonOutOfReceives  = "out_of_receives"
	ReasonRetention      = "retention"
	ReasonWaitedTooLong  = "waited_too_long"
	ReasonBadBody        = "bad_body"
	ReasonBadCode        = "bad_code"
	ReasonBadResult      = "bad_result"
	ReasonConflict       = "conflict"
	ReasonBlocked        = "blocked"
	ReasonUnknownOutcome = "unknown_outcome"
)
