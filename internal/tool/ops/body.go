package ops

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Editable returns a body as a person would like to edit it. JSON is indented
// without being decoded, so its numbers and the order of its keys stay as they are.
func Editable(body string) string {
	const maxDepth = 20 // indenting takes the square of the depth
	var b bytes.Buffer
	if !isDocument(body) || depth(body) > maxDepth || json.Indent(&b, []byte(body), "", "  ") != nil {
		return body
	}
	return b.String()
}

func depth(document string) (deepest int) {
	dec := json.NewDecoder(strings.NewReader(document))
	dec.UseNumber()
	for level := 0; ; {
		switch token, err := dec.Token(); {
		case err != nil:
			return deepest
		case token == json.Delim('{') || token == json.Delim('['):
			level++
			deepest = max(deepest, level)
		case token == json.Delim('}') || token == json.Delim(']'):
			level--
		}
	}
}

func isDocument(body string) bool {
	body = strings.TrimSpace(body)
	return body != "" && strings.ContainsAny(body[:1], "{[") && json.Valid([]byte(body))
}

// corrected returns the body to send for an edit of original. It undoes what
// editors and browsers add, and returns original if nothing else differs.
func corrected(original, edit string) (string, error) {
	if isDocument(original) || isDocument(edit) {
		var before, after bytes.Buffer
		if json.Compact(&after, []byte(edit)) != nil {
			return "", notJSON(edit)
		}
		if json.Compact(&before, []byte(original)) == nil && before.String() == after.String() {
			return original, nil
		}
		return after.String(), nil
	}
	unix := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	edit = unix.Replace(edit)
	if !strings.HasSuffix(unix.Replace(original), "\n") {
		edit = strings.TrimSuffix(edit, "\n")
	}
	switch {
	case edit == unix.Replace(original):
		return original, nil
	case strings.Contains(original, "\r\n"):
		return strings.ReplaceAll(edit, "\n", "\r\n"), nil
	}
	return edit, nil
}

func notJSON(edit string) error {
	err := json.Unmarshal([]byte(edit), new(json.RawMessage))
	line := 1
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line += strings.Count(edit[:max(syntax.Offset-1, 0)], "\n")
	}
	return fmt.Errorf("the corrected body is not JSON, at line %d: %w", line, err)
}
