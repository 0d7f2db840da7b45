package text

import (
	"regexp"
	"strings"
	"sync"
)

// A URL's punctuation may be plain, escaped for JSON or HTML, or percent-encoded
// once or more.
const (
	colon    = `(?::|\\+u003a|&#x3a;|&#58;|%(?:25)*3a)`
	at       = `(?:@|\\+u0040|&#x40;|&#64;|%(?:25)*40)`
	question = `(?:\?|\\+u003f|&#x3f;|&#63;|%(?:25)*3f)`
	equals   = `(?:=|\\+u003d|&#x3d;|&#61;|%(?:25)*3d)`
	slash    = `(?:` + rawSlash + `|%(?:25)*2f)`
	rawSlash = `\\*/|\\+u002f|&#x2f;|&#47;`
)

const (
	wordEnds = " \t\r\n\"<>"
	closers  = ".,:;!)]}'`\\" // after a URL, these belong to the sentence
)

var (
	urlStart   = pattern(`(?i)(?:^|` + colon + `)` + slash + slash)
	queryStart = pattern(`(?i)` + slash + `[^?]*?(` + question + `)|(` + question + `|#)[\w.%\[\]-]+` + equals)
	parameter  = pattern(`(&|\\u0026)[\w;.%\[\]-]+=`)

	authorityEnd        = pattern(`(?i)[?#]|` + rawSlash)
	encodedAuthorityEnd = pattern(`(?i)#|%(?:25)*23|` + question + `|` + slash)
	userinfo            = pattern(`(?is)^.*` + at)
	hostAndPort         = pattern(`(?i)^(?:\[[0-9a-f:.]+(?:%\w+)?\]|[\pL\pN._-]*)(?:` + colon + `\d{1,5}\b)?`)
	surelyHost          = pattern(`^(?:localhost|\[|[\w-]+\.)`)

	// net/http and url.Parse quote what they were given, even if it has spaces or no scheme.
	quotingVerb = pattern(`(?:parse|Get|Head|Post|Put|Patch|Delete|Options) \\*$`)
	noScheme    = pattern(`^[^/?]*[.:@][^/?]*[/?]|^[^/]*:[^/]*@`)
	// url.Parse takes a password with a slash in it for a port, and repeats it.
	badPort = pattern(`(invalid port \\*":)\S*?(\\*" after host)`)
)

// pattern compiles on first use. Only a failure needs these, and together they
// would add most of a millisecond to every cold start.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// WithoutURLSecrets cuts each URL in s down to its scheme, host and port. The
// userinfo, path, query and fragment can each hold a secret, so an ellipsis
// takes their place. A path with no scheme or host loses only its query.
//
// It takes linear time.
func WithoutURLSecrets(s string) string {
	var out strings.Builder
	afterURL := false
	for i := 0; i < len(s); {
		word, isURL := nextWord(s[:i], s[i:])
		short := shortenWord(word, isURL, afterURL)
		afterURL = afterURL || short != word
		end := i + len(word)
		i = min(end+1, len(s))
		out.WriteString(short)
		out.WriteString(s[end:i])
	}
	return badPort().ReplaceAllString(out.String(), "${1}"+ellipsis+"${2}")
}

// nextWord returns the start of rest, up to a space, a quote or an angle bracket.
// A URL that Go has quoted in an error is one word, whatever it holds.
func nextWord(before, rest string) (word string, isURL bool) {
	word = rest
	if end := strings.IndexAny(rest, wordEnds); end >= 0 {
		word = rest[:end]
	}
	before, quoted := strings.CutSuffix(before, `"`)
	if !quoted || !quotingVerb().MatchString(before[max(0, len(before)-16):]) {
		return word, false
	}
	word = rest[:closingQuote(rest, backslashes(before))]
	return word, noScheme().MatchString(word)
}

// closingQuote returns the index of the quote that ends s, or len(s). The opening
// quote had depth backslashes: none, or more if the error was itself quoted.
func closingQuote(s string, depth int) int {
	for i := range len(s) {
		if s[i] == '"' && backslashes(s[:i])%(2*depth+2) <= depth {
			return i
		}
	}
	return len(s)
}

// backslashes counts those at the end of s.
func backslashes(s string) int { return len(s) - len(strings.TrimRight(s, `\`)) }

// shortenWord cuts a word from its first URL or query on. A space or quote in a
// bare URL splits it into words, so later words lose their parameters too.
func shortenWord(word string, isURL, afterURL bool) string {
	query := len(word)
	if m := queryStart().FindStringSubmatchIndex(word); m != nil {
		query = max(m[3], m[5])
	}
	if m := parameter().FindStringSubmatchIndex(word[:query]); m != nil && afterURL && !isURL {
		query = m[3]
	}
	if m := urlStart().FindStringIndex(word[:query]); m != nil {
		encoded := strings.Contains(word[m[0]:m[1]], "%")
		return word[:m[1]] + onlyHost(word[m[1]:], encoded)
	}
	if isURL {
		return onlyHost(word, false)
	}
	return word[:query] + elide(word[query:], ellipsis)
}

// onlyHost shortens what follows a URL's "//". If the host cannot be told from a
// user or a password, it goes too.
func onlyHost(s string, encoded bool) string {
	end := authorityEnd
	if encoded {
		end = encodedAuthorityEnd
	}
	authority := s
	if m := end().FindStringIndex(s); m != nil {
		authority = s[:m[0]]
	}
	user := userinfo().FindString(authority)
	host := hostAndPort().FindString(authority[len(user):])
	rest := s[len(user)+len(host):]

	cutPassword := strings.HasPrefix(strings.TrimRight(rest, closers), ":")
	slashInUserinfo := userinfo().MatchString(rest) && !surelyHost().MatchString(host)
	switch {
	case cutPassword, slashInUserinfo, host == "":
		return elide(s, ellipsis)
	case user != "":
		host = ellipsis + "@" + host
	}
	return host + elide(rest, "/"+ellipsis)
}

// elide replaces s with mark, and keeps the punctuation that follows it.
func elide(s, mark string) string {
	secret := strings.TrimRight(s, closers)
	if secret == "" || secret == "/" {
		return s
	}
	return mark + s[len(secret):]
}
