package msgfile

import (
	"encoding/json"
	"slices"
	"strings"
)

// A shape is one of AWS's ways to write messages down, as found in a value.
type shape struct {
	name     string            // empty if the value can only be a body
	messages []json.RawMessage // each for [unwrap]
	list     bool              // the value holds its messages in a list
	likely   bool              // it is more likely this shape than a body that looks like it
}

const lambdaEvent = "a Lambda SQS event"

// The fields that AWS gives a message, in lower case.
var (
	sentFields = []string{
		"id", "queueurl", "messagebody", "delayseconds", "messageattributes", "messagesystemattributes",
		"messagegroupid", "messagededuplicationid",
	}
	receivedFields = []string{"id", "messageid", "body", "attributes"}
	// Unlike those above, these are rare in a user's own data.
	telltaleFields = []string{"receipthandle", "messageattributes", "md5ofbody", "md5ofmessageattributes"}
)

// An object is a JSON object with its names in lower case, since Lambda and SQS differ in that.
type object map[string]json.RawMessage

// objectOf returns an empty object for other JSON.
func objectOf(raw json.RawMessage) object {
	var written object
	_ = json.Unmarshal(raw, &written)
	o := make(object, len(written))
	for name, v := range written {
		o[strings.ToLower(name)] = v
	}
	return o
}

func (o object) has(name string) bool { return o[name] != nil }

func (o object) hasOnly(names ...string) bool {
	for name := range o {
		if !slices.Contains(names, name) {
			return false
		}
	}
	return true
}

func (o object) list(name string) (items []json.RawMessage, ok bool) {
	err := json.Unmarshal(o[name], &items)
	return items, err == nil
}

// received reports whether o bears the marks of a message that came from SQS.
func (o object) received() bool {
	return string(o["eventsource"]) == `"aws:sqs"` ||
		o.has("receipthandle") && o.has("messageid") || o.has("body") && slices.ContainsFunc(telltaleFields, o.has)
}

func shapeOf(raw json.RawMessage) shape {
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) == nil && len(items) > 0 && items[0][0] == '{' { // as a loop over the AWS CLI appends them
		if first := shapeOf(items[0]); first.name != "" && !first.list {
			return shape{"a list of messages", items, true, first.likely}
		}
	}
	o := objectOf(raw)
	some := func(items []json.RawMessage, is func(object) bool) bool {
		return len(items) == 0 && len(o) == 1 || slices.ContainsFunc(items, func(item json.RawMessage) bool { return is(objectOf(item)) })
	}
	// An S3 notification has Records too. One that was written by hand may have only a body.
	if items, ok := o.list("records"); ok && some(items, func(r object) bool { return r.received() || r.has("body") && !r.has("eventsource") }) {
		return shape{lambdaEvent, items, true, true}
	}
	if items, ok := o.list("messages"); ok && some(items, func(m object) bool { return m.has("body") || m.received() }) {
		return shape{"the output of ReceiveMessage", items, true, some(items, object.received)}
	}
	if items, ok := o.list("entries"); ok && some(items, func(e object) bool { return e.has("messagebody") }) {
		return shape{"the input of SendMessageBatch", items, true, len(items) > 0 && o.hasOnly("entries", "queueurl")}
	}
	self := []json.RawMessage{raw}
	switch {
	case o.has("messagebody"), o.has("messageattributes") && o.hasOnly(sentFields...):
		return shape{"a SendMessageBatch entry", self, false, o.hasOnly(sentFields...) || o.has("messageattributes")}
	case o.received(), o.has("body") && (o.has("messageid") || o.hasOnly(receivedFields...)):
		return shape{"a message from SQS", self, false, o.received()}
	}
	return shape{}
}
