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
	kind, _, _ = strings.Cut(kind, ":")
	return Kind(kind)
}

// JobID returns the id of a job's record: "handler#job:scope#key". scope is the
// name of the job's kind. It is empty, and left out, for a handler with no
// routes and for the default route.
func JobID(handler, scope, key string) string {
	if scope == "" {
		return ID(handler, KindJob, key)
	}
	return ID(handler, KindJob+Kind(":"+scope), key)
}

// ScopeOf returns the scope that [JobID] was given.
func ScopeOf(id string) string {
	_, rest, _ := strings.Cut(id, "#")
	kind, _, _ := strings.Cut(rest, "#")
	_, scope, _ := strings.Cut(kind, ":")
	return scope
}

// FallbackKind stands for the kind of the jobs of a fallback route.
const FallbackKind = "*"

// CheckKind says what is wrong with the name of a kind of job, if anything.
func CheckKind(name string) error {
	const maxKind = 128 // as for EventBridge's detail-type
	if name == "" || name == FallbackKind || len(name) > maxKind || strings.Contains(name, "#") || text.Line(name) != name {
		return fmt.Errorf("the kind's Name is %q; use 1 to %d printable bytes, without #", text.Clip(name, maxKind), maxKind)
	}
	return nil
}

// CheckName says what is wrong with a handler's name, if anything.
func CheckName(name string) error {
	const maxName = 80 // as for a queue
	if len(name) > maxName || strings.Contains(name, "#") || text.Line(name) != name {
		return fmt.Errorf("is %q; use at most %d printable bytes, without #", text.Clip(name, maxName), maxName)
	}
	return nil
}
