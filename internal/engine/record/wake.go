package record

import (
	"fmt"
	"strconv"
	"strings"
)

// WakeAttribute is the message attribute that holds a [Wake].
const WakeAttribute = "sqskit.wake"

// Wakes lets a record know the messages that the clock sent for it. It stays
// when the job is done, so that a late one is known as a duplicate.
type Wakes struct {
	// Secret is random, so that no other sender can pass for the clock.
	Secret   string `json:"secret"`
	Parkings int    `json:"parkings"`
}

// A Wake marks a message that the clock has sent back. The zero value is none.
type Wake struct {
	Record  string // the id of the job's record
	Secret  string
	Parking int // which of the job's parkings
	Send    int // which of that parking's wakes
}

// Number tells w apart from the job's other wakes. It is empty for no wake.
func (w Wake) Number() string {
	if w.Record == "" {
		return ""
	}
	return strconv.Itoa(w.Parking) + "." + strconv.Itoa(w.Send)
}

func (w Wake) String() string { return w.Secret + " " + w.Number() + " " + w.Record }

// ParseWake is the inverse of [Wake.String]. Other text gives the zero Wake.
func ParseWake(s string) (w Wake) {
	const maxID = 512
	parts := strings.SplitN(s, " ", 3)
	if len(parts) < 3 || len(parts[2]) > maxID {
		return Wake{}
	}
	if _, err := fmt.Sscanf(parts[1], "%d.%d", &w.Parking, &w.Send); err != nil {
		return Wake{}
	}
	w.Secret, w.Record = parts[0], parts[2]
	return w
}

// Sent reports whether w was sent for this job, for any of its parkings.
func (r Record) Sent(w Wake) bool { return w.Secret != "" && w.Secret == r.Wakes.Secret }

// Awaits reports whether w may take the message out of the record.
func (r Record) Awaits(w Wake) bool {
	return r.Parked != nil && r.Sent(w) && w.Parking == r.Wakes.Parkings
}
