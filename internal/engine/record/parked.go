package record

import (
	"cmp"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/sqskit/sqskit/internal/queueinfo"
)

const (
	// Shards is the number of index partitions for each queue.
	Shards = 8
	// maxParked bounds a parked message, since every write is billed on the whole item.
	maxParked = 64 << 10
)

// Parked is a job's message while it is off the queue. It is replaced whole,
// never changed in place.
type Parked struct {
	Queue      string               `json:"queue"` // the ARN
	Body       string               `json:"body"`
	Attributes map[string]Attribute `json:"attributes,omitempty"`
	Group      string               `json:"group,omitempty"`
	Trace      string               `json:"trace,omitempty"`

	// InLine says that the job stands in the line of its Waiting.Gate, where At
	// gives its order. Otherwise At is when the clock is to send it.
	InLine bool      `json:"inLine,omitempty"`
	At     time.Time `json:"at"`
	// Sends counts the wakes that the clock has sent for this parking.
	Sends int `json:"sends,omitempty"`
	// MaxWait and Expires tell the clock when a job in line is to be woken to die.
	MaxWait time.Duration `json:"maxWait,omitempty"`
	Expires time.Time     `json:"expires,omitzero"`
}

// An Attribute is a message attribute.
type Attribute struct {
	Type   string  `json:"type"`
	String *string `json:"string,omitempty"`
	Binary []byte  `json:"binary,omitempty"`
}

// Size returns the bytes that SQS counts for the message.
func (p Parked) Size() int {
	size := len(p.Body)
	for name, a := range p.Attributes {
		if size += len(name) + len(a.Type) + len(a.Binary); a.String != nil {
			size += len(*a.String)
		}
	}
	return size
}

// HasRoomFor reports whether the record can hold p. The message shares the room
// of the steps' results, and JSON can double its size.
func (r Record) HasRoomFor(p Parked) bool {
	return p.Size() <= maxParked && 2*p.Size() <= r.roomForResults()
}

// Park keeps the job's message in the record. secret is random, and is used if
// the job was never parked before.
func (r *Record) Park(p Parked, secret string) {
	p.At = p.At.UTC()
	r.Parked, r.Wakes = &p, Wakes{Secret: cmp.Or(r.Wakes.Secret, secret), Parkings: r.Wakes.Parkings + 1}
}

// Reschedule takes a parked job out of any line, to be sent at the given time.
func (r *Record) Reschedule(at time.Time) {
	p := *r.Parked
	p.InLine, p.At = false, at.UTC()
	r.Parked = &p
}

// Send counts a wake that is about to be sent, and returns it. If nothing
// claims the job, another is due at again.
func (r *Record) Send(id string, again time.Time) Wake {
	r.Reschedule(again)
	r.Parked.Sends++
	return Wake{Record: id, Secret: r.Wakes.Secret, Parking: r.Wakes.Parkings, Send: r.Parked.Sends}
}

// Shard returns the nth partition of the index for a handler's queue.
func Shard(handler, queue string, n int) string {
	return handler + "#" + queueinfo.Name(queue) + "#" + strconv.Itoa(n)
}

func (r Record) shard() string {
	return Shard(r.Handler, r.Parked.Queue, int(crc32.ChecksumIEEE([]byte(r.Key))%Shards))
}

// A Place is where a parked job stands in the index. As text, places sort by
// gate, key and time, and those with no gate come first.
type Place struct {
	Gate, Key string // the line; both are empty for a job that waits for a time
	At        time.Time
}

// placeTime has a fixed width, so that its text sorts as time does.
const placeTime = "2006-01-02T15:04:05.000Z"

// Line returns the text that all places in p's line start with. Names and keys
// are printable, so they hold no tab and sort after one.
func (p Place) Line() string { return p.Gate + "\t" + p.Key + "\t" }

// PastLine returns a text that sorts after p's line and before the next.
func (p Place) PastLine() string { return p.Line() + "~" }

// ParsePlace reads the Place of an item.
func ParsePlace(s string) (p Place) {
	p.Gate, s, _ = strings.Cut(s, "\t")
	p.Key, s, _ = strings.Cut(s, "\t")
	s, _, _ = strings.Cut(s, " ")
	p.At, _ = time.Parse(placeTime, s) // a damaged time reads as long overdue
	return p
}

func (r Record) place() string {
	p := Place{At: r.Parked.At}
	if r.Parked.InLine {
		p.Gate, p.Key = r.Waiting.Gate.ID, r.Waiting.Gate.Key
	}
	// The digest keeps places distinct, so that a reader can go on after any one.
	return p.Line() + p.At.Format(placeTime) + " " + Digest([]byte(r.Kind + "#" + r.Key))[:12]
}

// Overdue reports whether a parked job has waited as long as it may at a
// breaker that opened at the given time.
func (r Record) Overdue(opened, now time.Time) bool {
	p := r.Parked
	return r.WaitedFor(opened, now) > p.MaxWait || !p.Expires.IsZero() && now.After(p.Expires)
}

// WaitedFor returns how long the job has waited, counting from no earlier than from.
func (r Record) WaitedFor(from, now time.Time) time.Duration {
	return min(now.Sub(r.Waiting.Since), now.Sub(from))
}
