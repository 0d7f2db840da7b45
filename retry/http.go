package retry

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// FromResponse returns nil for a 2xx response, and otherwise an error that
// [Classify] reads by its status:
//
//	429                Throttled
//	401, 403           Auth
//	408, 409, 425      Transient
//	any other 4xx      Permanent
//	anything else      Transient
//
// A Retry-After header, in seconds or as a date, sets the least wait. The
// error quotes the first 200 bytes of the body, which FromResponse reads but
// does not close.
//
// An [http.Client] follows a 301 or 302 with a GET, whatever the method was.
// The request itself may or may not have been served, so that is [Permanent]:
// neither dropped nor repeated.
func FromResponse(resp *http.Response) error {
	for req := resp.Request; req != nil && req.Response != nil; req = req.Response.Request {
		if hop := req.Response; hop.StatusCode != http.StatusSeeOther && hop.Request != nil && hop.Request.Method != req.Method {
			err := statusError{code: hop.StatusCode, body: "the " + hop.Request.Method + " was redirected as a GET, so its outcome is unknown"}
			return Mark(Permanent, uncertainMark{wrapped{err}})
		}
	}
	if resp.StatusCode/100 == 2 {
		return nil
	}
	err := statusError{code: resp.StatusCode}
	if resp.Body != nil {
		start, _ := io.ReadAll(io.LimitReader(resp.Body, 200)) // the status is the news; a broken body adds nothing
		err.body = strings.TrimSpace(strings.ToValidUTF8(string(start), ""))
	}
	if wait := retryAfter(resp.Header); wait > 0 {
		return After(wait, err)
	}
	return err
}

type statusError struct {
	code int
	body string
}

func (e statusError) HTTPStatusCode() int { return e.code }

func (e statusError) Error() string {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.code, http.StatusText(e.code)))
	if e.body == "" {
		return status
	}
	return status + ": " + e.body
}

// retryAfter reads the header as RFC 9110, section 10.2.3, defines it.
func retryAfter(h http.Header) time.Duration {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxUint32)) * time.Second
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The server's own clock is the one that it will check against.
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		return at.Sub(date)
	}
	return time.Until(at)
}
