package codec

import (
	"encoding/json"
	"iter"
	"strings"
	"unicode"
)

// A value is the text of one valid JSON value, without space around it, or ""
// for none. Unlike a decoded map, it keeps repeated keys, and reading it
// allocates next to nothing.
type value string

const (
	bom   = "\uFEFF"
	space = " \t\r\n"
)

// parse returns the JSON value that is all of s, or "".
func parse(s string) value {
	s = strings.Trim(strings.TrimPrefix(s, bom), space)
	if !json.Valid([]byte(s)) {
		return ""
	}
	return value(s)
}

func (v value) isObject() bool { return v != "" && v[0] == '{' }
func (v value) isList() bool   { return v != "" && v[0] == '[' }
func (v value) isString() bool { return v != "" && v[0] == '"' }
func (v value) isNumber() bool { return v != "" && (v[0] == '-' || '0' <= v[0] && v[0] <= '9') }

// isZero reports whether v is what a Go zero value encodes as.
func (v value) isZero() bool {
	inStruct := v.isObject()
	for rest := v; rest != ""; {
		var token value
		switch c := rest[0]; {
		case c == '[' && !strings.HasPrefix(strings.TrimLeft(string(rest[1:]), space), "]"):
			return false
		case strings.IndexByte("{}[],:"+space, c) >= 0:
			rest = rest[1:]
			continue
		}
		token, rest = rest.next()
		isKey := inStruct && strings.HasPrefix(strings.TrimLeft(string(rest), space), ":")
		isZero := token == "null" || token == "false" || token == `""` || token == `"0001-01-01T00:00:00Z"` ||
			token.isNumber() && strings.Trim(string(token), "-0.") == ""
		if !isKey && !isZero {
			return false
		}
	}
	return true
}

// text returns a string's content or a number as written, and "" for anything else.
func (v value) text() string {
	switch {
	case v.isNumber():
		return string(v)
	case !v.isString():
		return ""
	case !strings.Contains(string(v), `\`):
		return string(v[1 : len(v)-1])
	}
	var s string
	_ = json.Unmarshal([]byte(v), &s) // v is a valid string
	return s
}

// get returns an object's last value under the key, as decoding would.
func (v value) get(key string) (found value) {
	if v.isObject() {
		for k, item := range v.items() {
			if k == key {
				found = item
			}
		}
	}
	return found
}

// items yields an object's keys and values, or a list's elements with empty keys.
func (v value) items() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if !v.isObject() && !v.isList() {
			return
		}
		for rest := v[1 : len(v)-1]; ; {
			var key, item value
			if v.isObject() {
				key, rest = rest.next()
			}
			if item, rest = rest.next(); item == "" || !yield(key.text(), item) {
				return
			}
		}
	}
}

// next cuts the first value off a run of values and separators.
func (v value) next() (first, rest value) {
	for v != "" && isSeparator(v[0]) {
		v = v[1:]
	}
	depth := 0
	for i := 0; i < len(v); i++ {
		switch c := v[i]; {
		case c == '"':
			for i++; v[i] != '"'; i++ {
				if v[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (isSeparator(c) || c == '}' || c == ']'):
			return v[:i], v[i:]
		case c == '}' || c == ']':
			depth--
		}
	}
	return v, ""
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

// plainName drops case and separators, so that orderId, OrderID and order_id are equal.
func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == '.' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
