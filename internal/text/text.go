// Package text makes strings from users and their dependencies safe to store
// and to show.
package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "…"

// Line returns s as one printable line. White space becomes a space; control
// characters, direction overrides and invalid UTF-8 become U+FFFD.
func Line(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Noncharacter_Code_Point):
			return utf8.RuneError
		}
		return r
	}, s)
}

// Clip shortens s to at most n bytes on a rune boundary, and ends what it
// shortened with an ellipsis.
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	if n < len(ellipsis) {
		return ""
	}
	return strings.ToValidUTF8(s[:n-len(ellipsis)], "") + ellipsis
}
