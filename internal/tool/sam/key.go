package sam

import (
	"slices"
	"strings"
)

// QueueKey is the customer's KMS key that encrypts a queue.
type QueueKey struct {
	Ref        string // an id, an alias or the ARN of either; "" if the queue has no such key
	PolicyRead bool   // what the key's own policy grants is in each function's Permissions
}

// KeyOf returns the key that a queue's setting names. AWS's own key for SQS
// needs no permission, so it counts as none.
func KeyOf(ref string) QueueKey {
	if strings.HasSuffix(ref, "alias/aws/sqs") {
		return QueueKey{}
	}
	return QueueKey{Ref: ref}
}

// findKey gives q the ARN of its key, if that key is in the template.
func (t *Template) findKey(q *Queue) {
	ref := q.Key.Value.Ref
	for _, alias := range t.OfType(typeKeyAlias) {
		if name := alias.Properties.Get("AliasName").text; name != "" && (ref == name || strings.HasSuffix(ref, ":"+name)) {
			ref = alias.Properties.Get("TargetKeyId").text
		}
	}
	for _, key := range t.OfType(typeKey) {
		if ref == key.name() || ref == key.arn() {
			q.Key.Value = QueueKey{key.arn(), true}
		}
	}
}

// AddKeyPolicy adds what a key's policy, in JSON, says of the named role.
func (p *Permissions) AddKeyPolicy(pos Pos, policy, keyARN, role string) {
	p.addKeyPolicy(textAt(pos, policy), keyARN, role)
}

func (p *Permissions) addKeyPolicy(doc Value, keyARN, role string) {
	isRole := func(v Value) bool {
		return v.text == "*" || strings.Contains(v.text, ":role/") && strings.HasSuffix(v.text, "/"+role)
	}
	for _, statement := range document(doc).Get("Statement").List() {
		principal := statement.Get("Principal")
		if !isRole(principal) && !slices.ContainsFunc(principal.Get("AWS").List(), isRole) {
			continue
		}
		if s, err := readStatement(statement); err == nil {
			s.Resources = []Field[string]{{Value: keyARN}} // in a key's policy, * means that key
			p.Statements = append(p.Statements, s)
		}
	}
}
