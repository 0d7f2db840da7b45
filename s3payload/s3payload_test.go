package s3payload_test

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sqskit/sqskit/job"
	"github.com/sqskit/sqskit/retry"
	"github.com/sqskit/sqskit/s3payload"
)

var _ job.Payloads = s3payload.Store{}

// A server answers the real client's requests, without a network.
type server func(*http.Request) *http.Response

func (s server) Do(r *http.Request) (*http.Response, error) { return s(r), nil }

func (s server) store(maxSize int64) s3payload.Store {
	client := s3.New(s3.Options{Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1"), UsePathStyle: true, HTTPClient: s, Retryer: aws.NopRetryer{}})
	return s3payload.Store{Client: client, Buckets: []string{"first", "second"}, MaxSize: maxSize}
}

func answer(status int, body io.Reader) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(body)}
}

func refusal(status int, code string) *http.Response {
	return answer(status, strings.NewReader(fmt.Sprintf("<Error><Code>%s</Code></Error>", code)))
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

//nolint:bodyclose // the client closes what it is given
func TestLoad(t *testing.T) {
	declared := answer(200, iotest.ErrReader(io.ErrClosedPipe))
	declared.Header.Set("Content-Length", "6")
	for name, c := range map[string]struct {
		bucket string
		max    int64
		answer *http.Response
		want   retry.Class
	}{
		"at the limit":          {max: 5, answer: answer(200, strings.NewReader("hello"))},
		"with no limit":         {max: math.MaxInt64, answer: answer(200, strings.NewReader("hello"))},
		"past the limit":        {max: 4, answer: answer(200, strings.NewReader("hello")), want: retry.Permanent},
		"declared past it":      {max: 5, answer: declared, want: retry.Permanent},
		"endless":               {answer: answer(200, endless{}), want: retry.Permanent},
		"from another bucket":   {bucket: "secrets", want: retry.Permanent},
		"missing":               {answer: refusal(404, "NoSuchKey"), want: retry.Permanent},
		"denied":                {answer: refusal(403, "AccessDenied"), want: retry.Transient},
		"under a disabled key":  {answer: refusal(400, "KMS.DisabledException"), want: retry.Transient},
		"throttled":             {answer: refusal(503, "SlowDown"), want: retry.Throttled},
		"cut off while reading": {answer: answer(200, iotest.ErrReader(io.ErrUnexpectedEOF)), want: retry.Transient},
	} {
		t.Run(name, func(t *testing.T) {
			body, err := server(func(r *http.Request) *http.Response {
				if r.Method != http.MethodGet || r.URL.Path != "/second/a/b" {
					t.Fatalf("it asked for %s %s", r.Method, r.URL)
				}
				return c.answer
			}).store(c.max).Load(t.Context(), cmp.Or(c.bucket, "second"), "a/b")
			if got := retry.Classify(err).Class; got != c.want || (err == nil) != (string(body) == "hello") {
				t.Errorf("got %d bytes and %q: %v", len(body), got, err)
			}
		})
	}
}

func TestSave(t *testing.T) {
	objects := map[string]string{}
	store := server(func(r *http.Request) *http.Response {
		body, _ := io.ReadAll(r.Body)
		if string(body) == "deny" {
			return refusal(403, "AccessDenied")
		}
		objects[r.Method+" "+r.URL.Path] = string(body)
		return answer(200, http.NoBody)
	}).store(5)

	for range 2 {
		bucket, key, err := store.Save(t.Context(), []byte("hello"))
		if err != nil || bucket != "first" || objects["PUT /first/"+key] != "hello" {
			t.Errorf("got %s/%s, %v, with %v", bucket, key, err, objects)
		}
	}
	for body, want := range map[string]retry.Class{"hello!": retry.Permanent, "deny": retry.Transient} {
		if _, _, err := store.Save(t.Context(), []byte(body)); retry.Classify(err).Class != want {
			t.Errorf("%s: got %v", body, err)
		}
	}
	if len(objects) != 2 {
		t.Errorf("want two keys, got %v", objects)
	}
}

func TestTheZeroStoreSaysWhatItLacks(t *testing.T) {
	_, loadErr := s3payload.Store{}.Load(t.Context(), "b", "k")
	_, _, saveErr := s3payload.Store{}.Save(t.Context(), nil)
	for _, err := range []error{loadErr, saveErr} {
		if !strings.Contains(fmt.Sprint(err), "needs a Client") {
			t.Errorf("got %v", err)
		}
	}
}
