package idempotency

import (
	"slices"
	"strings"
)

var escapePart = strings.NewReplacer(`\`, `\\`, `:`, `\:`)

// Key joins parts with colons, and escapes them so that different parts never
// give the same key. If any part is empty so is the key, which is a permanent
// failure rather than one key shared by unrelated messages.
func Key(parts ...string) string {
	if slices.Contains(parts, "") {
		return ""
	}
	escaped := make([]string, len(parts))
	for i, part := range parts {
		escaped[i] = escapePart.Replace(part)
	}
	return strings.Join(escaped, ":")
}
