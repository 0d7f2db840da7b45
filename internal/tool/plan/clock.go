package plan

import "fmt"

// What a clock is made of.
const (
	ClockRate  = "rate(1 minute)"
	ClockInput = `{"sqskit": "clock", "queues": ["QUEUE-ARN"]}`

	// ClockIndex is keyed by the strings ClockHashKey and ClockRangeKey.
	ClockIndex      = "waiting"
	ClockHashKey    = "wait_shard"
	ClockRangeKey   = "wait_place"
	ClockProjection = "KEYS_ONLY"

	// The function takes these actions on the index and on its queue.
	ClockIndexAction = "dynamodb:Query"
	ClockQueueAction = "sqs:SendMessage"
)

// DescribeClockIndex says how to define the index.
func DescribeClockIndex() string {
	return fmt.Sprintf("the global secondary index %s, with the strings %s (HASH) and %s (RANGE) and the projection %s",
		ClockIndex, ClockHashKey, ClockRangeKey, ClockProjection)
}

// ClockNeeds lists what a deployment must have for jobs to be parked.
func ClockNeeds() []string {
	return []string{
		fmt.Sprintf("a schedule that invokes the function at %s, with the input %s", ClockRate, ClockInput),
		DescribeClockIndex(),
		fmt.Sprintf("%s on that index, and %s on the queue", ClockIndexAction, ClockQueueAction),
	}
}
