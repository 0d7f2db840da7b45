package record

// RepairAttribute is the message attribute that holds a [Repair], as JSON, on
// each message in a repair queue. A redrive leaves it off.
const RepairAttribute = "sqskit.failure"

// A Repair says why a message is in the repair queue, and where it came from.
type Repair struct {
	Cause
	Source    string `json:"source"`    // the source queue's ARN
	MessageID string `json:"messageId"` // its id there
	Record    string `json:"record"`    // the id of its record in the table
}
