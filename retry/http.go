package retry

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

// readBytes is how much of a body is searched for a reason or a wait.
const readBytes = 16 << 10

// FromResponse returns nil for a 2xx response, and otherwise an error that
// [Classify] reads by its status:
//
//	429                Throttled
//	401, 403           Auth
//	408, 409, 425      Transient
//	any other 4xx      Permanent
//	anything else      Transient
//
// The response can say otherwise. A 403 whose headers or body tell of a rate
// limit is [Throttled], OpenAI's insufficient_quota is [Permanent], and
// Stripe-Should-Retry is obeyed.
//
// The least wait comes from Retry-After, its millisecond forms or a body's
// retry_after. Without those it is the reset time of a rate limit, if that limit
// is spent or the response is Throttled.
//
// FromResponse reads up to 16 KiB of the body, and does not close it. The error
// quotes the first 200 bytes, without any echo of the request's path, query or
// userinfo.
//
// An [http.Client] follows a 301 or 302 with a GET, whatever the method was.
// The request itself may or may not have been served, so that is Permanent and
// uncertain: neither dropped nor repeated. So is a server's fault that
// Stripe-Should-Retry makes final.
func FromResponse(resp *http.Response) error {
	for req := resp.Request; req != nil && req.Response != nil; req = req.Response.Request {
		if hop := req.Response; hop.StatusCode != http.StatusSeeOther && hop.Request != nil && hop.Request.Method != req.Method {
			err := statusError{hop.StatusCode, Permanent, "the " + hop.Request.Method + " was redirected as a GET, so its outcome is unknown"}
			return Mark(Permanent, uncertainMark{wrapped{err}})
		}
	}
	if resp.StatusCode/100 == 2 {
		return nil
	}

	r := readReply(resp)
	class := r.class()
	var err error = statusError{r.status, class, quote(r.body, requestSecrets(resp))}
	if class == Permanent && statusClass(r.status) == Transient {
		err = uncertainMark{wrapped{err}}
	}
	if wait := r.wait(class); wait > 0 {
		return After(wait, err)
	}
	return err
}

// A reply is what has been read of a failed response.
type reply struct {
	status int
	header http.Header
	body   string
	now    time.Time // by the server's clock if known, since that is the one it checks against
}

func readReply(resp *http.Response) reply {
	r := reply{status: resp.StatusCode, header: resp.Header, now: time.Now()}
	if date, err := http.ParseTime(r.get("Date")); err == nil {
		r.now = date
	}
	if resp.Body != nil {
		start, _ := io.ReadAll(io.LimitReader(resp.Body, readBytes)) // the status is the news; a broken body adds nothing
		r.body = string(start)
	}
	return r
}

// get returns the first of the headers that has a value.
func (r reply) get(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(r.header.Get(name)); value != "" {
			return value
		}
	}
	return ""
}

// says reports whether the body has any of the phrases.
func (r reply) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(r.body, phrase) })
}

type statusError struct {
	code  int
	class Class
	body  string
}

func (e statusError) HTTPStatusCode() int { return e.code }

func (e statusError) Error() string {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.code, http.StatusText(e.code)))
	if e.body == "" {
		return status
	}
	return status + ": " + e.body
}
