package codec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A wrapper is a kind of envelope that is not taken off unasked. Its own keys,
// such as "id", could pass for those of the payload inside.
type wrapper struct {
	name   string
	marks  []string // the keys by which it is known; only a type made for it has the first
	cargo  []string // the keys that may hold the payload
	others []string // its other keys
	advice string
}

var wrappers = []wrapper{{
	name:   "an EventBridge envelope",
	marks:  []string{"detail-type", "detail"},
	cargo:  []string{"detail"},
	others: []string{"version", "id", "source", "account", "time", "region", "resources", "replay-name"},
	advice: "set Config.EventBridge, or ",
}, {
	name:   "a CloudEvents envelope",
	marks:  []string{"specversion", "type"},
	cargo:  []string{"data", "data_base64"},
	others: []string{"id", "source", "subject", "time", "datacontenttype", "dataschema"},
}, {
	name:  "an SNS envelope",
	marks: []string{"TopicArn", "Type", "MessageId", "Message"},
	cargo: []string{"Message"},
	others: []string{
		"Subject", "Timestamp", "Token", "MessageAttributes", "SequenceNumber",
		"Signature", "SignatureVersion", "SigningCertURL", "SubscribeURL", "UnsubscribeURL",
	},
}, {
	name:   "a Lambda destination's envelope",
	marks:  []string{"requestContext", "requestPayload"},
	cargo:  []string{"responsePayload", "requestPayload"},
	others: []string{"version", "timestamp", "responseContext"},
}, {
	name:   "an SQS message's envelope",
	marks:  []string{"receiptHandle", "messageId", "body"},
	cargo:  []string{"body"},
	others: []string{"attributes", "messageAttributes", "md5OfBody", "eventSource", "eventSourceARN", "awsRegion"},
}, {
	name:  "an envelope of event records",
	marks: []string{"Records"},
	cargo: []string{"Records"},
}}

// wrapperOf returns the kind of envelope that the body is, or nil.
func wrapperOf(body value) *wrapper {
	for i := range wrappers {
		w := &wrappers[i]
		lacks := func(key string) bool { return !strings.Contains(string(body), key) || body.get(key) == "" }
		if !slices.ContainsFunc(w.marks, lacks) {
			return w
		}
	}
	return nil
}

// check refuses a body that is such an envelope, unless the struct is made for it.
func (w *wrapper) check(s *shape, body value) error {
	var key string
	for _, key = range w.cargo {
		if !body.get(key).isZero() {
			break
		}
	}
	cargo := body.get(key)
	cargo = cmp.Or(parse(cargo.text()), cargo) // SNS and SQS hold JSON in a string
	if w.suits(s, body, cargo) || s.unmarshals && cargo != "" && !s.ignores(body, key) {
		return nil
	}
	return fmt.Errorf("the body is %s, which %s is not made for: %suse a type with a field for %q", w.name, s.Type, w.advice, w.cargo[0])
}

func (w *wrapper) suits(s *shape, body, cargo value) bool {
	if s.has(w.marks[0]) {
		return true
	}
	outside := map[int]bool{}
	readsMore := false // the struct reads a key that no such envelope has
	for key := range body.items() {
		if i := s.find(key); i >= 0 {
			outside[i] = true
			readsMore = readsMore || !slices.Contains(w.marks, key) && !slices.Contains(w.others, key)
		}
	}
	inside := false
	for key := range cargo.items() {
		if i := s.find(key); i >= 0 {
			inside = true
			if !outside[i] && !w.isOwn(key) {
				return false // the field's value is in the cargo, and would be left zero
			}
		}
	}
	onlyHeaders := !inside && len(outside) == len(s.fields)
	return readsMore || onlyHeaders || slices.ContainsFunc(w.cargo, s.has)
}

// isOwn reports whether the envelope may have this key, so that a type made for it may too.
func (w *wrapper) isOwn(key string) bool {
	return slices.ContainsFunc(w.others, func(own string) bool { return strings.EqualFold(own, key) })
}
