package tuning

import "time"

// CompensationReceives are kept back from a job that has steps to undo.
const CompensationReceives = 3

// RetentionMargin is the end of a queue's retention, which is kept for reaching
// the DLQ. SQS deletes an old message with no copy.
func RetentionMargin(retention time.Duration) time.Duration { return min(retention/4, time.Hour) }
