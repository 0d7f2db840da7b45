package tuning

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sqskit/sqskit/retry"
)

func from(env map[string]string) (Overrides, error) {
	return Read(func(name string) string { return env[name] })
}

func TestOverridesReplaceOnlyWhatTheySet(t *testing.T) {
	code := retry.Policy{MaxAttempts: 8, Jitter: 20, Classes: map[retry.Class]retry.Budget{retry.Throttled: {Backoff: retry.Fixed(time.Minute)}}}
	if o, err := from(nil); err != nil || !reflect.DeepEqual(o.Apply(code), code) {
		t.Errorf("with nothing set: %+v, %v", o.Apply(code), err)
	}

	o, err := from(map[string]string{
		"SQSKIT_BACKOFF": " Exponential:15s:10m ", "SQSKIT_JITTER": "full", "SQSKIT_MAX_AGE": "2h", "SQSKIT_MAX_ATTEMPTS_THROTTLED": "20",
		"SQSKIT_TIMEOUT": "5s", "SQSKIT_RETENTION": "72h", "SQSKIT_CONCURRENCY": "3", "SQSKIT_MAX_WAIT": "2d",
	})
	want := retry.Policy{
		MaxAttempts: 8, Backoff: retry.Exponential{Initial: 15 * time.Second, Max: 10 * time.Minute}, MaxAge: 2 * time.Hour,
		Classes: map[retry.Class]retry.Budget{retry.Throttled: {MaxAttempts: 20, Backoff: retry.Fixed(time.Minute)}},
	}
	if got := o.Apply(code); err != nil || !reflect.DeepEqual(got, want) || code.Classes[retry.Throttled].MaxAttempts != 0 {
		t.Errorf("got %+v, %v; the original is now %+v", got, err, code)
	}
	if o.Timeout != 5*time.Second || o.Retention != 72*time.Hour || o.Concurrency != 3 || o.MaxWait != 48*time.Hour {
		t.Errorf("got %+v", o)
	}
}

func TestBackoffForms(t *testing.T) {
	for text, want := range map[string]retry.Backoff{
		"30s":           retry.Fixed(30 * time.Second),
		"10s, 30s,2m":   retry.List{10 * time.Second, 30 * time.Second, 2 * time.Minute},
		"linear:10s:5m": retry.Linear{Initial: 10 * time.Second, Max: 5 * time.Minute},
	} {
		if got, err := parseBackoff(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
}

func TestABadValueIsNamed(t *testing.T) {
	for name, values := range map[string][]string{
		"SQSKIT_BACKOFF":      {"30", "10s,", "linear:10s", "cubic:1s:2s", "exponential:10m:1s"},
		"SQSKIT_JITTER":       {"0.2", "101%", "some"},
		"SQSKIT_MAX_ATTEMPTS": {"0", "1001", "eight"},
		"SQSKIT_RETENTION":    {"30", "-1h"},
	} {
		for _, value := range values {
			if _, err := from(map[string]string{name: value}); err == nil || !strings.HasPrefix(err.Error(), name+`="`+value) {
				t.Errorf("%s=%s: got %v", name, value, err)
			}
		}
	}
}
