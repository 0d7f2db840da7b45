package metrics

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sqskit/sqskit/retry"
)

func TestFormat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Set
		s.Count(Failures(retry.Auth))
		s.Count(Failures(retry.Auth))
		s.Observe(Duration, 5)
		s.Observe(Duration, 7)
		var out strings.Builder
		for range 2 { // the second finds it empty
			if err := s.Flush(&out, "fn \"é"); err != nil {
				t.Fatal(err)
			}
		}
		const want = `{"_aws":{"Timestamp":946684800000,"CloudWatchMetrics":[{"Namespace":"sqskit","Dimensions":[["FunctionName"]],"Metrics":[` +
			`{"Name":"Duration","Unit":"Milliseconds"},{"Name":"FailuresAuth","Unit":"Count"}]}]},"FunctionName":"fn_\"_","Duration":[5,7],"FailuresAuth":[2]}` + "\n"
		if out.String() != want {
			t.Errorf("got %s", out.String())
		}
	})
}

func TestNoLineHasOverAHundredValues(t *testing.T) {
	var s Set
	for i := range 250 {
		s.Observe(Duration, int64(i))
		s.Count(Succeeded)
	}
	var out strings.Builder
	if err := s.Flush(&out, "fn"); err != nil {
		t.Fatal(err)
	}
	var got string
	for line := range strings.Lines(out.String()) {
		var event struct{ Duration, Succeeded []int }
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatal(err)
		}
		got += fmt.Sprint(len(event.Duration), event.Succeeded, ";")
	}
	if got != "100 [250];100 [];50 [];" {
		t.Errorf("got %s", got)
	}
}
