package record

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/sqskit/sqskit/internal/text"
)

// A Kind says what an item of the table is about.
type Kind string

// The kinds of item. Those of KindJob and KindMessage hold a [Record].
const (
	KindJob     Kind = "job"
	KindMessage Kind = "message" // a message with no usable key of its own
	KindGroup   Kind = "group"   // a stopped FIFO group
	KindBreaker Kind = "breaker" // the gate of Config.Breaker
	KindGate    Kind = "gate"    // a named gate, or one of its keys
	KindClock   Kind = "clock"   // a queue's heartbeat
)

// maxKey keeps a fresh record, which holds its key twice, within one write unit.
const maxKey = 128

// ID returns the partition key of an item: "handler#kind#key".
func ID(handler string, kind Kind, key string) string {
	return handler + "#" + string(kind) + "#" + ShortKey(key)
}

// ShortKey returns key itself if it is short and printable, and otherwise its
// start and its digest. Distinct keys stay distinct.
func ShortKey(key string) string {
	const mark = "~sha256:"
	if len(key) <= maxKey && text.Line(key) == key && !strings.Contains(key, mark) {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return text.Clip(text.Line(key), maxKey-len(mark)-2*len(sum)) + mark + hex.EncodeToString(sum[:])
}

// HandlerOf returns the first part of an id: the name of a handler or of a gate.
func HandlerOf(id string) string {
	name, _, _ := strings.Cut(id, "#")
	return name
}

// KindOf returns the kind of the item with this id.
func KindOf(id string) Kind {
	_, rest, _ := strings.Cut(id, "#")
	kind, _, _ := strings.Cut(rest, "#")
	return Kind(kind)
}

// CheckName says what is wrong with a handler's name, if anything.
func CheckName(name string) error {
	const maxName = 80 // as for a queue
	if len(name) > maxName || strings.Contains(name, "#") || text.Line(name) != name {
		return fmt.Errorf("is %q; use at most %d printable bytes, without #", text.Clip(name, maxName), maxName)
	}
	return nil
}
