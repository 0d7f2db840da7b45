package retry

import (
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

const (
	quotedBytes = 200
	// A text of this length is taken for a token: it is hidden even if it is one
	// segment of a path, or only the start of a secret.
	tokenBytes = 12
)

// requestSecrets returns what may be secret in the URLs that led to resp.
func requestSecrets(resp *http.Response) (secrets []string) {
	for ; resp != nil && resp.Request != nil && resp.Request.URL != nil; resp = resp.Request.Response {
		u := resp.Request.URL
		password, _ := u.User.Password()
		secrets = append(secrets, u.User.Username(), password, u.RawQuery, u.Fragment)
		if u.Path != "/" {
			secrets = append(secrets, u.Path)
		}
		if path := strings.Trim(u.Path, "/"); strings.Contains(path, "/") {
			secrets = append(secrets, path)
		}
		for segment := range strings.SplitSeq(u.Path, "/") {
			if len(segment) >= tokenBytes {
				secrets = append(secrets, segment)
			}
		}
		for parameter := range strings.SplitSeq(u.RawQuery, "&") {
			secrets = append(secrets, parameter[strings.IndexByte(parameter, '=')+1:])
		}
	}
	for i, secret := range secrets {
		secrets[i] = unescape(secret)
	}
	return secrets
}

// quote returns the start of body, with an ellipsis in place of each secret.
// It looks past the cut, so that no secret is left half shown. A body that has
// a secret is quoted with its escapes undone.
func quote(body string, secrets []string) string {
	plain := unescape(body)
	var shown strings.Builder
	hiddenTo := 0
	for i := range min(len(plain), quotedBytes) {
		for _, secret := range secrets {
			if n := echoed(plain, i, secret); n > 0 {
				if i >= hiddenTo {
					shown.WriteString("…")
				}
				hiddenTo = max(hiddenTo, i+n)
			}
		}
		if i >= hiddenTo {
			shown.WriteByte(plain[i])
		}
	}
	if hiddenTo > 0 {
		body = shown.String()
	}
	return strings.TrimSpace(strings.ToValidUTF8(body[:min(len(body), quotedBytes)], ""))
}

// echoed returns how many bytes of s, from i on, repeat the secret. A short
// secret must stand whole and apart, so that zone=4 does not hide part of 404.
func echoed(s string, i int, secret string) int {
	n := 0
	for n < len(secret) && i+n < len(s) && sameInQuery(s[i+n], secret[n]) {
		n++
	}
	if n >= tokenBytes || n == len(secret) && !insideWord(s, i) && !insideWord(s, i+n) {
		return n
	}
	return 0
}

// sameInQuery compares two bytes. A query may write a space as a plus sign.
func sameInQuery(a, b byte) bool { return a == b || a == '+' && b == ' ' || a == ' ' && b == '+' }

// insideWord reports whether s has a letter or digit on both sides of index i.
func insideWord(s string, i int) bool {
	return i > 0 && i < len(s) && alphanumeric(s[i-1]) && alphanumeric(s[i])
}

func alphanumeric(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}

var (
	jsonEscapes    = lazyPattern(`(?:\\u[[:xdigit:]]{4}|\\["\\/bfnrt])+`)
	percentEscapes = lazyPattern(`(?:%[[:xdigit:]]{2})+`)
)

// lazyPattern compiles expr on first use, to keep that out of a cold start.
func lazyPattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// unescape undoes up to three layers of JSON, HTML and percent escapes. The
// patterns match only valid escapes, so decoding them cannot fail.
func unescape(s string) string {
	for range 3 {
		s = jsonEscapes().ReplaceAllStringFunc(s, func(escaped string) (plain string) {
			_ = json.Unmarshal([]byte(`"`+escaped+`"`), &plain)
			return plain
		})
		s = percentEscapes().ReplaceAllStringFunc(html.UnescapeString(s), func(escaped string) string {
			plain, _ := url.PathUnescape(escaped)
			return plain
		})
	}
	return s
}
